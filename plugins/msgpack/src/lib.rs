//! The `msgpack` format.

use stevo_plugin::value::{Map, Value};
use stevo_plugin::{Entry, Field, Format, Purpose, Result};

#[cfg(test)]
mod tests;

struct MessagePack;

impl Format for MessagePack {
    const NAME: &str = "msgpack";

    fn encode(entries: &[Entry], _: Purpose) -> Result<Vec<u8>> {
        let map = entries.iter().map(|entry| (entry.name.clone(), entry.value.clone())).collect();
        Ok(Value::Map(map).to_msgpack())
    }

    fn decode(document: &[u8], _: &[Field]) -> Result<Map> {
        match Value::from_msgpack(document).map_err(|error| format!("wrong MessagePack: {error}"))? {
            Value::Map(map) => Ok(map),
            _ => Err("expected a map from names to values".into()),
        }
    }
}

stevo_plugin::export!(MessagePack);
