//! What a Flyte cluster puts in `inputs.json` and `inputs.yaml`.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use stevo_plugin::value::{Map, Type, Value};
use stevo_plugin::{Entry, Result};
use stevo_syntax::float;

/// The document as plain data, with its keys sorted.
///
/// # Errors
/// If a timedelta does not fit the document's 64 bits of nanoseconds.
pub fn document(entries: &[Entry]) -> Result<Value> {
    let members = entries.iter().map(|Entry { name, ty, value }| match plain(value, ty) {
        Some(value) => Ok((name.clone(), value)),
        None => Err(format!("`{name}` holds a timedelta beyond 292 years, which is too many nanoseconds")),
    });
    Ok(sorted(members.collect::<Result<_, _>>()?))
}

fn plain(value: &Value, ty: &Type) -> Option<Value> {
    let item_type = match ty.required() {
        Type::List(inner) | Type::Map(inner) => inner,
        other => other,
    };
    Some(match value {
        Value::Map(_) if *ty.required() == Type::Dict => {
            Value::Str(BASE64_STANDARD.encode(value.to_msgpack()))
        }
        Value::Map(map) => {
            let members = map.iter().map(|(key, item)| Some((key.clone(), plain(item, item_type)?)));
            sorted(members.collect::<Option<_>>()?)
        }
        Value::List(items) => {
            Value::List(items.iter().map(|item| plain(item, item_type)).collect::<Option<_>>()?)
        }
        Value::DateTime(time) => Value::Str(time.to_go_string()),
        Value::TimeDelta(span) => Value::Int(span.micros.checked_mul(1000)?),
        Value::Float(number) if !number.is_finite() => Value::Str(float::non_finite(*number).to_owned()),
        other => other.clone(),
    })
}

fn sorted(mut map: Map) -> Value {
    map.sort_unstable_keys();
    Value::Map(map)
}
