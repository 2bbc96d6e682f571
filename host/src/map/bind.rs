//! Matches the cells of a row to the task's inputs.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use stevo_plugin::value::{Map, Type, Value, trim};

use super::carried::{Carried, may_be_relative_path};
use super::sheet::{Cell, SheetRow};
use crate::document::{Kind, Node};
use crate::error::{Error, Result};
use crate::value::{leaves, plain};
use crate::{Inputs, Task};

pub(super) struct Binder<'a> {
    task: &'a Task,
    /// What every row gets. It wins over a column, which is then carried through.
    common: &'a Inputs<'a>,
    /// Where the sheet's paths start.
    folder: PathBuf,
    /// Each input by its name in lower case; none where two inputs differ only in case.
    by_loose_name: HashMap<String, Option<&'a String>>,
}

pub(super) struct Bound<'a> {
    pub inputs: Inputs<'a>,
    /// The cells that match no input.
    pub extra: Map,
    /// The first cell that is wrong.
    pub error: Option<Error>,
}

impl<'a> Binder<'a> {
    pub fn new(task: &'a Task, common: &'a Inputs<'a>, folder: PathBuf) -> Self {
        let mut by_loose_name = HashMap::new();
        for name in task.inputs.keys() {
            by_loose_name.entry(name.to_lowercase()).and_modify(|twin| *twin = None).or_insert(Some(name));
        }
        Self { task, common, folder, by_loose_name }
    }

    fn input_for(&self, column: &str) -> Option<&'a String> {
        let exact = self.task.inputs.get_key_value(trim(column)).map(|(name, _)| name);
        exact
            .or_else(|| *self.by_loose_name.get(&trim(column).to_lowercase())?)
            .filter(|name| !self.common.has(name))
    }

    /// Many tools start their header with `#`, which is then no part of the first name.
    fn input_behind_hash(&self, row: &SheetRow) -> Option<&'a String> {
        let name = self.input_for(row.cells.first()?.0.strip_prefix('#')?)?;
        row.cells.keys().all(|column| self.input_for(column) != Some(name)).then_some(name)
    }

    pub fn bind(&self, row: &SheetRow) -> Bound<'a> {
        let mut bound = Bound { inputs: self.common.clone(), extra: Map::new(), error: None };
        let (mut matched, mut first) = (HashMap::new(), self.input_behind_hash(row));
        for (column, cell) in &row.cells {
            let outcome = match first.take().or_else(|| self.input_for(column)) {
                Some(name) => match matched.insert(name, column) {
                    Some(other) => {
                        Err(Error::request(format!("the column `{other}` gives the input `{name}` too")))
                    }
                    None => self.set(&mut bound.inputs, name, cell, self.folder_of(row)),
                },
                None => carried(cell).map(|value| drop(bound.extra.insert(column.clone(), value))),
            };
            if let Err(error) = outcome {
                bound.error.get_or_insert(error.about(format_args!("column `{column}`")));
            }
        }
        bound
    }

    fn folder_of<'b>(&'b self, row: &'b SheetRow) -> &'b Path {
        row.folder.as_ref().unwrap_or(&self.folder)
    }

    /// What the next `map` needs of a row whose `extra` columns matched no input.
    pub fn carry(&self, mut row: SheetRow, inputs: &Map, extra: &Map) -> Carried {
        let folder = self.folder_of(&row);
        let mut values = inputs.values().chain(extra.values()).flat_map(leaves);
        let folder = values
            .any(|value| matches!(value, Value::Str(text) if may_be_relative_path(text, folder)))
            .then(|| std::path::absolute(folder.join(".")).unwrap_or_else(|_| folder.to_owned()));
        row.cells.retain(|column, _| extra.contains_key(column));
        Carried { cells: row.cells, folder }
    }

    fn set(&self, inputs: &mut Inputs, name: &str, cell: &Cell, folder: &Path) -> Result<()> {
        let input = &self.task.inputs[name];
        let is_str = *input.ty.required() == Type::Str;
        let text = match cell {
            Cell::Json(Node { kind: Kind::Null, .. }) if !input.ty.is_optional() => "",
            // A string is read as a table's cell is, whatever type is wanted of it.
            Cell::Json(Node { kind: Kind::Text(text), .. }) if !is_str => text,
            Cell::Json(node) => return inputs.set_node(name, node, folder),
            Cell::Text(text) => text,
        };
        if !trim(text).is_empty() || (is_str && input.is_required() && !text.is_empty()) {
            inputs.set_texts(name, &[if is_str { text } else { trim(text) }], folder)
        } else if input.is_required() {
            Err(Error::request(format!("the cell is empty, and the input `{name}` has no default")))
        } else {
            Ok(())
        }
    }
}

fn carried(cell: &Cell) -> Result<Value> {
    match cell {
        Cell::Text(text) => Ok(Value::Str(text.clone())),
        Cell::Json(node) => {
            plain(node).map_err(|mismatch| Error::request(format!("the value {}", mismatch.message)))
        }
    }
}
