//! Builds values from a loaded document, reading each scalar as its field's type asks.

use common::document::{Fault, Reading, Readings};
use stevo_plugin::value::{Map, Value};
use stevo_syntax::yaml::{self, Content, Entry, Kind, Node};

pub fn document(text: &str, readings: &Readings) -> Result<Map, Fault> {
    match yaml::load(text).map_err(|fault| Fault::new(fault.span.start, fault.cause))? {
        None => Ok(Map::new()),
        Some(Node { content: Content::Map(entries), .. }) => mapping(entries, &|name| readings.of(name)),
        Some(other) => Err(Fault::new(other.span.start, "expected a mapping, such as `name: 1`")),
    }
}

fn mapping(entries: Vec<Entry>, reading_of: &dyn Fn(&str) -> Reading) -> Result<Map, Fault> {
    let mut map = Map::with_capacity(entries.len());
    for (key, (_, node)) in entries {
        let value = value(node, reading_of(&key))?;
        map.insert(key, value);
    }
    Ok(map)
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
