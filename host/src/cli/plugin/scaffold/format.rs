//! The format `PLUGIN_NAME`, for stevo. To begin with, it is one `name=value` to a line.

use stevo_plugin::value::{Map, Value};
use stevo_plugin::{Entry, Field, Format, Purpose, Result};

struct Plugin;

impl Format for Plugin {
    const NAME: &str = "PLUGIN_NAME";

    fn encode(entries: &[Entry], _: Purpose) -> Result<Vec<u8>> {
        let mut document = String::new();
        for Entry { name, value, .. } in entries {
            let text = match value {
                Value::Null => continue,
                Value::Bool(flag) => flag.to_string(),
                Value::Int(number) => number.to_string(),
                Value::Float(number) => number.to_string(),
                Value::DateTime(time) => time.to_string(),
                Value::TimeDelta(span) => span.to_string(),
                Value::Str(text) | Value::File(text) | Value::Dir(text)
                    if !text.contains(['\n', '\r']) =>
                {
                    text.clone()
                }
                _ => return Err(format!("`{name}` does not fit on one line").into()),
            };
            document += &format!("{name}={text}\n");
        }
        Ok(document.into())
    }

    /// stevo reads each string by its declared type, so strings are enough.
    fn decode(document: &[u8], _: &[Field]) -> Result<Map> {
        let mut values = Map::new();
        for line in str::from_utf8(document)?.lines() {
            let Some((name, text)) = line.split_once('=') else {
                return Err(format!("expected name=value, found {line:?}").into());
            };
            values.insert(name.to_owned(), Value::Str(text.to_owned()));
        }
        Ok(values)
    }
}

stevo_plugin::export!(Plugin);

#[cfg(test)]
mod tests {
    use stevo_plugin::value::Type;

    use super::*;

    #[test]
    fn a_value_comes_back_as_its_text() {
        let entry = Entry {
            name: "n".to_owned(),
            ty: Type::Int,
            value: Value::Int(3),
        };
        let document = Plugin::encode(&[entry], Purpose::Results).unwrap();
        let values = Plugin::decode(&document, &[]).unwrap();
        assert_eq!(values["n"], Value::Str("3".to_owned()));
    }
}
