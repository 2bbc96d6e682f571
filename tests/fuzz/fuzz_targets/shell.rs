//! Quoting leaves the author's text alone, and a value stays one piece of text.
//!
//! An input is a value, a line break, and a script in which `@` stands for the value.

#![no_main]
#![allow(dead_code, unused_imports)]

// The modules are included by their paths, since the crate that has them takes minutes to build.
#[path = "../../../host/src/error.rs"]
mod error;
#[path = "../../../host/src/limits.rs"]
mod limits;
#[path = "../../../host/src/quote/mod.rs"]
mod quote;
#[path = "../../../host/src/wording.rs"]
mod wording;

use stevo_plugin::Piece;

/// It needs quotes, which differ for each spot.
const PROBE: &str = "a '\"b";

fn value(text: &str) -> Piece {
    Piece::Value { name: "x".to_owned(), text: text.to_owned() }
}

fn text(text: &str) -> Piece {
    Piece::Text(text.to_owned())
}

fn pieces(script: &str, filler: &str) -> Vec<Piece> {
    Vec::from_iter(script.split('@').map(|part| vec![text(part)])).join(&value(filler))
}

fn render(script: Vec<Piece>) -> Option<String> {
    let argv = quote::join(&["sh".to_owned(), "-c".to_owned()], &[script]).ok()?;
    assert_eq!(argv.len(), 1);
    argv.into_iter().next()
}

libfuzzer_sys::fuzz_target!(|input: &str| {
    let Some((filler, script)) = input.split_once('\n') else { return };
    let filler = filler.replace('\r', "\n");
    // A script that is one value alone is the caller's own code.
    let script = format!(" {script}");
    let Some(rendered) = render(pieces(&script, &filler)) else { return };

    let mut rest = rendered.as_str();
    for part in script.split('@') {
        rest = rest.split_once(part).expect("the author's text is kept, in order").1;
    }
    assert!(script.contains('@') || rendered == script);

    // If a value ended a string or began one, what follows it would stand in another spot.
    let probe = [text(" "), value(PROBE)];
    let as_written = render([&pieces(&script, &filler)[..], &probe].concat());
    let as_rendered = render([&[text(&rendered)][..], &probe].concat());
    if let (Some(as_written), Some(as_rendered)) = (as_written, as_rendered) {
        assert_eq!(as_written, as_rendered);
    }

    // Where a script has only words and quotes, another parser can say what its words are.
    if script.chars().all(|c| "ab@ '\"\\".contains(c))
        && let Some(words) = shlex::split(&script.replace('@', "_"))
    {
        let expected = words.iter().map(|word| word.replace('_', &filler)).collect();
        assert_eq!(shlex::split(&rendered), Some(expected));
    }
});
