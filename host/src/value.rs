//! Checks data against a declared type.
//!
//! Paths and values of a plugin's type pass through as they were given, for [`map_leaves`] to
//! resolve: what a path means depends on who wrote it.

use std::path::{Path, PathBuf};

use stevo_plugin::value::{Origin, Type, Value, parse_scalar, trim};

use crate::document::{Kind, Mismatch, Node, bare_value, parse_json};
use crate::error::Result;
use crate::wording::quoted;

/// Reads an argument, a cell or an output file.
pub(crate) fn from_text(text: &str, ty: &Type, origin: Origin) -> Result<Value, Mismatch> {
    let trimmed = trim(text);
    let as_text = || Node::unplaced(Kind::Text(text.to_owned()));
    match ty {
        Type::Optional(inner) => {
            let is_null = trimmed == "null" || (trimmed.is_empty() && origin == Origin::Input);
            if is_null && **inner != Type::Str { Ok(Value::Null) } else { from_text(text, inner, origin) }
        }
        Type::List(_) | Type::Map(_) | Type::Dict => {
            let node = parse_json(trimmed).map_err(|mismatch| {
                let hint = format!("lists and dicts are JSON, and this {}", mismatch.message);
                as_text().is_not(&article(ty)).hint(hint)
            })?;
            coerce(&node, ty, origin)
        }
        Type::Custom(_) if trimmed.starts_with(['[', '{']) => {
            plain(&parse_json(trimmed).unwrap_or_else(|_| as_text()))
        }
        _ => coerce(&as_text(), ty, origin),
    }
}

pub(crate) fn coerce(node: &Node, ty: &Type, origin: Origin) -> Result<Value, Mismatch> {
    let wrong = || node.is_not(&article(ty));
    match (ty, &node.kind) {
        (Type::Optional(_), Kind::Null) => Ok(Value::Null),
        (Type::Optional(inner), _) => coerce(node, inner, origin),
        (Type::List(inner), Kind::List(_)) => node.items(|item| coerce(item, inner, origin)).map(Value::List),
        (Type::Map(inner), Kind::Table(_)) => {
            node.entries(|entry| coerce(&entry.node, inner, origin)).map(Value::Map)
        }
        (Type::Dict, Kind::Table(_)) => plain(node),
        (Type::List(_) | Type::Map(_) | Type::Dict, _) | (_, Kind::Null) => Err(wrong()),

        (Type::File, Kind::Table(_)) if origin == Origin::Input => {
            let contents = node
                .fields(&["contents"])?
                .required("contents", |contents| coerce(contents, &Type::Str, origin))?;
            Ok(Value::Map([("contents".to_owned(), contents)].into()))
        }
        (Type::File | Type::Dir | Type::Custom(_), Kind::Text(text) | Kind::Bare(text)) => {
            Ok(Value::Str(text.clone()))
        }
        (Type::Custom(_), _) => plain(node),

        (_, Kind::Text(text)) => parse_scalar(ty, text, origin).map_err(|why| wrong().hint(why.to_string())),
        (_, Kind::Bare(text)) => parse_scalar(ty, text, origin).or_else(|why| {
            let decoded = bare_value(text).flatten().and_then(|value| convert(&value, ty));
            decoded.ok_or_else(|| wrong().hint(why.to_string()))
        }),
        (Type::Str, Kind::Decoded(_)) => Err(wrong().hint("if it is meant as text, put it in quotes")),
        (_, Kind::Decoded(value)) => convert(value, ty).ok_or_else(wrong),
        _ => Err(wrong()),
    }
}

/// `value` as a `ty`, if that is what its text would give.
fn convert(value: &Value, ty: &Type) -> Option<Value> {
    match (ty, value) {
        (Type::Int, Value::Int(_))
        | (Type::Float, Value::Float(_))
        | (Type::Bool, Value::Bool(_))
        | (Type::DateTime, Value::DateTime(_))
        | (Type::TimeDelta, Value::TimeDelta(_)) => Some(value.clone()),
        (Type::Float | Type::Bool | Type::TimeDelta, Value::Int(number)) => {
            parse_scalar(ty, &number.to_string(), Origin::Input).ok()
        }
        (Type::Float, Value::UInt(number)) => Some(Value::Float(*number as f64)),
        _ => None,
    }
}

/// Data with no declared type.
pub(crate) fn plain(node: &Node) -> Result<Value, Mismatch> {
    match &node.kind {
        Kind::Null => Ok(Value::Null),
        Kind::Text(text) => Ok(Value::Str(text.clone())),
        Kind::Decoded(value) => Ok(value.clone()),
        Kind::Bare(text) => bare_value(text)
            .unwrap_or_else(|| Some(Value::Str(text.clone())))
            .ok_or_else(|| node.mismatch(format!("needs more than 64 bits: found {}", quoted(text)))),
        Kind::List(_) => node.items(plain).map(Value::List),
        Kind::Table(_) => node.entries(|entry| plain(&entry.node)).map(Value::Map),
    }
}

type Replace<'a> = dyn FnMut(Value, &Type, &[String]) -> Result<Value> + 'a;

/// Replaces each File, Dir and plugin-typed value in `value`. `replace` also gets the keys and
/// indexes that lead to it.
pub(crate) fn map_leaves(value: Value, ty: &Type, replace: &mut Replace) -> Result<Value> {
    fn walk(value: Value, ty: &Type, path: &mut Vec<String>, replace: &mut Replace) -> Result<Value> {
        let mut descend = |step: String, value, ty| {
            path.push(step);
            let value = walk(value, ty, path, replace);
            path.pop();
            value
        };
        match (ty.required(), value) {
            (_, Value::Null) if ty.is_optional() => Ok(Value::Null),
            (Type::List(inner), Value::List(items)) => {
                let items =
                    items.into_iter().enumerate().map(|(at, item)| descend(at.to_string(), item, inner));
                items.collect::<Result<_>>().map(Value::List)
            }
            (Type::Map(inner), Value::Map(map)) => {
                let entries =
                    map.into_iter().map(|(key, item)| Ok((key.clone(), descend(key, item, inner)?)));
                entries.collect::<Result<_>>().map(Value::Map)
            }
            (leaf, value) => replace(value, leaf, path),
        }
    }
    match ty.innermost() {
        Type::File | Type::Dir | Type::Custom(_) => walk(value, ty, &mut Vec::new(), replace),
        _ => Ok(value),
    }
}

/// Whether a File or Dir is named by a URI such as `s3://bucket/key`.
pub(crate) fn is_uri(path: &str) -> bool {
    path.split_once("://")
        .is_some_and(|(scheme, _)| !scheme.is_empty() && scheme.chars().all(|c| c.is_ascii_alphanumeric()))
}

/// Gives each File and Dir in `value` that is on this machine a new path.
pub(crate) fn move_paths(value: &mut Value, moved: &dyn Fn(&Path) -> PathBuf) {
    match value {
        Value::File(path) | Value::Dir(path) if !is_uri(path) => {
            *path = moved(path.as_ref()).to_string_lossy().into_owned()
        }
        Value::List(items) => items.iter_mut().for_each(|item| move_paths(item, moved)),
        Value::Map(map) => map.values_mut().for_each(|item| move_paths(item, moved)),
        _ => {}
    }
}

/// All in `value` that is no list or map.
pub(crate) fn leaves(value: &Value) -> Box<dyn Iterator<Item = &Value> + '_> {
    match value {
        Value::List(items) => Box::new(items.iter().flat_map(leaves)),
        Value::Map(map) => Box::new(map.values().flat_map(leaves)),
        leaf => Box::new(std::iter::once(leaf)),
    }
}

/// `an int`, `a list[str]`.
fn article(ty: &Type) -> String {
    format!("{} {ty}", if *ty == Type::Int { "an" } else { "a" })
}
