//! The option `columns`, which gives cells their types.

use indexmap::IndexMap;
use serde::Deserialize;
use stevo_plugin::Result;
use stevo_plugin::value::{Origin, Type, Value, parse_scalar, trim};
use stevo_table::{NOT_AVAILABLE, without_zero_fraction};

/// How much of a wrong cell to show.
const SHOWN_CHARS: usize = 60;

#[derive(Default, Deserialize)]
#[serde(transparent)]
pub struct Columns(pub IndexMap<String, Type>);

impl Columns {
    pub fn check(&self) -> Result<()> {
        let is_scalar = |ty: &Type| {
            matches!(ty, Type::Int | Type::Float | Type::Str | Type::Bool | Type::DateTime | Type::TimeDelta)
        };
        match self.0.iter().find(|(_, ty)| !is_scalar(ty.required())) {
            Some((name, ty)) => Err(format!(
                "column `{name}` cannot be `{ty}`: a column is int, float, str, bool, datetime or timedelta, \
                 or an Optional of one"
            )
            .into()),
            None => Ok(()),
        }
    }
}

/// Reads a cell of the column `name`. An empty one is null if the type is Optional, and so is `NA` for any
/// type but `str`.
pub fn parse_cell(name: &str, ty: &Type, text: &str, origin: Origin) -> Result<Value, String> {
    let text = match ty.required() {
        Type::Str => text,
        _ if ty.is_optional() && trim(text) == NOT_AVAILABLE => "",
        Type::Int => without_zero_fraction(trim(text)),
        _ => trim(text),
    };
    let is_empty = text.is_empty();
    if is_empty && ty.is_optional() {
        return Ok(Value::Null);
    }
    parse_scalar(ty.required(), text, origin).map_err(|advice| {
        if is_empty {
            return missing(name, ty);
        }
        let shown: String = text.chars().take(SHOWN_CHARS).collect();
        format!("column `{name}` is of type {ty}, but holds {shown:?}; {advice}")
    })
}

pub fn missing(name: &str, ty: &Type) -> String {
    format!("column `{name}` has no value; to allow that, make it `Optional[{ty}]`")
}
