//! How an input becomes files.
//!
//! `<in>/<name>` follows the rules of a Flyte cluster, which drop a File's name. So if the command can
//! ask for the input's path, each File is also at `<in>/.<name>/[<index or key>/…]<its own name>`, with
//! its side files. Other inputs go without, so that their names do not count for the cache.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use stevo_plugin::value::{Type, Value};
use stevo_syntax::placeholder::{Meaning, placeholders};

use super::RemoteInput;
use crate::error::{Error, Result};
use crate::event::Cancel;
use crate::files::{Folder, Tree, is_file_name};
use crate::plugin::Given;
use crate::remote::{is_web_url, url_file_name};
use crate::task::{Input, Layout};
use crate::value::{is_uri, leaves};
use crate::wording::quoted;
use crate::{Runner, Task};

/// Adds the input's files to `staged`, and gives its type and value as the task sees them.
pub(super) fn lay_out(
    runner: &Runner,
    name: &str,
    value: &Value,
    staged: &mut Folder,
    remote: &mut Vec<RemoteInput>,
    cancel: &Cancel,
) -> Result<(Type, Value)> {
    let (task, input) = (runner.task(), &runner.task().inputs[name]);
    let keeps_names = !input.beside.is_empty() || can_ask_for_path(runner, name);
    let mut walk = Walk { runner, name, input, staged, remote, cancel, shown_as: None };
    let place = Place { path: name.into(), named_in: keeps_names.then(|| Task::named_entry(name).into()) };
    let is_file = |ty: &Type, value: &Value| *ty == Type::File || matches!(value, Value::File(_));
    let value = match (task.file_input_layout, &input.ty, value) {
        (Layout::NamedDir, ty @ (Type::File | Type::Custom(_)), value) if is_file(ty, value) => {
            let path = place.path.join(file_name(value).as_deref().unwrap_or(name));
            walk.value(value, ty, Place { path, named_in: Some(place.path) })?
        }
        (Layout::NamedDir, Type::List(ty), Value::List(items))
            if !ty.is_optional() && items.iter().all(|item| is_file(ty, item)) =>
        {
            let entries = distinct_names(items, name).into_iter().zip(items).enumerate();
            let entries = entries.map(|(index, (name, item))| (name, index.to_string(), item));
            Value::List(walk.folder(entries, ty, &place)?)
        }
        (_, ty, value) => walk.value(value, ty, place)?,
    };
    let ty = walk.shown_as.map_or_else(|| input.ty.clone(), |leaf| with_innermost(&input.ty, leaf));
    Ok((ty, value))
}

/// Only the placeholders of the `flyte` renderer are known here. Any other may ask for any path.
fn can_ask_for_path(runner: &Runner, name: &str) -> bool {
    let task = runner.task();
    let mut found = runner.container_task().template().flat_map(|argument| placeholders(argument));
    let holds_files = matches!(task.inputs[name].ty.innermost(), Type::File | Type::Custom(_));
    holds_files && (task.renderer != "flyte" || found.any(|found| found.meaning == Meaning::Input(name)))
}

/// The inputs for the renderer. The `flyte` renderer cannot test for null, so for a File or Dir that
/// was not given it gets the path at which there is nothing.
pub(super) fn for_renderer<'a>(task: &Task, seen: &'a [(Type, Value)]) -> Cow<'a, [(Type, Value)]> {
    let lacks_path =
        |(ty, value): &(Type, Value)| ty.holds_paths() && leaves(value).any(|leaf| *leaf == Value::Null);
    if task.renderer != "flyte" || !seen.iter().any(lacks_path) {
        return Cow::Borrowed(seen);
    }
    let paths = task.inputs.keys().map(|name| format!("{}/{name}", task.input_data_dir));
    seen.iter()
        .zip(paths)
        .map(|((ty, value), path)| (ty.clone(), with_absent_paths(value, ty, &path)))
        .collect()
}

fn with_absent_paths(value: &Value, ty: &Type, path: &str) -> Value {
    let inner = |item, ty, key: &dyn std::fmt::Display| with_absent_paths(item, ty, &format!("{path}/{key}"));
    match (ty.required(), value) {
        (Type::File, Value::Null) => Value::File(path.to_owned()),
        (Type::Dir, Value::Null) => Value::Dir(path.to_owned()),
        (Type::List(ty), Value::List(items)) if ty.holds_paths() => {
            Value::List(items.iter().enumerate().map(|(index, item)| inner(item, ty, &index)).collect())
        }
        (Type::Map(ty), Value::Map(map)) if ty.holds_paths() => {
            Value::Map(map.iter().map(|(key, item)| (key.clone(), inner(item, ty, key))).collect())
        }
        _ => value.clone(),
    }
}

/// Where a value goes, relative to the input folder.
struct Place {
    path: PathBuf,
    /// The folder in which a File has its own name, if it keeps that.
    named_in: Option<PathBuf>,
}

struct Walk<'a> {
    runner: &'a Runner,
    name: &'a str,
    input: &'a Input,
    staged: &'a mut Folder,
    remote: &'a mut Vec<RemoteInput>,
    cancel: &'a Cancel,
    /// File or Dir, once a converter has chosen to show its values by their paths.
    shown_as: Option<Type>,
}

impl Walk<'_> {
    fn value(&mut self, value: &Value, ty: &Type, place: Place) -> Result<Value> {
        let content = match (ty.required(), value) {
            (Type::File | Type::Dir, Value::Null) => return Ok(Value::Null),
            (_, Value::Null) if ty.is_optional() => "null".to_owned().into(),
            (Type::Custom(_), _) => return self.converted(value, ty, &place),
            (_, Value::File(uri)) if is_uri(uri) => return self.file(value, uri, None, &place),
            (_, Value::File(source)) => {
                return self.file(value, source, Some(Tree::scan(Path::new(source))?), &place);
            }
            (_, Value::Dir(uri)) if is_uri(uri) => {
                self.remote
                    .push(RemoteInput { is_folder: true, ..RemoteInput::file(self.name, uri, &place.path) });
                return Ok(Value::Dir(self.put(&place.path, uri.clone().into())));
            }
            (_, Value::Dir(source)) => {
                return Ok(Value::Dir(self.put(&place.path, Tree::scan(Path::new(source))?)));
            }
            (Type::File, Value::Map(_)) if self.input.beside.iter().any(|side| !side.is_optional()) => {
                return Err(Error::request("a File that is given by its `contents` has no side files")
                    .hint("save it and its side files, and give its path"));
            }
            (Type::File, Value::Map(inline)) => {
                return Ok(Value::File(self.put(&place.path, file_text(&inline[0]).into())));
            }
            (Type::List(ty), Value::List(items)) => {
                let entries = items.iter().enumerate();
                let entries = entries.map(|(index, item)| (index.to_string(), index.to_string(), item));
                return self.folder(entries, ty, &place).map(Value::List);
            }
            (Type::Map(ty), Value::Map(map)) => {
                let values =
                    self.folder(map.iter().map(|(key, item)| (key.clone(), key.clone(), item)), ty, &place)?;
                return Ok(Value::Map(map.keys().cloned().zip(values).collect()));
            }
            (Type::Dict, _) => value.to_msgpack().into(),
            _ => file_text(value).into(),
        };
        self.staged.insert_at(&place.path, content);
        Ok(value.clone())
    }

    /// Stages `tree`, and gives its path in the container.
    fn put(&mut self, path: &Path, tree: Tree) -> String {
        self.staged.insert_at(path, tree);
        format!("{}/{}", self.runner.task().input_data_dir, path.display())
    }

    /// Each entry is an item's name in the folder, its index or key, and its value.
    fn folder<'v>(
        &mut self,
        entries: impl IntoIterator<Item = (String, String, &'v Value)>,
        ty: &Type,
        place: &Place,
    ) -> Result<Vec<Value>> {
        self.staged.insert_at(&place.path, Folder::default().into());
        let mut values = Vec::new();
        for (name, key, item) in entries {
            self.cancel.check()?;
            if !is_file_name(&name) && self.runner.stages_inputs() {
                return Err(Error::request(format!("the key {} is no plain file name", quoted(&name)))
                    .hint("each key of a `dict[str,T]` names a file; the type `dict` takes any key"));
            }
            let named_in = place.named_in.as_ref().map(|folder| folder.join(key));
            values.push(self.value(item, ty, Place { path: place.path.join(name), named_in })?);
        }
        Ok(values)
    }

    /// A File that was given as `source`. It has no `tree` if it is remote.
    fn file(&mut self, value: &Value, source: &str, tree: Option<Tree>, place: &Place) -> Result<Value> {
        let own_name = file_name(value).unwrap_or_else(|| self.name.to_owned());
        let path =
            place.named_in.as_ref().map_or_else(|| place.path.clone(), |folder| folder.join(&own_name));
        let second_path = (path != place.path).then(|| place.path.clone());
        self.side_files(source, &own_name, &path)?;
        if tree.is_none() {
            self.remote.push(RemoteInput {
                second_path: second_path.clone(),
                ..RemoteInput::file(self.name, source, &path)
            });
        }
        let mut tree = tree.unwrap_or_else(|| source.to_owned().into());
        if let Some(second_path) = second_path {
            tree = tree.with_two_names();
            self.staged.insert_at(&second_path, tree.clone());
        }
        Ok(Value::File(self.put(&path, tree)))
    }

    /// Stages the side files of `source` beside `path`.
    fn side_files(&mut self, source: &str, own_name: &str, path: &Path) -> Result<()> {
        let query_at = source.find(['?', '#']).filter(|_| is_web_url(source));
        let (source, query) = source.split_at(query_at.unwrap_or(source.len()));
        for side_file in &self.input.beside {
            let (from, to) =
                (side_file.path_for(source) + query, path.with_file_name(side_file.path_for(own_name)));
            if to == path {
                continue;
            } else if is_uri(source) {
                let is_optional = side_file.is_optional();
                self.remote.push(RemoteInput { is_optional, ..RemoteInput::file(self.name, &from, &to) });
            } else if Path::new(&from).symlink_metadata().is_ok() {
                self.staged.insert_at(&to, Tree::scan(Path::new(&from))?);
            } else if !side_file.is_optional() {
                return Err(Error::request(format!("the side file `{from}` is missing"))
                    .hint(format!("the task needs it next to `{own_name}`")));
            }
        }
        Ok(())
    }

    fn converted(&mut self, value: &Value, ty: &Type, place: &Place) -> Result<Value> {
        let (converter, options) = (self.runner.converter(ty), &self.input.options);
        let (tree, shown) = match value {
            Value::File(source) | Value::Dir(source) => converter
                .stage(Given::Path(&Tree::scan(Path::new(source))?), options, self.cancel)
                .map_err(|error| error.about(format_args!("`{source}`")))?,
            value => converter.stage(Given::Value(value), options, self.cancel)?,
        };
        if shown.is_none() {
            self.shown_as = Some(if tree.is_folder() { Type::Dir } else { Type::File });
        }
        match (shown, value, &tree) {
            // Content that the converter made would not be what the name's extension says.
            (None, Value::File(source), Tree::File(_)) => self.file(value, source, Some(tree), place),
            (None, _, Tree::Folder(_)) => Ok(Value::Dir(self.put(&place.path, tree))),
            (shown, ..) => {
                let path = self.put(&place.path, tree);
                Ok(shown.unwrap_or(Value::File(path)))
            }
        }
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

/// The name that the caller gave, not that of a link's target. Inline contents have none.
pub(super) fn file_name(value: &Value) -> Option<String> {
    let (Value::File(path) | Value::Dir(path)) = value else { return None };
    if is_web_url(path) {
        return url_file_name(path);
    }
    Some(Path::new(path).file_name()?.to_str()?.to_owned())
}

/// A name that is taken gets its index before it.
fn distinct_names(items: &[Value], input: &str) -> Vec<String> {
    let mut names = indexmap::IndexSet::new();
    for (index, item) in items.iter().enumerate() {
        let mut name = file_name(item).unwrap_or_else(|| input.to_owned());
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
