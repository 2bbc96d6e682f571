//! Messages for names that are not there.

use stevo_syntax::hints::did_you_mean;

/// Says that there is no `kind` called `name`, and offers the nearest of `known` or lists them.
pub fn unknown<'a>(kind: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    let advice = match did_you_mean(name, &known) {
        Some(advice) => advice,
        None if known.is_empty() => format!("there are no {kind}s"),
        None => format!("the {kind}s are `{}`", known.join("`, `")),
    };
    format!("unknown {kind} `{name}`; {advice}")
}
