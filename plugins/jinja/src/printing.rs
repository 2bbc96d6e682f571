//! Jinja's values as text, and the filters that decide how they are printed.

use std::fmt;
use std::sync::Arc;

use common::python;
use minijinja::value::{Object, ObjectRepr, ValueKind};
use minijinja::{Environment, Error, ErrorKind, Value as JinjaValue};
use stevo_plugin::value::{MAX_DEPTH, Value};

pub fn add_filters(environment: &mut Environment) {
    environment.add_filter("raw", |value: &JinjaValue| {
        Ok(JinjaValue::from_object(Splice::Raw(words(value)?.join(" "))))
    });
    environment.add_filter("quote", |value: &JinjaValue| {
        words(value).map(Splice::Quote).map(JinjaValue::from_object)
    });
    // Jinja's own would write `True` and `None`.
    environment.add_filter("string", text);
    environment.add_filter("join", |items: &JinjaValue, joiner: Option<&str>| {
        Ok::<_, Error>(texts(items)?.join(joiner.unwrap_or_default()))
    });
    // An Optional input that was not given is null, not undefined.
    for name in ["default", "d"] {
        environment.add_filter(name, |value: &JinjaValue, other: &JinjaValue, if_false: Option<bool>| {
            let is_absent =
                value.is_undefined() || value.is_none() || if_false == Some(true) && !value.is_true();
            if is_absent { other.clone() } else { value.clone() }
        });
    }
}

/// What `raw` and `quote` give. Anything done to one leaves a string, and so a value again.
#[derive(Debug)]
pub enum Splice {
    Raw(String),
    Quote(Vec<String>),
}

impl Object for Splice {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    /// The host quotes what is printed directly. This quotes what first goes into a longer string,
    /// as in `map('quote') | join(' ') | raw`.
    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &**self {
            Self::Raw(code) => f.write_str(code),
            Self::Quote(words) => {
                let quoted: Vec<_> =
                    words.iter().map(|word| format!("'{}'", word.replace('\'', r"'\''"))).collect();
                f.write_str(&quoted.join(" "))
            }
        }
    }
}

pub fn is_list(value: &JinjaValue) -> bool {
    matches!(value.kind(), ValueKind::Seq | ValueKind::Iterable)
}

/// The text of each of a list's items, or of any other value as the only one.
pub fn words(value: &JinjaValue) -> Result<Vec<String>, Error> {
    if is_list(value) { texts(value) } else { Ok(vec![text(value)?]) }
}

fn texts(items: &JinjaValue) -> Result<Vec<String>, Error> {
    // Jinja would take null for an empty list.
    if items.is_none() || items.is_undefined() {
        return text(items).map(|text| vec![text]);
    }
    items.try_iter()?.map(|item| text(&item)).collect()
}

/// A value's text, as under the `flyte` renderer.
pub fn text(value: &JinjaValue) -> Result<String, Error> {
    match from_jinja(value, 0)? {
        Value::Null => {
            Err(refusal("null has no text; test for it with `is not none`, or use the filter `default`"))
        }
        value => Ok(python::text(&value)),
    }
}

fn from_jinja(value: &JinjaValue, depth: usize) -> Result<Value, Error> {
    Ok(match value.kind() {
        _ if depth > MAX_DEPTH => return Err(refusal("this value nests too deep to print")),
        ValueKind::Undefined => return Err(ErrorKind::UndefinedError.into()),
        ValueKind::None => Value::Null,
        ValueKind::Bool => Value::Bool(value.is_true()),
        ValueKind::Number if !value.is_integer() => Value::Float(value.clone().try_into()?),
        ValueKind::Number => value.as_i64().map_or_else(|| Value::Str(value.to_string()), Value::Int),
        ValueKind::Map => {
            let member =
                |key: JinjaValue| Ok((key.to_string(), from_jinja(&value.get_item(&key)?, depth + 1)?));
            Value::Map(value.try_iter()?.map(member).collect::<Result<_, Error>>()?)
        }
        _ if is_list(value) => {
            Value::List(value.try_iter()?.map(|item| from_jinja(&item, depth + 1)).collect::<Result<_, _>>()?)
        }
        _ => Value::Str(value.to_string()),
    })
}

pub fn refusal(message: &'static str) -> Error {
    Error::new(ErrorKind::InvalidOperation, message)
}
