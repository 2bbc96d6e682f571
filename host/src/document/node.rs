//! The tree itself, and reading it with errors that point at their place.

use std::collections::HashSet;
use std::ops::Range;

use stevo_plugin::value::{MAX_DEPTH, Value};

use crate::error::Error;
use crate::wording::{quoted, suggest};

/// Bytes of the text that a node came from.
pub(crate) type Span = Range<usize>;

const NOWHERE: Span = usize::MAX..usize::MAX;

#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub kind: Kind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub(crate) enum Kind {
    Null,
    Text(String),
    /// A number, bool or date, as it was spelt.
    Bare(String),
    /// A scalar that was read elsewhere, so that its spelling is lost.
    Decoded(Value),
    List(Vec<Node>),
    Table(Vec<Entry>),
}

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub key: String,
    pub key_span: Span,
    pub node: Node,
}

/// A node that is not what its reader needs.
#[derive(Debug)]
pub(crate) struct Mismatch {
    pub span: Span,
    /// The way down to the node, such as `.resources.cpu` or `[2]`.
    pub path: String,
    pub message: String,
    pub hint: Option<String>,
}

impl Mismatch {
    pub fn new(span: &Span, message: impl Into<String>) -> Self {
        Self { span: span.clone(), path: String::new(), message: message.into(), hint: None }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub fn under(self, key: &str) -> Self {
        Self { path: format!(".{key}{}", self.path), ..self }
    }

    pub fn at_index(self, index: usize) -> Self {
        Self { path: format!("[{index}]{}", self.path), ..self }
    }

    pub fn too_deep(span: &Span) -> Self {
        Self::new(span, format!("nests deeper than the limit of {MAX_DEPTH}"))
    }

    /// An error that begins ``{noun} `{name}` ``.
    pub fn into_error(self, noun: &str, name: &str) -> Error {
        Error::request(format!("{noun} `{name}{}` {}", self.path, self.message)).maybe_hint(self.hint)
    }
}

impl From<Mismatch> for Error {
    fn from(Mismatch { path, message, hint, .. }: Mismatch) -> Self {
        let subject = match path.trim_start_matches('.') {
            "" => "the file".to_owned(),
            path => format!("`{path}`"),
        };
        Self::request(format!("{subject} {message}")).maybe_hint(hint)
    }
}

impl Node {
    pub fn unplaced(kind: Kind) -> Self {
        Self { kind, span: NOWHERE }
    }

    /// A table, unless a key is repeated.
    pub fn from_entries(entries: Vec<Entry>, span: Span) -> Result<Self, Mismatch> {
        let mut seen = HashSet::new();
        match entries.iter().find(|entry| !seen.insert(&entry.key)) {
            Some(entry) => Err(Mismatch::new(&entry.key_span, format!("repeats the key `{}`", entry.key))),
            None => Ok(Self { kind: Kind::Table(entries), span }),
        }
    }

    pub fn mismatch(&self, message: impl Into<String>) -> Mismatch {
        Mismatch::new(&self.span, message)
    }

    /// `is not {expected}: found …`.
    pub fn is_not(&self, expected: &str) -> Mismatch {
        let found = match &self.kind {
            Kind::Null => "null".to_owned(),
            Kind::Text(text) => quoted(text),
            Kind::Bare(spelling) => quoted(spelling).trim_matches('"').to_owned(),
            Kind::Decoded(value) => serde_json::to_string(value).unwrap_or_default(),
            Kind::List(_) => "a list".to_owned(),
            Kind::Table(_) => "a table".to_owned(),
        };
        self.mismatch(format!("is not {expected}: found {found}"))
    }

    /// A table's value by key, or a list's by index.
    pub fn child(&self, step: &str) -> Option<&Self> {
        match &self.kind {
            Kind::Table(entries) => entries.iter().find(|entry| entry.key == step).map(|entry| &entry.node),
            Kind::List(items) => items.get(step.parse::<usize>().ok()?),
            _ => None,
        }
    }

    pub fn is_table(&self) -> bool {
        matches!(self.kind, Kind::Table(_))
    }

    pub fn as_str(&self) -> Option<&str> {
        match &self.kind {
            Kind::Text(text) | Kind::Bare(text) => Some(text),
            _ => None,
        }
    }

    /// Text, or a number or bool as it was spelt.
    pub fn text(&self) -> Result<String, Mismatch> {
        match self.as_str() {
            Some(text) if text.contains('\0') => Err(self.mismatch("holds a NUL character")),
            Some(text) => Ok(text.to_owned()),
            None if matches!(self.kind, Kind::List(_)) => Err(self.is_not("text")),
            None => Err(self.is_not("text").hint("if it is meant as text, put it in quotes")),
        }
    }

    /// Which of `choices` the text names, in any letter case.
    pub fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T, Mismatch> {
        let text = self.text()?;
        let found = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(&text));
        found.map(|(_, choice)| *choice).ok_or_else(|| {
            let hint = suggest(&text, choices.iter().map(|(name, _)| name));
            self.mismatch(format!("cannot be {}", quoted(&text))).hint(hint)
        })
    }

    /// Reads each item of a list.
    pub fn items<T>(&self, mut read: impl FnMut(&Self) -> Result<T, Mismatch>) -> Result<Vec<T>, Mismatch> {
        let Kind::List(items) = &self.kind else { return Err(self.is_not("a list")) };
        let items = items.iter().enumerate();
        items.map(|(index, item)| read(item).map_err(|mismatch| mismatch.at_index(index))).collect()
    }

    /// Reads each entry of a table whose keys are the author's own.
    pub fn entries<T, C: FromIterator<(String, T)>>(
        &self,
        mut read: impl FnMut(&Entry) -> Result<T, Mismatch>,
    ) -> Result<C, Mismatch> {
        let Kind::Table(entries) = &self.kind else { return Err(self.is_not("a table")) };
        entries
            .iter()
            .map(|entry| Ok((entry.key.clone(), read(entry).map_err(|m| m.under(&entry.key))?)))
            .collect()
    }

    /// A table that may have only the `known` keys.
    pub fn fields(&self, known: &[&str]) -> Result<Fields<'_>, Mismatch> {
        let Kind::Table(entries) = &self.kind else { return Err(self.is_not("a table")) };
        match entries.iter().find(|entry| !known.contains(&entry.key.as_str())) {
            Some(Entry { key, key_span, .. }) => {
                Err(Mismatch::new(key_span, format!("has an unknown key `{key}`")).hint(suggest(key, known)))
            }
            None => Ok(Fields(self)),
        }
    }
}

impl From<Value> for Node {
    fn from(value: Value) -> Self {
        let entry = |(key, value)| Entry { key, key_span: NOWHERE, node: Self::from(value) };
        Self::unplaced(match value {
            Value::Null => Kind::Null,
            Value::Str(text) | Value::File(text) | Value::Dir(text) => Kind::Text(text),
            Value::List(items) => Kind::List(items.into_iter().map(Self::from).collect()),
            Value::Map(map) => Kind::Table(map.into_iter().map(entry).collect()),
            scalar => Kind::Decoded(scalar),
        })
    }
}

/// A table whose keys have been checked. A key set to null counts as absent.
#[derive(Clone, Copy)]
pub(crate) struct Fields<'a>(&'a Node);

impl<'a> Fields<'a> {
    pub fn get(self, key: &str) -> Option<&'a Node> {
        self.0.child(key).filter(|node| !matches!(node.kind, Kind::Null))
    }

    pub fn optional<T>(
        self,
        key: &str,
        read: impl FnOnce(&'a Node) -> Result<T, Mismatch>,
    ) -> Result<Option<T>, Mismatch> {
        self.get(key).map(read).transpose().map_err(|mismatch| mismatch.under(key))
    }

    pub fn or_default<T: Default>(
        self,
        key: &str,
        read: impl FnOnce(&'a Node) -> Result<T, Mismatch>,
    ) -> Result<T, Mismatch> {
        Ok(self.optional(key, read)?.unwrap_or_default())
    }

    pub fn required<T>(
        self,
        key: &str,
        read: impl FnOnce(&'a Node) -> Result<T, Mismatch>,
    ) -> Result<T, Mismatch> {
        self.optional(key, read)?.ok_or_else(|| self.0.mismatch(format!("needs the key `{key}`")))
    }

    /// A mismatch at `key`, for a fault that shows only beside the other keys.
    pub fn refuse(self, key: &str, message: impl Into<String>) -> Mismatch {
        self.get(key).unwrap_or(self.0).mismatch(message).under(key)
    }
}
