//! A task's inputs and outputs.

use std::path::{Component, Path};

use globset::{GlobBuilder, GlobSet};
use serde::Serialize;
use stevo_plugin::value::{Map, Origin, Type, Value};

use super::SideFile;
use super::read::{flag, word};
use super::type_spelling::read_type;
use crate::document::{Entry, Fields, Kind, Mismatch, Node};
use crate::event::Stream;
use crate::limits::GLOB_BYTES;
use crate::value::{coerce, plain};
use crate::wording::suggest;

/// One parameter of a task.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Input {
    /// What it takes.
    #[serde(rename = "type")]
    pub ty: Type,
    /// Its value when none is given. Paths are as written.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default: Option<Value>,
    /// What it is for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub help: Option<String>,
    /// The only values allowed, if there are any. For a list, the items allowed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub choices: Vec<Value>,
    /// Whether the task gets a private copy that it may change and write beside.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub writable: bool,
    /// The files that come with each of its Files.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub beside: Vec<SideFile>,
    /// For the plugin that offers its type.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub options: Map,
}

/// One result of a task.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Output {
    /// What it gives.
    #[serde(rename = "type")]
    pub ty: Type,
    /// What it means.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub help: Option<String>,
    /// Its path in the output folder, if that is not its name. It may hold placeholders.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The stream that it is read from, in place of a file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<Stream>,
    /// A pattern for its one file, or for the files of a list. It may hold placeholders.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub glob: Option<String>,
    /// The files that go with each of its Files.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub beside: Vec<SideFile>,
    /// Whether white space around a `str` is cut.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub trim: bool,
    /// For the plugin that offers its type.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub options: Map,
}

impl Input {
    /// Whether the caller must give a value.
    pub fn is_required(&self) -> bool {
        self.default.is_none() && !self.ty.is_optional()
    }

    pub(super) fn read(entry: &Entry) -> Result<Self, Mismatch> {
        let table = as_table(entry)?;
        let fields =
            table.fields(&["type", "default", "help", "choices", "writable", "beside", "options"])?;
        let ty = fields.required("type", read_type)?;
        let choices = |node: &Node| match ty.innermost() {
            Type::File | Type::Dir | Type::Dict => Err(node.mismatch(format!("cannot be set for a {ty}"))),
            _ if node.child("0").is_none() => Err(node.is_not("a list with something in it")),
            item => node.items(|choice| coerce(choice, item, Origin::Input)),
        };
        let mut input = Self {
            default: None,
            help: fields.optional("help", Node::text)?,
            choices: fields.or_default("choices", choices)?,
            writable: fields.or_default("writable", flag)?,
            beside: read_side_files(fields, &ty)?,
            options: read_options(fields, &ty)?,
            ty,
        };
        if input.writable && !is_file_like(input.ty.innermost()) {
            return Err(fields.refuse("writable", "is only for files and folders"));
        }
        input.default = fields.optional("default", |node| {
            let value = coerce(node, &input.ty, Origin::Input)?;
            input
                .check_choices(&value)
                .map_err(|mismatch| Mismatch { span: node.span.clone(), ..mismatch })?;
            Ok(value)
        })?;
        Ok(input)
    }

    pub(crate) fn check_choices(&self, value: &Value) -> Result<(), Mismatch> {
        let spelt = |value: &Value| match value {
            Value::Str(text) => text.clone(),
            other => serde_json::to_string(other).unwrap_or_default(),
        };
        match value {
            _ if self.choices.is_empty() || self.choices.contains(value) => Ok(()),
            Value::Null => Ok(()),
            Value::List(items) => items.iter().try_for_each(|item| self.check_choices(item)),
            Value::Map(map) => map.values().try_for_each(|item| self.check_choices(item)),
            _ => Err(Node::from(value.clone())
                .is_not(&format!("one of {}", crate::wording::listed(self.choices.iter().map(spelt))))
                .hint(suggest(&spelt(value), self.choices.iter().map(spelt)))),
        }
    }
}

impl Output {
    pub(super) fn read(entry: &Entry) -> Result<Self, Mismatch> {
        let table = as_table(entry)?;
        let fields = table.fields(&["type", "help", "file", "from", "glob", "beside", "trim", "options"])?;
        let ty = fields.required("type", read_type)?;
        let streams = Stream::BOTH.map(|stream| (stream.name(), stream));
        let output = Self {
            help: fields.optional("help", Node::text)?,
            file: fields.optional("file", relative_path)?,
            from: fields.optional("from", |node| node.choice(&streams))?,
            glob: fields.optional("glob", pattern)?,
            beside: read_side_files(fields, &ty)?,
            trim: fields.or_default("trim", flag)?,
            options: read_options(fields, &ty)?,
            ty,
        };
        let sources: Vec<_> =
            ["file", "from", "glob"].into_iter().filter(|key| fields.get(key).is_some()).collect();
        let lists_files = matches!(output.ty.required(), Type::List(item) if is_file_like(item));
        if let [first, second, ..] = sources[..] {
            Err(fields.refuse(second, format!("cannot stand beside `{first}`")))
        } else if output.glob.is_some() && !lists_files && !output.is_one_file() {
            Err(fields.refuse("glob", "is only for files").hint("declare the type `File` or `list[File]`"))
        } else if output.from.is_some() && !output.beside.is_empty() {
            Err(fields.refuse("beside", "is not for a stream").hint("write the output to a file"))
        } else if output.from.is_some() && output.ty.holds_paths() && *output.ty.required() != Type::File {
            Err(fields.refuse("from", format!("cannot give a {}", output.ty)))
        } else if output.trim && is_file_like(output.ty.innermost()) {
            Err(fields.refuse("trim", "is only for text"))
        } else {
            Ok(output)
        }
    }

    /// Whether it is one file or folder, and no list or dict of them.
    pub(crate) fn is_one_file(&self) -> bool {
        is_file_like(self.ty.required())
    }

    /// Its `file` or `glob`, if that must be rendered for each call.
    pub(crate) fn template(&self) -> Option<&str> {
        self.file.as_deref().or(self.glob.as_deref()).filter(|text| has_placeholders(text))
    }

    /// Its path in the output folder as it was written, given its name.
    pub(crate) fn path<'a>(&'a self, name: &'a str) -> &'a str {
        self.file.as_deref().unwrap_or(name)
    }

    /// The name of the result that the output `name` writes at `path`.
    pub(crate) fn result_name<'a>(name: &'a str, path: &'a str) -> &'a str {
        Path::new(path).file_name().and_then(|name| name.to_str()).unwrap_or(name)
    }

    /// It is a set of one, because a lone glob panics if it is too complex to compile.
    pub(crate) fn matcher(pattern: &str) -> Result<GlobSet, String> {
        if pattern.len() > GLOB_BYTES {
            return Err(format!("a pattern is longer than the limit of {GLOB_BYTES} bytes"));
        }
        let glob = GlobBuilder::new(pattern).literal_separator(true).build();
        let glob = glob.map_err(|error| error.to_string())?;
        GlobSet::new([glob]).map_err(|_| "a pattern is too complex".to_owned())
    }
}

pub(super) fn is_file_like(ty: &Type) -> bool {
    matches!(ty, Type::File | Type::Dir | Type::Custom(_))
}

/// Checks the name, and reads `name = "TYPE"` as `name = { type = "TYPE" }`.
fn as_table(Entry { key, key_span, node }: &Entry) -> Result<Node, Mismatch> {
    let is_name_char = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-' | '.');
    if key.is_empty() || key.len() > 255 || key.starts_with(['-', '.']) || !key.chars().all(is_name_char) {
        let hint = "a name holds letters, digits, `_`, `-` and `.`, and starts with none of the last two";
        return Err(Mismatch::new(key_span, "is not a valid name").hint(hint));
    }
    let is_document = key.split_once('.').is_some_and(|(stem, extension)| {
        matches!(stem, "inputs" | "outputs")
            && matches!(extension, "pb" | "json" | "yaml" | "yml" | "toml" | "msgpack")
    });
    if is_document || key == "_ERROR" {
        return Err(Mismatch::new(key_span, "is the name of a file that stevo reads or writes itself"));
    }
    if node.is_table() {
        return Ok(node.clone());
    }
    let entry = Entry { key: "type".to_owned(), key_span: key_span.clone(), node: node.clone() };
    match node.kind {
        Kind::Text(_) => Node::from_entries(vec![entry], node.span.clone()),
        _ => Err(node.is_not("a type").hint(r#"write "int", or { type = "int", default = 3 }"#)),
    }
}

fn read_options(fields: Fields, ty: &Type) -> Result<Map, Mismatch> {
    fields.or_default("options", |node| match ty.innermost() {
        Type::Custom(_) => node.entries(|entry| plain(&entry.node)),
        _ => Err(node.mismatch("is only for a plugin's type")),
    })
}

fn read_side_files(fields: Fields, ty: &Type) -> Result<Vec<SideFile>, Mismatch> {
    fields.or_default("beside", |node| match ty.innermost() {
        Type::File => node.items(SideFile::read),
        _ => Err(node.mismatch("is only for a File")),
    })
}

fn has_placeholders(text: &str) -> bool {
    text.contains("{{") || text.contains("{%")
}

fn relative_path(node: &Node) -> Result<String, Mismatch> {
    let text = word(node)?;
    if Path::new(&text).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
        Ok(text.trim_start_matches("./").to_owned())
    } else {
        Err(node.is_not("a path within the output folder").hint("write it relative to that folder"))
    }
}

fn pattern(node: &Node) -> Result<String, Mismatch> {
    let pattern = relative_path(node)?;
    if !has_placeholders(&pattern) {
        Output::matcher(&pattern).map_err(|why| node.is_not("a pattern").hint(why))?;
    }
    Ok(pattern)
}
