//! The values that a caller gives a task, checked as they are given.

use std::borrow::Cow;
use std::io::Read;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use stevo_plugin::value::{Map, Origin, Type, Value};

use crate::document::{self, Document, Node, Syntax};
use crate::error::{Error, ErrorKind, OnPath, Result};
use crate::plugin::Format;
use crate::task::Input;
use crate::value::{coerce, from_text, is_uri, map_leaves};
use crate::wording::{listed, suggest};
use crate::{Runner, limits};

/// Values for a task's inputs, from [`Runner::inputs`]. A later value replaces an earlier one.
#[derive(Clone)]
pub struct Inputs<'a> {
    runner: &'a Runner,
    /// Paths are absolute, and a File with no path is `{"contents": …}`.
    given: Map,
}

impl<'a> Inputs<'a> {
    pub(crate) fn new(runner: &'a Runner) -> Self {
        Self { runner, given: Map::new() }
    }

    /// Sets an input. A relative path starts at the working folder.
    pub fn set(&mut self, name: &str, value: Value) -> Result<&mut Self> {
        self.set_node(name, &value.into(), Path::new("."))?;
        Ok(self)
    }

    /// Sets inputs from `name=value` texts, as on the command line. A list is JSON, or its name
    /// repeated.
    pub fn set_arguments<S: AsRef<str>>(&mut self, arguments: &[S]) -> Result<&mut Self> {
        let mut texts: IndexMap<&str, Vec<&str>> = IndexMap::new();
        for argument in arguments.iter().map(S::as_ref) {
            let (name, text) = argument.split_once('=').ok_or_else(|| {
                Error::request(format!("`{argument}` names no input")).hint("write inputs as `name=value`")
            })?;
            texts.entry(name).or_default().push(text);
        }
        for (name, texts) in texts {
            self.set_texts(name, &texts, Path::new("."))?;
        }
        Ok(self)
    }

    /// Sets inputs from a file in the format that its extension names. Relative paths start at the
    /// file's folder.
    pub fn set_from_file(&mut self, path: &Path) -> Result<&mut Self> {
        let file = std::fs::File::open(path).on_given_path("read", path)?;
        let bytes = document::read_limited(file, limits::VALUE_BYTES, path)?;
        let folder = path.parent().unwrap_or(Path::new("."));
        match path.extension().and_then(|extension| extension.to_str()) {
            Some(extension) => {
                let format = self.runner.plugins().format_for_extension(extension)?;
                let values = self.decode(&format, &bytes, path)?;
                self.set_decoded(values, &bytes, path, folder)
            }
            None => self.set_unnamed(&bytes, path, folder),
        }
    }

    /// Sets inputs from JSON, TOML or YAML, whichever the text is.
    pub fn set_from_reader(&mut self, reader: impl Read) -> Result<&mut Self> {
        let name = Path::new("<stdin>");
        self.set_unnamed(&document::read_limited(reader, limits::VALUE_BYTES, name)?, name, Path::new("."))
    }

    /// Only an empty text is a table in both TOML and YAML, and YAML reads JSON as JSON does.
    fn set_unnamed(&mut self, bytes: &[u8], name: &Path, folder: &Path) -> Result<&mut Self> {
        let mut refusals = Vec::new();
        for format in ["json", "toml", "yaml"] {
            match self.decode(&self.runner.plugins().format(format)?, bytes, name) {
                Ok(values) => return self.set_decoded(values, bytes, name, folder),
                Err(error) if error.kind() == ErrorKind::Request => refusals.push(error),
                Err(error) => return Err(error),
            }
        }
        let error = Error::request(format!("`{}` is not a table in JSON, TOML or YAML", name.display()));
        Err(refusals.iter().fold(error, |error, refusal| error.note(refusal.message())))
    }

    fn decode(&self, format: &Format, bytes: &[u8], name: &Path) -> Result<Map> {
        let fields = self.runner.task().inputs.iter().map(|(name, input)| (name, &input.ty));
        format.decode(bytes, fields).map_err(|error| error.about(format_args!("`{}`", name.display())))
    }

    fn set_decoded(&mut self, values: Map, bytes: &[u8], path: &Path, folder: &Path) -> Result<&mut Self> {
        for (name, value) in values {
            self.set_node(&name, &value.into(), folder).map_err(|error| {
                // Plugins give values without places, so the file is read again to find the line.
                let place = Syntax::of(path).zip(document::decode(bytes).ok()).and_then(|(syntax, text)| {
                    Document::parse(text, path.display().to_string(), syntax).ok()?.find(&[&name])
                });
                if place.is_some() {
                    error.at(place)
                } else {
                    error.about(format_args!("`{}`", path.display()))
                }
            })?;
        }
        Ok(self)
    }

    pub(crate) fn set_node(&mut self, name: &str, node: &Node, folder: &Path) -> Result<()> {
        let value = coerce(node, &self.declared(name)?.ty, Origin::Input);
        self.accept(name, value.map_err(|mismatch| mismatch.into_error("input", name))?, folder)
    }

    pub(crate) fn set_texts(&mut self, name: &str, texts: &[&str], folder: &Path) -> Result<()> {
        let ty = &self.declared(name)?.ty;
        let is_whole = |text: &str| {
            text.trim_start().starts_with('[') || (ty.is_optional() && matches!(text, "" | "null"))
        };
        let value = match (ty.required(), texts) {
            (Type::List(_), [text]) if is_whole(text) => from_text(text, ty, Origin::Input),
            (Type::List(inner), _) => {
                let items = texts.iter().enumerate().map(|(index, text)| {
                    from_text(text, inner, Origin::Input).map_err(|mismatch| mismatch.at_index(index))
                });
                items.collect::<Result<_, _>>().map(Value::List)
            }
            (_, [text]) => from_text(text, ty, Origin::Input),
            _ => return Err(Error::request(format!("input `{name}` is given twice, and is not a list"))),
        };
        self.accept(name, value.map_err(|mismatch| mismatch.into_error("input", name))?, folder)
    }

    fn declared(&self, name: &str) -> Result<&'a Input> {
        let inputs = &self.runner.task().inputs;
        inputs.get(name).ok_or_else(|| {
            Error::request(format!("the task has no input `{name}`")).hint(suggest(name, inputs.keys()))
        })
    }

    fn accept(&mut self, name: &str, value: Value, folder: &Path) -> Result<()> {
        let input = self.declared(name)?;
        input.check_choices(&value).map_err(|mismatch| mismatch.into_error("input", name))?;
        let value = self.resolve_paths(name, input, value, &|path| Ok(folder.join(path)))?;
        self.given.insert(name.to_owned(), value);
        Ok(())
    }

    /// Makes each path absolute, and checks that it leads to what the type says.
    fn resolve_paths(
        &self,
        name: &str,
        input: &Input,
        value: Value,
        locate: &dyn Fn(&str) -> Result<PathBuf>,
    ) -> Result<Value> {
        let resolved = map_leaves(value, &input.ty, &mut |value, ty, _| match value {
            Value::Str(url) if self.runner.takes_path(ty) && url.starts_with("file://") => {
                let path = crate::remote::parse_url(&url)?.to_file_path();
                let path =
                    path.map_err(|()| Error::request(format!("`{url}` names no path of this machine")))?;
                existing(&url, &locate(&path.to_string_lossy())?, ty)
            }
            Value::Str(uri) if ty.holds_paths() && is_uri(&uri) => Ok(Value::Str(uri).typed(ty)),
            Value::Str(text) if self.runner.takes_path(ty) => existing(&text, &locate(&text)?, ty),
            value => Ok(value),
        });
        resolved.map_err(|error| error.about(format_args!("input `{name}`")))
    }

    /// These values for `runner`'s task. If they were given to another, they are matched by name and checked again.
    pub(crate) fn for_runner<'b>(&'b self, runner: &'b Runner) -> Result<Cow<'b, Inputs<'b>>> {
        if self.runner.id() == runner.id() {
            return Ok(Cow::Borrowed(self));
        }
        let mut inputs = Inputs::new(runner);
        for (name, value) in &self.given {
            inputs.set(name, value.clone())?;
        }
        Ok(Cow::Owned(inputs))
    }

    pub(crate) fn into_given(self) -> Map {
        self.given
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.given.contains_key(name)
    }

    /// The value of an input that was not given: its default, or null if it is optional.
    pub(crate) fn fallback(&self, name: &str, input: &Input) -> Result<Option<Value>> {
        let task = self.runner.task();
        let Some(default) = input.default.clone() else {
            return Ok(input.ty.is_optional().then_some(Value::Null));
        };
        let resolved = self.resolve_paths(name, input, default, &|path| {
            for side_file in input.beside.iter().map(|side_file| side_file.path_for(path)) {
                if task.folder().join(&side_file).exists() {
                    task.confined(side_file)?;
                }
            }
            task.confined(path)
        });
        resolved.map(Some).map_err(|error| error.at(task.locate(&["inputs", name, "default"])))
    }

    /// A value for every input, in declared order.
    pub(crate) fn complete(&self) -> Result<Map> {
        let mut values = Map::new();
        let mut missing = Vec::new();
        for (name, input) in &self.runner.task().inputs {
            let value = match self.given.get(name) {
                Some(value) => Some(value.clone()),
                None => self.fallback(name, input)?,
            };
            match value {
                Some(value) => drop(values.insert(name.clone(), value)),
                None => missing.push((name, &input.ty)),
            }
        }
        let Some((name, ty)) = missing.first() else { return Ok(values) };
        let noun = if missing.len() == 1 { "input" } else { "inputs" };
        let names = listed(missing.iter().map(|(name, _)| name));
        Err(Error::request(format!("no value for the required {noun} {names}"))
            .hint(format!("give it as `{name}=<{ty}>`")))
    }
}

fn existing(text: &str, path: &Path, ty: &Type) -> Result<Value> {
    if text.is_empty() {
        return Err(Error::request("the path is empty"));
    }
    let path = std::path::absolute(path).on_given_path("find", path)?;
    let metadata = path.metadata().on_given_path("find", &path).map_err(|error| {
        error.maybe_hint(
            text.starts_with(['~', '$'])
                .then(|| "only a shell expands `~` and variables: write the full path".to_owned()),
        )
    })?;
    let refuse = |why: &str| Error::request(format!("`{}` {why}", path.display()));
    let absolute = path.to_str().ok_or_else(|| refuse("is not a UTF-8 path"))?.to_owned();
    match ty {
        Type::File if metadata.is_dir() => Err(refuse("is a folder, and a File is declared")),
        Type::Dir if !metadata.is_dir() => Err(refuse("is not a folder, and a Dir is declared")),
        _ if metadata.is_dir() => Ok(Value::Dir(absolute)),
        _ if metadata.is_file() => Ok(Value::File(absolute)),
        _ => Err(refuse("is a pipe or a device, not a file").hint("save its content to a file first")),
    }
}
