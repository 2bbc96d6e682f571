//! How an input becomes files, by the rules of a Flyte cluster.

use std::ffi::OsStr;
use std::path::Path;

use stevo_plugin::value::{Type, Value};

use super::RemoteInput;
use crate::Runner;
use crate::error::{Error, Result};
use crate::event::Cancel;
use crate::files::{Folder, Tree, is_file_name};
use crate::plugin::Given;
use crate::task::{Input, Layout};
use crate::value::is_uri;
use crate::wording::quoted;

/// The input's files, and its type and value as the task sees them.
pub(super) fn lay_out(
    runner: &Runner,
    name: &str,
    input: &Input,
    value: &Value,
    remote: &mut Vec<RemoteInput>,
    cancel: &Cancel,
) -> Result<(Tree, Type, Value)> {
    let task = runner.task();
    let mut walk = Walk { runner, name, input, remote, cancel, shown_as: None };
    let path = format!("{}/{name}", task.input_data_dir);
    let is_file = |ty: &Type, value: &Value| *ty == Type::File || matches!(value, Value::File(_));
    let (tree, value) = match (task.file_input_layout, &input.ty, value) {
        (Layout::NamedDir, ty @ (Type::File | Type::Custom(_)), value) if is_file(ty, value) => {
            let (folder, mut values) = walk.folder([(file_name(value, name), value)], ty, &path)?;
            (folder, values.remove(0))
        }
        (Layout::NamedDir, Type::List(ty), Value::List(items))
            if !ty.is_optional() && items.iter().all(|item| is_file(ty, item)) =>
        {
            let (folder, values) =
                walk.folder(distinct_names(items, name).into_iter().zip(items), ty, &path)?;
            (folder, Value::List(values))
        }
        (_, ty, value) => walk.value(value, ty, path)?,
    };
    let ty = walk.shown_as.map_or_else(|| input.ty.clone(), |leaf| with_innermost(&input.ty, leaf));
    Ok((tree, ty, value))
}

struct Walk<'a> {
    runner: &'a Runner,
    name: &'a str,
    input: &'a Input,
    remote: &'a mut Vec<RemoteInput>,
    cancel: &'a Cancel,
    /// File or Dir, once a converter has chosen to show its values by their paths.
    shown_as: Option<Type>,
}

impl Walk<'_> {
    fn value(&mut self, value: &Value, ty: &Type, path: String) -> Result<(Tree, Value)> {
        let content = match (ty.required(), value) {
            (_, Value::Null) if ty.is_optional() => "null".to_owned(),
            (Type::Custom(_), _) => return self.converted(value, ty, path),
            (ty, Value::File(uri) | Value::Dir(uri)) if is_uri(uri) => {
                self.remote.push(RemoteInput {
                    name: self.name.to_owned(),
                    uri: uri.clone(),
                    path: path[self.runner.task().input_data_dir.len() + 1..].into(),
                    is_folder: *ty == Type::Dir,
                    is_default: false,
                });
                return Ok((uri.clone().into(), Value::Str(path).typed(ty)));
            }
            (_, Value::File(source)) => return Ok((Tree::scan(Path::new(source))?, Value::File(path))),
            (_, Value::Dir(source)) => return Ok((Tree::scan(Path::new(source))?, Value::Dir(path))),
            (Type::File, Value::Map(inline)) => return Ok((file_text(&inline[0]).into(), Value::File(path))),
            (Type::List(ty), Value::List(items)) => {
                let entries = items.iter().enumerate().map(|(index, item)| (index.to_string(), item));
                return self.folder(entries, ty, &path).map(|(tree, values)| (tree, Value::List(values)));
            }
            (Type::Map(ty), Value::Map(map)) => {
                let (tree, values) =
                    self.folder(map.iter().map(|(key, item)| (key.clone(), item)), ty, &path)?;
                return Ok((tree, Value::Map(map.keys().cloned().zip(values).collect())));
            }
            (Type::Dict, _) => return Ok((value.to_msgpack().into(), value.clone())),
            _ => file_text(value),
        };
        Ok((content.into(), value.clone()))
    }

    fn folder<'v>(
        &mut self,
        entries: impl IntoIterator<Item = (String, &'v Value)>,
        ty: &Type,
        path: &str,
    ) -> Result<(Tree, Vec<Value>)> {
        let mut folder = Folder::default();
        let mut values = Vec::new();
        for (name, item) in entries {
            self.cancel.check()?;
            if !is_file_name(&name) && self.runner.stages_inputs() {
                return Err(Error::request(format!("the key {} is no plain file name", quoted(&name)))
                    .hint("each key of a `dict[str,T]` names a file; the type `dict` takes any key"));
            }
            let (tree, value) = self.value(item, ty, format!("{path}/{name}"))?;
            folder.insert(name, tree);
            values.push(value);
        }
        Ok((folder.into(), values))
    }

    fn converted(&mut self, value: &Value, ty: &Type, path: String) -> Result<(Tree, Value)> {
        let (converter, options) = (self.runner.converter(ty), &self.input.options);
        let (tree, shown) = match value {
            Value::File(source) | Value::Dir(source) => converter
                .stage(Given::Path(&Tree::scan(Path::new(source))?), options, self.cancel)
                .map_err(|error| error.about(format_args!("`{source}`")))?,
            value => converter.stage(Given::Value(value), options, self.cancel)?,
        };
        let shown = shown.unwrap_or_else(|| {
            self.shown_as = Some(if tree.is_folder() { Type::Dir } else { Type::File });
            if tree.is_folder() { Value::Dir(path) } else { Value::File(path) }
        });
        Ok((tree, shown))
    }
}

/// A scalar as Go writes it.
fn file_text(value: &Value) -> String {
    match value {
        Value::Bool(flag) => flag.to_string(),
        Value::Int(number) => number.to_string(),
        Value::Float(f64::INFINITY) => "+Inf".to_owned(),
        Value::Float(f64::NEG_INFINITY) => "-Inf".to_owned(),
        Value::Float(number) => number.to_string(),
        Value::Str(text) => text.clone(),
        Value::DateTime(time) => time.to_go_string(),
        Value::TimeDelta(span) => span.to_go_string(),
        other => unreachable!("{other:?} was checked against a scalar type"),
    }
}

/// The name that the caller gave, not that of a link's target. Inline contents take the input's.
fn file_name(value: &Value, input: &str) -> String {
    match value {
        Value::File(path) => Path::new(path).file_name().and_then(OsStr::to_str),
        _ => None,
    }
    .unwrap_or(input)
    .to_owned()
}

/// A name that is taken gets its index before it.
fn distinct_names(items: &[Value], input: &str) -> Vec<String> {
    let mut names = indexmap::IndexSet::new();
    for (index, item) in items.iter().enumerate() {
        let mut name = file_name(item, input);
        while names.contains(&name) {
            name = format!("{index}_{name}");
        }
        names.insert(name);
    }
    names.into_iter().collect()
}

fn with_innermost(ty: &Type, leaf: Type) -> Type {
    match ty {
        Type::List(inner) => Type::List(with_innermost(inner, leaf).into()),
        Type::Map(inner) => Type::Map(with_innermost(inner, leaf).into()),
        Type::Optional(inner) => Type::Optional(with_innermost(inner, leaf).into()),
        _ => leaf,
    }
}
