//! The format `dotenv`: lines of `name='value'`, so that a script can run `. /var/inputs/inputs.env`.

use shlex::Shlex;
use stevo_plugin::value::{Map, Type, Value};
use stevo_plugin::{Entry, Field, Format, Purpose, Result};

#[cfg(test)]
mod tests;

struct Dotenv;

impl Format for Dotenv {
    const NAME: &str = "dotenv";
    const EXTENSIONS: &[&str] = &["env"];

    fn encode(entries: &[Entry], _: Purpose) -> Result<Vec<u8>> {
        let mut text = String::new();
        // A null is a variable that is not set.
        for Entry { name, ty, value } in entries.iter().filter(|entry| entry.value != Value::Null) {
            if !is_variable(name) {
                return Err(format!("`{name}` is not a name that a shell variable can have").into());
            }
            let spelling = match serde_json::to_value(value)? {
                serde_json::Value::String(text) if !is_custom(ty) => text,
                _ => serde_json::to_string(value)?,
            };
            let quoted = shlex::try_quote(&spelling).map_err(|error| format!("`{name}`: {error}"))?;
            text += &format!("{name}={quoted}\n");
        }
        Ok(text.into())
    }

    /// stevo reads each string by its declared type, so only a plugin's type needs more from here.
    fn decode(document: &[u8], fields: &[Field]) -> Result<Map> {
        let text = str::from_utf8(document)?.trim_start_matches('\u{feff}');
        let (mut words, mut values) = (Shlex::new(text), Map::new());
        for word in words.by_ref().filter(|word| word != "export") {
            let assignment = word.split_once('=').filter(|(name, _)| is_variable(name));
            let (name, text) = assignment.ok_or_else(|| format!("expected name=value, found {word:?}"))?;
            let holds_json = fields.iter().any(|field| field.name == name && is_custom(&field.ty));
            let data = holds_json.then(|| serde_json::from_str(text).ok()).flatten();
            if values.insert(name.to_owned(), data.unwrap_or_else(|| Value::Str(text.to_owned()))).is_some() {
                return Err(format!("`{name}` is set twice").into());
            }
        }
        if words.had_error { Err("a quote is never closed".into()) } else { Ok(values) }
    }
}

stevo_plugin::export!(Dotenv);

fn is_variable(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

fn is_custom(ty: &Type) -> bool {
    matches!(ty.innermost(), Type::Custom(_))
}
