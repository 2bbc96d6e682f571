//! The spellings of names and numbers that other programs write.

/// What R writes for a missing value.
pub const NOT_AVAILABLE: &str = "NA";

/// A column's name without what people vary: letter case, spaces, `-`, `_` and a `#` before it.
pub fn loose_name(name: &str) -> String {
    let is_ignored = |c: char| (c.is_whitespace() && c != '\t') || matches!(c, '-' | '_' | '\u{feff}');
    let name = name.trim().trim_start_matches('#');
    name.chars().filter(|&c| !is_ignored(c)).flat_map(char::to_lowercase).collect()
}

/// `30` for `30.0`, which is how pandas writes the ints of a column that has a gap.
///
/// `1.000` is left as it is, since in many countries that is a thousand.
pub fn without_zero_fraction(text: &str) -> &str {
    match text.split_once('.') {
        Some((whole, fraction))
            if whole.parse::<i64>().is_ok()
                && fraction.len() != 3
                && fraction.bytes().all(|b| b == b'0')
                && !fraction.is_empty() =>
        {
            whole
        }
        _ => text,
    }
}
