//! JSON, read with each number's spelling at hand.

use jiter::{Jiter, JiterError, Peek};
use stevo_plugin::value::{Map, Value};
use stevo_syntax::float;

use crate::document::{Fault, Reading, Readings};

/// Reads a text that is one object. Python's bare `NaN` and `Infinity` are numbers.
///
/// # Errors
/// If it is anything else, repeats a key, nests too deep or holds a number beyond 64 bits.
pub fn read_object(text: &str, readings: &Readings) -> Result<Map, Fault> {
    whole_object(text, readings).map_err(|fault| {
        let found = text.get(fault.offset..).unwrap_or_default();
        if ["//", "/*", "#"].iter().any(|mark| found.starts_with(mark)) {
            return Fault::new(fault.offset, "JSON has no comments; remove this one, or write YAML or TOML");
        }
        fault
    })
}

fn whole_object(text: &str, readings: &Readings) -> Result<Map, Fault> {
    let mut parser = Jiter::new(text.as_bytes()).with_allow_inf_nan();
    if parser.peek().ok() != Some(Peek::Object) {
        return Err(Fault::new(parser.current_index(), r#"expected an object, such as {"name": 1}"#));
    }
    let map = object(&mut parser, 0, &|name| readings.of(name))?;
    parser.finish()?;
    Ok(map)
}

fn object(parser: &mut Jiter, depth: usize, reading_of: &dyn Fn(&str) -> Reading) -> Result<Map, Fault> {
    Fault::check_depth(parser.current_index(), depth)?;
    let mut map = Map::new();
    let mut next = parser.known_object()?.map(str::to_owned);
    while let Some(key) = next {
        let peek = parser.peek()?;
        if map.contains_key(&key) {
            return Err(Fault::repeated_key(parser.current_index(), &key));
        }
        let member = value(parser, peek, depth + 1, reading_of(&key))?;
        map.insert(key, member);
        next = parser.next_key()?.map(str::to_owned);
    }
    Ok(map)
}

fn value(parser: &mut Jiter, peek: Peek, depth: usize, reading: Reading) -> Result<Value, Fault> {
    let start = parser.current_index();
    Ok(match peek {
        Peek::Null => parser.known_null().map(|()| Value::Null)?,
        Peek::True | Peek::False => {
            let flag = parser.known_bool(peek)?;
            reading.bool(if flag { "true" } else { "false" }, flag)
        }
        Peek::String => Value::Str(parser.known_str()?.to_owned()),
        Peek::Object => Value::Map(object(parser, depth, &|_| reading)?),
        Peek::Array => {
            Fault::check_depth(start, depth)?;
            let mut items = Vec::new();
            let mut next = parser.known_array()?;
            while let Some(peek) = next {
                items.push(value(parser, peek, depth + 1, reading)?);
                next = parser.array_step()?;
            }
            Value::List(items)
        }
        _ => {
            let spelling = String::from_utf8_lossy(parser.known_number_bytes(peek)?);
            reading.number(&spelling).map_err(|cause| Fault::new(start, cause))?
        }
    })
}

impl From<JiterError> for Fault {
    fn from(error: JiterError) -> Self {
        Self::new(error.index, error.error_type)
    }
}

/// Whose JSON to write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// `{"a": [1.0, "<"]}`, as in a result.
    Spaced,
    /// `{"a":[1,"\u003c"]}`, as Go writes on a Flyte cluster.
    Go,
}

/// Adds `value` to `json`, on one line.
pub fn write(json: &mut String, value: &Value, style: Style) {
    let (comma, colon) = if style == Style::Go { (",", ":") } else { (", ", ": ") };
    match value {
        Value::Null => *json += "null",
        Value::Bool(flag) => *json += &flag.to_string(),
        Value::Int(number) => *json += &number.to_string(),
        Value::UInt(number) => *json += &number.to_string(),
        Value::Float(number) if !number.is_finite() => string(json, float::non_finite(*number), style),
        Value::Float(number) if style == Style::Go => *json += &float::go_json(*number),
        Value::Float(number) => *json += &float::python(*number),
        Value::Str(text) | Value::File(text) | Value::Dir(text) => string(json, text, style),
        Value::DateTime(time) => string(json, &time.to_string(), style),
        Value::TimeDelta(span) => string(json, &span.to_string(), style),
        Value::List(items) => {
            json.push('[');
            for (index, item) in items.iter().enumerate() {
                *json += if index == 0 { "" } else { comma };
                write(json, item, style);
            }
            json.push(']');
        }
        Value::Map(map) => {
            json.push('{');
            for (index, (key, item)) in map.iter().enumerate() {
                *json += if index == 0 { "" } else { comma };
                string(json, key, style);
                *json += colon;
                write(json, item, style);
            }
            json.push('}');
        }
    }
}

fn string(json: &mut String, text: &str, style: Style) {
    let quoted = serde_json::to_string(text).expect("every string has a JSON form");
    if style == Style::Spaced {
        return *json += &quoted;
    }
    for c in quoted.chars() {
        match c {
            '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => *json += &format!("\\u{:04x}", u32::from(c)),
            _ => json.push(c),
        }
    }
}
