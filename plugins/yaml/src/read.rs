//! Builds values from a loaded document, reading each scalar as its field's type asks.

use common::document::{Fault, Reading, Readings};
use stevo_plugin::value::{Map, Value};
use stevo_syntax::yaml::{self, Content, Kind, Node, Span};

pub fn document(text: &str, readings: &Readings) -> Result<Map, Fault> {
    match yaml::load(text).map_err(|fault| Fault::new(fault.span.start, fault.cause))? {
        None => Ok(Map::new()),
        Some(Node { content: Content::Map(entries), .. }) => mapping(entries, &|name| readings.of(name)),
        Some(other) => Err(Fault::new(other.span.start, "expected a mapping, such as `name: 1`")),
    }
}

fn mapping(entries: Vec<(String, (Span, Node))>, reading_of: &dyn Fn(&str) -> Reading) -> Result<Map, Fault> {
    entries
        .into_iter()
        .map(|(key, (_, node))| value(node, reading_of(&key)).map(|value| (key, value)))
        .collect()
}

fn value(Node { content, span }: Node, reading: Reading) -> Result<Value, Fault> {
    match content {
        Content::Scalar(kind, text) => {
            scalar(kind, text, reading).map_err(|cause| Fault::new(span.start, cause))
        }
        Content::List(items) => {
            items.into_iter().map(|item| value(item, reading)).collect::<Result<_, _>>().map(Value::List)
        }
        Content::Map(entries) => mapping(entries, &|_| reading).map(Value::Map),
    }
}

fn scalar(kind: Kind, text: String, reading: Reading) -> Result<Value, String> {
    match kind {
        Kind::Null => Ok(Value::Null),
        _ if reading == Reading::Spelling => Ok(Value::Str(text)),
        Kind::Bool => Ok(Value::Bool(text.starts_with(['t', 'T']))),
        Kind::Int => reading.number(&text),
        // Rust spells `.inf` and `.nan` without the point.
        Kind::Float if text.ends_with(['f', 'F', 'n', 'N']) => Reading::Float.number(&text.replace('.', "")),
        Kind::Float => Reading::Float.number(&text),
        _ => Ok(Value::Str(text)),
    }
}
