//! Integers as TOML, YAML and JSON spell them.

use stevo_plugin::value::Value;

/// Reads what a parser found to be a number, if it is whole: decimal or after `0x`, `0o` or `0b`,
/// with or without `_` between digits. It is `Some(None)` if 64 bits do not hold it.
pub fn whole_number(spelling: &str) -> Option<Option<Value>> {
    let spelling = spelling.replace('_', "");
    let (digits, radix) = split_radix(&spelling);
    let unsigned = digits.strip_prefix(['+', '-']).unwrap_or(digits);
    (!unsigned.is_empty() && unsigned.chars().all(|c| c.is_digit(radix))).then(|| {
        let signed = i64::from_str_radix(digits, radix).map(Value::Int);
        signed.or_else(|_| u64::from_str_radix(digits, radix).map(Value::UInt)).ok()
    })
}

pub(crate) fn split_radix(text: &str) -> (&str, u32) {
    match text.split_at_checked(2) {
        Some(("0x", digits)) => (digits, 16),
        Some(("0o", digits)) => (digits, 8),
        Some(("0b", digits)) => (digits, 2),
        _ => (text, 10),
    }
}
