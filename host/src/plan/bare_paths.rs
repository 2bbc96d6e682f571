//! In a `script`, a bare File or Dir placeholder is its path.

use stevo_syntax::placeholder::{Meaning, placeholders};

/// `script`, with the filter `path` in each placeholder of an input that `holds_paths`.
pub(super) fn with_path_filters(script: &str, holds_paths: impl Fn(&str) -> bool) -> String {
    let (mut rewritten, mut done) = (String::new(), 0);
    for placeholder in placeholders(script) {
        if let Meaning::Input(name) = placeholder.meaning
            && holds_paths(name)
        {
            let filters = placeholder.filters.map(|filters| format!(" | {filters}")).unwrap_or_default();
            rewritten += &script[done..placeholder.start];
            rewritten += &format!("{{{{.inputs.{name} | path{filters}}}}}");
            done = placeholder.end();
        }
    }
    rewritten + &script[done..]
}
