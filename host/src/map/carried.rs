//! What a result line keeps of its row, so that the next `map` reads each cell as this one would have.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::ser::{Error as _, Serialize, SerializeMap, Serializer};
use serde_json::value::RawValue;
use stevo_plugin::value::trim;

use super::sheet::{Cell, EMPTY_STRINGS, FOLDER};
use crate::document::{Kind, Node};
use crate::value::plain;

#[derive(Clone, Debug)]
pub(super) struct Carried {
    /// Those that match no input.
    pub cells: IndexMap<String, Cell>,
    /// Where the row's paths start, if it may hold one that is still relative.
    pub folder: Option<PathBuf>,
}

impl Carried {
    /// Adds `extra` to a result line, and what JSON cannot show of it.
    pub fn add_to<L: SerializeMap>(&self, line: &mut L) -> Result<(), L::Error> {
        line.serialize_entry("extra", &self.cells)?;
        let is_empty_string = |cell: &Cell| match cell {
            Cell::Json(Node { kind: Kind::Text(text), .. }) => trim(text).is_empty(),
            _ => false,
        };
        let empty: Vec<_> =
            self.cells.iter().filter(|(_, cell)| is_empty_string(cell)).map(|(name, _)| name).collect();
        if !empty.is_empty() {
            line.serialize_entry(EMPTY_STRINGS, &empty)?;
        }
        self.folder.iter().try_for_each(|folder| line.serialize_entry(FOLDER, &folder.to_string_lossy()))
    }
}

/// Whether `text` looks like a relative path or a list of them, or names anything from `folder` or from here.
pub(super) fn may_be_relative_path(text: &str, folder: &Path) -> bool {
    let (text, path) = (trim(text), Path::new(trim(text)));
    let has_extension =
        path.extension().is_some_and(|end| end.as_encoded_bytes().iter().any(u8::is_ascii_alphabetic));
    let looks_so = has_extension || text.contains('/') || text.starts_with(['[', '{']);
    path.is_relative() && !text.is_empty() && (looks_so || path.exists() || folder.join(path).exists())
}

impl Serialize for Cell {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Text(text) => text.serialize(serializer),
            Self::Json(node) => AsSpelt(node).serialize(serializer),
        }
    }
}

/// Keeps `3.10`, which a later task may take as text.
struct AsSpelt<'a>(&'a Node);

impl Serialize for AsSpelt<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.0.kind {
            Kind::List(items) => serializer.collect_seq(items.iter().map(AsSpelt)),
            Kind::Table(entries) => {
                serializer.collect_map(entries.iter().map(|entry| (&entry.key, AsSpelt(&entry.node))))
            }
            _ => {
                let value = plain(self.0).map_err(|mismatch| S::Error::custom(mismatch.message))?;
                // Only serde_json knows a raw value, so it is kept for the numbers that need it.
                if let Kind::Bare(text) = &self.0.kind
                    && serde_json::to_string(&value).is_ok_and(|usual| usual != *text)
                    && let Ok(number) = serde_json::from_str::<&RawValue>(text)
                {
                    return number.serialize(serializer);
                }
                value.serialize(serializer)
            }
        }
    }
}
