//! One cell of a sheet.

use std::borrow::Cow;
use std::path::Path;

use serde::ser::{Error as _, Serialize, Serializer};
use serde_json::value::RawValue;
use stevo_plugin::value::{Type, Value, trim};

use crate::document::{Kind, Mismatch, Node, json_on_one_line, parse_json};
use crate::error::{Error, Result};
use crate::value::plain;
use crate::{Inputs, Task};

/// A broken cell is carried as an object with this key, so that no later task takes it for text.
const BROKEN_KEY: &str = "broken_cell";

#[derive(Clone, Debug)]
pub(crate) enum Cell {
    /// Of a table, where all is text and an empty cell is no value.
    Text(String),
    /// Valid JSON. It stays text until it is needed, since a tree is up to forty times as large.
    Json(Box<str>),
    /// From YAML, or from a value.
    Parsed(Node),
    /// What a workbook's cell holds in place of a value. It is an error only if an input needs it.
    Broken(String),
}

impl Cell {
    fn node(&self) -> Result<Cow<'_, Node>> {
        Ok(match self {
            Self::Text(text) => Cow::Owned(Node::unplaced(Kind::Text(text.clone()))),
            Self::Json(json) => Cow::Owned(parse_json(json).map_err(bad_value)?),
            Self::Parsed(node) => Cow::Borrowed(node),
            Self::Broken(reason) => {
                return Err(Error::request(format!("the cell holds {reason}"))
                    .hint("open the workbook in a spreadsheet program, correct any error, and save it"));
            }
        })
    }

    /// The cell as data with no declared type.
    pub fn to_value(&self) -> Result<Value> {
        match self {
            Self::Text(text) => Ok(Value::Str(text.clone())),
            Self::Broken(reason) => {
                Ok(Value::Map([(BROKEN_KEY.to_owned(), Value::Str(reason.clone()))].into()))
            }
            _ => plain(&*self.node()?).map_err(bad_value),
        }
    }

    /// The text of a JSON list or object.
    pub fn nested_json(&self) -> Option<&str> {
        match self {
            Self::Json(json) if json.starts_with(['[', '{']) => Some(json),
            _ => None,
        }
    }

    /// Whether it is a blank string that is a value, as in JSON, and not an empty cell.
    pub(super) fn is_empty_string(&self) -> bool {
        !matches!(self, Self::Text(_))
            && self.nested_json().is_none()
            && self.node().is_ok_and(|node| matches!(&node.kind, Kind::Text(text) if trim(text).is_empty()))
    }

    /// Sets the input `name` from this cell, unless it is empty. Relative paths start at `folder`.
    pub fn give_to(&self, inputs: &mut Inputs, task: &Task, name: &str, folder: &Path) -> Result<()> {
        let (input, node) = (&task.inputs[name], self.node()?);
        let ty = input.ty.required();
        let text = match &node.kind {
            Kind::Null if !input.ty.is_optional() => "",
            // A string is read as a table's cell is, whatever type is wanted of it.
            Kind::Text(text) if *ty != Type::Str || matches!(self, Self::Text(_)) => text,
            Kind::Bare(number)
                if *ty == Type::Int && stevo_table::without_zero_fraction(number) != number =>
            {
                number
            }
            _ => return inputs.set_node(name, &node, folder),
        };
        let text = match ty {
            Type::Str if input.is_required() || !trim(text).is_empty() => text,
            _ if input.ty.is_optional() && trim(text) == stevo_table::NOT_AVAILABLE => "null",
            Type::Int => stevo_table::without_zero_fraction(trim(text)),
            _ => trim(text),
        };
        if !text.is_empty() {
            inputs.set_texts(name, &[text], folder).map_err(|error| error.maybe_hint(list_hint(ty, text)))
        } else if input.is_required() {
            Err(Error::request(format!("the cell is empty, and the input `{name}` has no default")))
        } else {
            Ok(())
        }
    }
}

/// Only JSON makes a list of a cell, since a name may hold any separator.
fn list_hint(ty: &Type, text: &str) -> Option<String> {
    let mut items = text.split([';', ',', '|', '\n', ' ']).map(trim).filter(|item| !item.is_empty());
    let example = serde_json::to_string(&[items.next()?, items.next()?]).ok()?;
    match ty {
        Type::List(_) if !text.starts_with('[') => {
            Some(format!("several items in one cell are a JSON list: {example}"))
        }
        Type::File | Type::Dir if text.contains([';', ',', '|', '\n']) => Some(format!(
            "several paths in one cell need the type `list[{ty}]`, and are a JSON list: {example}"
        )),
        _ => None,
    }
}

fn bad_value(mismatch: Mismatch) -> Error {
    Error::request(format!("the value {}", mismatch.message))
}

/// A number keeps its spelling, since a later task may take `3.10` as text.
impl Serialize for Cell {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match (self, self.nested_json()) {
            (Self::Text(text), _) => text.serialize(serializer),
            (Self::Broken(reason), _) => serializer.collect_map([(BROKEN_KEY, reason)]),
            (_, Some(json)) => {
                RawValue::from_string(json_on_one_line(json)).map_err(S::Error::custom)?.serialize(serializer)
            }
            _ => AsSpelt(&*self.node().map_err(S::Error::custom)?).serialize(serializer),
        }
    }
}

struct AsSpelt<'a>(&'a Node);

impl Serialize for AsSpelt<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.0.kind {
            Kind::Null => serializer.serialize_unit(),
            Kind::Text(text) => text.serialize(serializer),
            Kind::Decoded(value) => value.serialize(serializer),
            // What JSON cannot spell, such as YAML's `007`, is passed on as a string.
            Kind::Bare(text) => match serde_json::from_str::<&RawValue>(text) {
                Ok(json) => json.serialize(serializer),
                Err(_) => text.serialize(serializer),
            },
            Kind::List(items) => serializer.collect_seq(items.iter().map(AsSpelt)),
            Kind::Table(entries) => {
                serializer.collect_map(entries.iter().map(|entry| (&entry.key, AsSpelt(&entry.node))))
            }
        }
    }
}
