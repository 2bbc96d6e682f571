//! The scanner finds the same placeholders as the grammar does when it is written as a pattern.

#![no_main]

use std::sync::LazyLock;

use regex::Regex;
use stevo_syntax::placeholder::{Meaning, Placeholder, placeholders};

static GRAMMAR: LazyLock<Regex> = LazyLock::new(|| {
    let keywords = "Input|InputPrefix|OutputPrefix|RawOutputDataPrefix|TaskTemplatePath|\
                    CheckpointOutputPrefix|PrevCheckpointPrefix|PerRetryUniqueKey|Namespace";
    let space = r"[ \t\n\f\r]";
    let named = format!(r"(?i-u:(inputs|outputs))\.([^{{}}|{space}]+){space}*(?:\|([^{{}}]*))?");
    Regex::new(&format!(r"\{{\{{{space}*[.$](?:{named}|(?i-u:{keywords}){space}*)\}}\}}")).unwrap()
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    // A fuzzer is slow to guess long words, so a few characters stand for them.
    let words = [("<", "{{.inputs."), (">", "}}"), ("O", "Outputs."), ("K", "outputPrefix")];
    let argument = words.iter().fold(text.to_owned(), |text, (mark, word)| text.replace(mark, word));
    let expected = GRAMMAR.captures_iter(&argument).map(|found| {
        let [side, name, filters] = [1, 2, 3].map(|group| found.get(group).map(|part| part.as_str()));
        let meaning = match side.zip(name) {
            Some((side, name)) if side.eq_ignore_ascii_case("inputs") => Meaning::Input(name),
            Some((_, name)) => Meaning::Output(name),
            None => Meaning::Keyword,
        };
        let (start, spelling) = (found.get_match().start(), found.get_match().as_str());
        Placeholder { start, spelling, meaning, filters: filters.map(str::trim_ascii) }
    });
    assert_eq!(Vec::from_iter(placeholders(&argument)), Vec::from_iter(expected));
});
