//! Text to value: one set of rules for outputs, arguments and the cells of a table.

use std::borrow::Cow;
use std::fmt;
use std::num::IntErrorKind;

use super::{DateTime, TimeDelta, Type, Value};

/// Who wrote a text. Only `15:30` is read differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// A person, who may mean hours and minutes.
    Input,
    /// A task, which means minutes and seconds, as in Flyte.
    Output,
}

/// Why a text is not a value of its type, as advice on what would be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TextError(&'static str);

impl fmt::Display for TextError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

impl std::error::Error for TextError {}

/// Cuts surrounding white space and byte order marks.
pub fn trim(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}')
}

/// Reads `text` as an `int`, `float`, `str`, `bool`, `datetime` or `timedelta`.
///
/// # Errors
/// If the text is no value of that type, or the type is none of those.
pub fn parse_scalar(ty: &Type, text: &str, origin: Origin) -> Result<Value, TextError> {
    let trimmed = trim(text);
    match ty {
        Type::Str => Ok(Value::Str(text.to_owned())),
        Type::Int => int(trimmed).map(Value::Int),
        Type::Float => float(trimmed).map(Value::Float),
        Type::Bool => boolean(trimmed).map(Value::Bool),
        Type::DateTime => DateTime::parse(trimmed)
            .map(Value::DateTime)
            .ok_or(TextError("a datetime is ISO 8601, year first: 2024-01-31 or 2024-01-31T09:30:00+01:00")),
        Type::TimeDelta => timedelta(trimmed, origin).map(Value::TimeDelta),
        _ => Err(TextError("only int, float, str, bool, datetime and timedelta are plain text")),
    }
}

/// Drops each `_` that stands between two digits. Any other is left to fail the parse.
fn ungrouped(text: &str) -> Cow<'_, str> {
    let digit_at = |index: usize| text.as_bytes().get(index).is_some_and(u8::is_ascii_digit);
    let mut marks = text.match_indices('_').peekable();
    if marks.peek().is_some() && marks.all(|(at, _)| at > 0 && digit_at(at - 1) && digit_at(at + 1)) {
        text.replace('_', "").into()
    } else {
        text.into()
    }
}

fn int(text: &str) -> Result<i64, TextError> {
    ungrouped(text).parse().map_err(|error: std::num::ParseIntError| match error.kind() {
        IntErrorKind::PosOverflow | IntErrorKind::NegOverflow => {
            TextError("an int has 64 bits, and this needs more")
        }
        _ => TextError("an int is digits with an optional sign, and nothing else"),
    })
}

fn float(text: &str) -> Result<f64, TextError> {
    let number: f64 = ungrouped(text).parse().map_err(|_| {
        TextError("a float is written like 3.14 or 1e-3, with a point and no thousands separator")
    })?;
    if number.is_infinite() && text.bytes().any(|byte| byte.is_ascii_digit()) {
        return Err(TextError("a float has 64 bits, and this needs more"));
    }
    Ok(number)
}

fn boolean(text: &str) -> Result<bool, TextError> {
    let is_any = |words: [&str; 6]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    if is_any(["true", "t", "yes", "y", "on", "1"]) {
        Ok(true)
    } else if is_any(["false", "f", "no", "n", "off", "0"]) {
        Ok(false)
    } else {
        Err(TextError("a bool is true/false, t/f, yes/no, y/n, on/off or 1/0"))
    }
}

fn timedelta(text: &str, origin: Origin) -> Result<TimeDelta, TextError> {
    let span = TimeDelta::parse(text)
        .ok_or(TextError("a timedelta is written like 90s, 1h30m, 1:30:00 or PT90M"))?;
    if origin == Origin::Input && text.matches(':').count() == 1 {
        return Err(TextError(
            "this could be hours and minutes or minutes and seconds: write 15h30m or 15m30s",
        ));
    }
    Ok(span)
}
