//! Matches the cells of a row to the task's inputs.

use std::collections::HashMap;
use std::path::PathBuf;

use stevo_plugin::value::{Map, Type, Value, trim};

use super::sheet::{Cell, SheetRow};
use crate::document::{Kind, Node};
use crate::error::{Error, Result};
use crate::value::plain;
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

    pub fn bind(&self, row: &SheetRow) -> Bound<'a> {
        let mut bound = Bound { inputs: self.common.clone(), extra: Map::new(), error: None };
        let mut matched = HashMap::new();
        for (column, cell) in &row.cells {
            let outcome = match self.input_for(column) {
                Some(name) => match matched.insert(name, column) {
                    Some(other) => {
                        Err(Error::request(format!("the column `{other}` gives the input `{name}` too")))
                    }
                    None => self.set(&mut bound.inputs, name, cell),
                },
                None => carried(cell).map(|value| drop(bound.extra.insert(column.clone(), value))),
            };
            if let Err(error) = outcome {
                bound.error.get_or_insert(error.about(format_args!("column `{column}`")));
            }
        }
        bound
    }

    fn set(&self, inputs: &mut Inputs, name: &str, cell: &Cell) -> Result<()> {
        let input = &self.task.inputs[name];
        let is_str = *input.ty.required() == Type::Str;
        let text = match cell {
            Cell::Json(Node { kind: Kind::Null, .. }) if !input.ty.is_optional() => "",
            // Carried columns reach the next `map` as strings, whatever type it wants of them.
            Cell::Json(Node { kind: Kind::Text(text), .. }) if !is_str => text,
            Cell::Json(node) => return inputs.set_node(name, node, &self.folder),
            Cell::Text(text) => text,
        };
        if !trim(text).is_empty() || (is_str && input.is_required() && !text.is_empty()) {
            inputs.set_texts(name, &[if is_str { text } else { trim(text) }], &self.folder)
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
