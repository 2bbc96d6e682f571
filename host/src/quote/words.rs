//! Text as words of a shell.

use std::borrow::Cow;

/// What keeps its meaning in double quotes, unless a backslash comes before it.
pub(super) const ACTIVE_IN_DOUBLE_QUOTES: &str = "$`\"\\";

/// Whether a character means nothing to a shell, wherever it stands in a word.
pub(super) fn is_plain(c: char) -> bool {
    c.is_alphanumeric() || "_@%+=:,./-".contains(c)
}

/// `text` as one shell word; unchanged if it needs no quoting.
pub fn shell_quote(text: &str) -> Cow<'_, str> {
    // zsh expands a leading `=`, and in an assignment one after a colon.
    if !text.is_empty() && !text.starts_with('=') && !text.contains(":=") && text.chars().all(is_plain) {
        text.into()
    } else {
        single_quoted(text).into()
    }
}

/// An argument list as one line of shell, for people to read.
pub fn command_line(argv: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    // A script that has single quotes of its own reads better in double ones.
    let word = |text: &str| match text.contains('\'') {
        true => format!("\"{}\"", for_double_quotes(text)),
        false => shell_quote(text).into_owned(),
    };
    argv.into_iter().map(|argument| word(argument.as_ref())).collect::<Vec<_>>().join(" ")
}

pub(super) fn single_quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

pub(super) fn for_double_quotes(text: &str) -> String {
    text.chars()
        .flat_map(|c| ACTIVE_IN_DOUBLE_QUOTES.contains(c).then_some('\\').into_iter().chain([c]))
        .collect()
}
