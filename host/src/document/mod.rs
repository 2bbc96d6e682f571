//! TOML, YAML and JSON as one tree that remembers places and spellings.

mod bare;
mod json;
mod json_split;
mod node;
mod toml;
mod yaml;

use std::io::Read;
use std::path::Path;

pub(crate) use bare::bare_value;
pub(crate) use json::parse_strict as parse_json;
pub(crate) use json_split::{JsonMembers, json_items, json_members, json_on_one_line};
pub(crate) use node::{Entry, Fields, Kind, Mismatch, Node, Span};
use stevo_syntax::hints::look_alike;

use crate::error::{Error, Location, OnPath, Result};
use crate::{limits, wording};

/// A notation for task files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    /// TOML.
    Toml,
    /// YAML.
    Yaml,
    /// JSON, where comments and trailing commas are allowed.
    Json,
}

impl Syntax {
    pub(crate) fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_lowercase().as_str() {
            "toml" => Some(Self::Toml),
            "yaml" | "yml" => Some(Self::Yaml),
            "json" => Some(Self::Json),
            _ => None,
        }
    }
}

/// A parsed file.
#[derive(Debug)]
pub(crate) struct Document {
    name: String,
    text: String,
    pub root: Node,
}

impl Document {
    pub fn load(path: &Path, syntax: Syntax) -> Result<Self> {
        let file = std::fs::File::open(path).on_given_path("read", path)?;
        let bytes = read_limited(file, limits::TASK_FILE_BYTES, path)?;
        let name = path.display().to_string();
        Self::parse(decode(&bytes).map_err(|error| error.about(format_args!("`{name}`")))?, name, syntax)
    }

    pub fn parse(text: String, name: String, syntax: Syntax) -> Result<Self> {
        // TOML would keep the carriage returns in a script of several lines, where they join words.
        let text = text.replace("\r\n", "\n");
        let root = match syntax {
            Syntax::Toml => toml::parse(&text),
            Syntax::Yaml => yaml::parse(&text),
            Syntax::Json => json::parse(&text),
        };
        let document = Self { name, text, root: Node::unplaced(Kind::Null) };
        match root {
            Ok(root) => Ok(Self { root, ..document }),
            Err(mismatch) => Err(document.error(mismatch)),
        }
    }

    pub fn error(&self, mismatch: Mismatch) -> Error {
        let location = self.locate(&mismatch.span);
        let look_alike = location.as_ref().and_then(|_| look_alike(&self.text, mismatch.span.start));
        Error::from(mismatch).at(location).maybe_hint(look_alike)
    }

    /// The place of the value under `path`, or of the nearest table or list that is there.
    pub fn find(&self, path: &[&str]) -> Option<Location> {
        let steps = path.iter().scan(&self.root, |node, step| {
            *node = node.child(step)?;
            Some(*node)
        });
        self.locate(&steps.last()?.span)
    }

    fn locate(&self, span: &Span) -> Option<Location> {
        let before = self.text.get(..span.start)?;
        let start = before.rfind('\n').map_or(0, |newline| newline + 1);
        let text = self.text[start..].lines().next().unwrap_or_default();
        let within = |offset: usize| text.floor_char_boundary(offset.saturating_sub(start));
        Some(Location {
            file: self.name.clone(),
            line: before.matches('\n').count() + 1,
            text: text.to_owned(),
            span: within(span.start)..within(span.end.max(span.start)),
        })
    }
}

/// All of `reader`, unless it is longer than `limit`.
pub(crate) fn read_limited(reader: impl Read, limit: u64, name: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(limit + 1).read_to_end(&mut bytes).on_given_path("read", name)?;
    if bytes.len() as u64 > limit {
        let limit = wording::size(limit);
        return Err(Error::request(format!("`{}` is larger than the limit of {limit}", name.display())));
    }
    Ok(bytes)
}

pub(crate) fn decode(bytes: &[u8]) -> Result<String> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => Ok(text.into_owned()),
        (text, _, true) => {
            let line = text.split('\u{fffd}').next().unwrap_or_default().matches('\n').count() + 1;
            Err(Error::request(format!("line {line} is not UTF-8")).hint("save the file as UTF-8"))
        }
    }
}

#[cfg(test)]
mod tests;
