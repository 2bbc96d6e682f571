//! The `toml` format.

use common::document::{self, Fault, Reading, Readings};
use common::json::{self, Style};
use stevo_plugin::value::{Map, Value};
use stevo_plugin::{Entry, Field, Format, Purpose, Result};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

#[cfg(test)]
mod tests;

struct Toml;

impl Format for Toml {
    const NAME: &str = "toml";

    fn encode(entries: &[Entry], _: Purpose) -> Result<Vec<u8>> {
        let mut text = String::new();
        for entry in entries.iter().filter(|entry| entry.value != Value::Null) {
            text +=
                &assignment(entry).map_err(|cause| format!("TOML cannot hold `{}`: {cause}", entry.name))?;
        }
        Ok(text.into())
    }

    fn decode(document: &[u8], fields: &[Field]) -> Result<Map> {
        // The parser would keep the carriage returns in a string of several lines.
        let text = document::text(document)?.replace("\r\n", "\n");
        let readings = Readings::new(fields);
        DeTable::parse(&text)
            .map_err(|error| Fault::new(error.span().unwrap_or_default().start, error.message()))
            .and_then(|table| read_table(&text, table.get_ref(), 0, &|name| readings.of(name)))
            .map_err(|fault| fault.locate(&text, 1))
    }
}

stevo_plugin::export!(Toml);

/// Tables are written inline, because a `[section]` would have to follow all other entries.
fn assignment(entry: &Entry) -> Result<String, &'static str> {
    let mut line = String::new();
    if entry.name.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-')) {
        line += &entry.name;
    } else {
        json::write(&mut line, &Value::Str(entry.name.clone()), Style::Spaced);
    }
    line += &format!(" = {}\n", to_toml(document::result(entry))?);
    DeTable::parse(&line).map_err(|_| "it nests too deep")?;
    Ok(line)
}

fn to_toml(value: Value) -> Result<toml::Value, &'static str> {
    Ok(match value {
        Value::Null => return Err("it has a null inside"),
        Value::UInt(_) => return Err("it has an integer above 2^63 - 1"),
        Value::Bool(flag) => flag.into(),
        Value::Int(number) => number.into(),
        Value::Float(number) => number.into(),
        Value::Str(text) | Value::File(text) | Value::Dir(text) => text.into(),
        Value::DateTime(time) => time.to_string().into(),
        Value::TimeDelta(span) => span.to_string().into(),
        Value::List(items) => toml::Value::Array(items.into_iter().map(to_toml).collect::<Result<_, _>>()?),
        Value::Map(map) => {
            let members = map.into_iter().map(|(key, item)| to_toml(item).map(|item| (key, item)));
            toml::Value::Table(members.collect::<Result<_, _>>()?)
        }
    })
}

fn read_table(
    text: &str,
    table: &DeTable,
    depth: usize,
    reading_of: &dyn Fn(&str) -> Reading,
) -> Result<Map, Fault> {
    let members = table.iter().map(|(key, item)| {
        let key = key.get_ref();
        Ok((key.to_string(), read(text, item, depth + 1, reading_of(key))?))
    });
    members.collect()
}

fn read(text: &str, value: &Spanned<DeValue>, depth: usize, reading: Reading) -> Result<Value, Fault> {
    let start = value.span().start;
    let spelling = || &text[value.span()];
    Ok(match value.get_ref() {
        DeValue::String(string) => Value::Str(string.to_string()),
        DeValue::Datetime(_) => Value::Str(spelling().to_owned()),
        DeValue::Boolean(flag) => reading.bool(spelling(), *flag),
        DeValue::Integer(_) | DeValue::Float(_) => {
            reading.number(spelling()).map_err(|cause| Fault::new(start, cause))?
        }
        DeValue::Array(items) => {
            Fault::check_depth(start, depth)?;
            Value::List(
                items.iter().map(|item| read(text, item, depth + 1, reading)).collect::<Result<_, _>>()?,
            )
        }
        DeValue::Table(table) => {
            Fault::check_depth(start, depth)?;
            Value::Map(read_table(text, table, depth, &|_| reading)?)
        }
    })
}
