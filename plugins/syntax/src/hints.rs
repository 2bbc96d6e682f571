//! Likely causes of a slip in what a person typed.

/// No one types a longer name, and comparing takes time with the length.
const MAX_COMPARED_CHARS: usize = 80;

/// The known name that `unknown` is most likely a slip for.
pub fn closest<S: AsRef<str>>(unknown: &str, known: impl IntoIterator<Item = S>) -> Option<S> {
    let unknown = unknown.chars().take(MAX_COMPARED_CHARS).collect::<String>().to_lowercase();
    known
        .into_iter()
        .map(|name| (strsim::jaro_winkler(&unknown, &name.as_ref().to_lowercase()), name))
        .filter(|(likeness, _)| *likeness > 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, name)| name)
}

/// Offers the [`closest`] name, if any is close.
pub fn did_you_mean<S: AsRef<str>>(unknown: &str, known: impl IntoIterator<Item = S>) -> Option<String> {
    closest(unknown, known).map(|name| format!("did you mean `{}`?", name.as_ref()))
}

/// Names a character near a fault at `offset` that looks like another, or like nothing. Web pages
/// and word processors put these in. A parser may notice one only on the next line.
pub fn look_alike(text: &str, offset: usize) -> Option<String> {
    let (before, after) = text.split_at(text.floor_char_boundary(offset));
    let through_line = &text[..before.len() + after.find('\n').unwrap_or(after.len())];
    through_line.rsplit('\n').take(2).enumerate().find_map(|(lines_up, line)| {
        let (column, c, (what, remedy)) =
            line.chars().zip(1..).find_map(|(c, column)| Some((column, c, describe(c)?)))?;
        let place = if lines_up == 0 { "this line" } else { "the line above" };
        Some(format!("{place} has {what} (U+{:04X}) in column {column}: {remedy}", u32::from(c)))
    })
}

fn describe(c: char) -> Option<(&'static str, &'static str)> {
    Some(match c {
        '\u{a0}' | '\u{2007}' | '\u{202f}' => ("a no-break space", "type a plain space"),
        _ if c.is_whitespace() && !c.is_ascii() => ("an unusual space", "type a plain space"),
        '\u{ad}'
        | '\u{200b}'..='\u{200f}'
        | '\u{202a}'..='\u{202e}'
        | '\u{2060}'..='\u{2069}'
        | '\u{feff}' => ("an invisible character", "delete it"),
        '\u{2018}' | '\u{2019}' | '\u{201c}'..='\u{201e}' => ("a curly quote", "type a straight one"),
        _ => return None,
    })
}
