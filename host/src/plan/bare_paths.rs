//! In a `script`, a bare File or Dir placeholder is its path.

use stevo_syntax::placeholder::{Meaning, Placeholder, placeholders};

/// `script`, with the filter `path` in each placeholder of an input that `holds_paths`.
pub(super) fn with_path_filters(script: &str, holds_paths: impl Fn(&str) -> bool) -> String {
    replace_placeholders(script, |placeholder| {
        let Meaning::Input(name) = placeholder.meaning else { return None };
        let filters = placeholder.filters.map(|filters| format!(" | {filters}")).unwrap_or_default();
        holds_paths(name).then(|| format!("{{{{.inputs.{name} | path{filters}}}}}"))
    })
}

/// `text`, with what `replace` gives in place of each placeholder for which it gives something.
pub(crate) fn replace_placeholders(text: &str, replace: impl Fn(&Placeholder) -> Option<String>) -> String {
    let (mut rewritten, mut done) = (String::new(), 0);
    for placeholder in placeholders(text) {
        if let Some(replacement) = replace(&placeholder) {
            rewritten.extend([&text[done..placeholder.start], &replacement]);
            done = placeholder.end();
        }
    }
    rewritten + &text[done..]
}
