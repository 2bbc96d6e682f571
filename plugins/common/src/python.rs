//! Values as text in a command, as Flyte's Python SDK writes them.

use stevo_plugin::value::{DateTime, TimeDelta, Value};
use stevo_syntax::float;

/// Python's `str(value)`, except that a bool on its own is in lower case.
pub fn text(value: &Value) -> String {
    match value {
        Value::Bool(flag) => flag.to_string(),
        Value::Str(text) | Value::File(text) | Value::Dir(text) => text.clone(),
        Value::DateTime(time) => time.to_string().replacen('T', " ", 1),
        Value::TimeDelta(span) => span.to_python_string(),
        other => repr(other),
    }
}

fn repr(value: &Value) -> String {
    match value {
        Value::Null => "None".to_owned(),
        Value::Bool(true) => "True".to_owned(),
        Value::Bool(false) => "False".to_owned(),
        Value::Int(number) => number.to_string(),
        Value::UInt(number) => number.to_string(),
        Value::Float(number) if number.is_finite() => float::python(*number),
        Value::Float(number) => number.to_string().to_ascii_lowercase(),
        Value::Str(text) | Value::File(text) | Value::Dir(text) => string(text),
        Value::DateTime(time) => datetime(*time),
        Value::TimeDelta(span) => timedelta(*span),
        Value::List(items) => format!("[{}]", commas(items.iter().map(repr))),
        Value::Map(map) => {
            format!(
                "{{{}}}",
                commas(map.iter().map(|(key, item)| format!("{}: {}", string(key), repr(item))))
            )
        }
    }
}

fn commas(parts: impl Iterator<Item = String>) -> String {
    parts.collect::<Vec<_>>().join(", ")
}

fn string(text: &str) -> String {
    let quote = if text.contains('\'') && !text.contains('"') { '"' } else { '\'' };
    let mut literal = String::from(quote);
    for c in text.chars() {
        match (c, u32::from(c)) {
            ('\\' | '\n' | '\r' | '\t', _) => literal.extend(c.escape_default()),
            _ if c == quote => literal.extend(['\\', c]),
            _ if is_printable(c) => literal.push(c),
            (_, code @ ..=0xff) => literal += &format!("\\x{code:02x}"),
            (_, code @ ..=0xffff) => literal += &format!("\\u{code:04x}"),
            (_, code) => literal += &format!("\\U{code:08x}"),
        }
    }
    literal.push(quote);
    literal
}

/// Rust escapes the same characters as Python, and also a combining mark that starts a string.
fn is_printable(c: char) -> bool {
    if c.is_ascii() { !c.is_ascii_control() } else { format!(" {c}").escape_debug().count() == 2 }
}

fn datetime(time: DateTime) -> String {
    // Year to microsecond. Python leaves out zeros that follow the minute.
    let clock = DateTime { offset: None, ..time }.to_string();
    let mut fields: Vec<u32> = clock.split(['-', 'T', ':', '.']).flat_map(str::parse).collect();
    if fields[5..] == [0] {
        fields.pop();
    }
    let zone = time.offset.map(|offset| match i64::from(offset.local_minus_utc()) {
        0 => "tzinfo=datetime.timezone.utc".to_owned(),
        seconds => {
            format!("tzinfo=datetime.timezone({})", timedelta(TimeDelta { micros: seconds * 1_000_000 }))
        }
    });
    format!("datetime.datetime({})", commas(fields.iter().map(u32::to_string).chain(zone)))
}

fn timedelta(TimeDelta { micros }: TimeDelta) -> String {
    const MICROS_PER_DAY: i64 = 86_400_000_000;
    let (days, rest) = (micros.div_euclid(MICROS_PER_DAY), micros.rem_euclid(MICROS_PER_DAY));
    let fields = [("days", days), ("seconds", rest / 1_000_000), ("microseconds", rest % 1_000_000)];
    let given = fields.iter().filter(|(_, count)| *count != 0).map(|(unit, count)| format!("{unit}={count}"));
    format!("datetime.timedelta({})", if micros == 0 { "0".to_owned() } else { commas(given) })
}
