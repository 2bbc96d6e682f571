//! Matches the cells of a row to the task's inputs.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use stevo_plugin::value::{Map, Value, trim};
use stevo_table::loose_name;

use crate::error::{Error, Result};
use crate::event::Observer;
use crate::runtime::lock;
use crate::sheet::{Cell, ResultKeys, RunReference, SheetRow};
use crate::wording::closest;
use crate::{Inputs, Task};

/// If a row's carried lists and objects have more JSON than this, they stay text in [`Bound::extra`].
const MAX_EXPANDED_JSON_BYTES: usize = 64 << 10;

pub(super) struct Binder<'a> {
    task: &'a Task,
    /// What every row gets. It wins over a column, which is then carried through.
    common: &'a Inputs<'a>,
    /// Where the sheet's paths start.
    folder: PathBuf,
    by_loose_name: HashMap<String, Vec<&'a String>>,
    observer: Observer,
    /// Each unused column so far, with the input that it nearly names until that has been pointed out.
    near_misses: Mutex<HashMap<String, Option<String>>>,
}

pub(super) struct Bound<'a> {
    pub inputs: Inputs<'a>,
    /// The cells that match no input.
    pub extra: Map,
    /// The first cell that is wrong.
    pub error: Option<Error>,
}

/// How well a column's name matches an input's. Of two columns for one input, the better wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Likeness {
    Loose,
    SameButForCase,
}

impl<'a> Binder<'a> {
    pub fn new(task: &'a Task, common: &'a Inputs<'a>, folder: &Path, observer: Observer) -> Self {
        let mut by_loose_name: HashMap<_, Vec<_>> = HashMap::new();
        for name in task.inputs.keys() {
            by_loose_name.entry(loose_name(name)).or_default().push(name);
        }
        let folder = std::path::absolute(folder.join(".")).unwrap_or_else(|_| folder.to_owned());
        Self { task, common, folder, by_loose_name, observer, near_misses: Mutex::default() }
    }

    /// A column that could be either of two inputs matches neither.
    fn input_for(&self, column: &str) -> Option<(&'a String, Likeness)> {
        let (column, candidates) = (trim(column), self.by_loose_name.get(&loose_name(column))?);
        let only = |is_match: &dyn Fn(&str) -> bool| {
            let mut matches = candidates.iter().copied().filter(|name| is_match(name));
            matches.next().filter(|_| matches.next().is_none())
        };
        let found =
            match only(&|name| name == column).or_else(|| only(&|name| name.eq_ignore_ascii_case(column))) {
                Some(name) => (name, Likeness::SameButForCase),
                None => (only(&|_| true)?, Likeness::Loose),
            };
        Some(found).filter(|(name, _)| !self.common.has(name))
    }

    pub fn bind(&self, row: &SheetRow) -> Bound<'a> {
        let matches: Vec<_> = row.cells.keys().map(|column| self.input_for(column)).collect();
        let mut best = HashMap::new();
        for &(name, likeness) in matches.iter().flatten() {
            let best = best.entry(name).or_insert(likeness);
            *best = likeness.max(*best);
        }
        let json_bytes: usize = row.cells.values().filter_map(Cell::nested_json).map(str::len).sum();
        let carried = |cell: &Cell| -> Result<Value> {
            match cell.nested_json() {
                Some(json) if json_bytes > MAX_EXPANDED_JSON_BYTES => Ok(Value::Str(json.to_owned())),
                _ => cell.to_value(),
            }
        };

        let mut bound = Bound { inputs: self.common.clone(), extra: Map::new(), error: None };
        let mut used_columns = HashMap::new();
        for ((column, cell), found) in row.cells.iter().zip(matches) {
            let outcome = match found.filter(|(name, likeness)| best[name] == *likeness) {
                Some((name, _)) => match used_columns.insert(name, column) {
                    Some(other) => {
                        Err(Error::request(format!("the column `{other}` gives the input `{name}` too")))
                    }
                    None => cell.give_to(&mut bound.inputs, self.task, name, self.folder_of(row)),
                },
                None => carried(cell).map(|value| drop(bound.extra.insert(column.clone(), value))),
            };
            if let Err(error) = outcome {
                bound.error.get_or_insert(error.about(format_args!("column `{column}`")));
            }
        }
        self.point_out_near_misses(&bound.extra, |name| best.contains_key(name) || self.common.has(name));
        bound
    }

    /// A slip in a header would otherwise pass as a default. A required input fails with its own hint.
    fn point_out_near_misses(&self, extra: &Map, is_given: impl Fn(&String) -> bool) {
        let optional =
            || self.task.inputs.iter().filter(|(_, input)| !input.is_required()).map(|(name, _)| name);
        if optional().all(&is_given) {
            return;
        }
        let mut near_misses = lock(&self.near_misses);
        for column in extra.keys() {
            let near =
                near_misses.entry(column.clone()).or_insert_with(|| closest(column, optional()).cloned());
            if let Some(name) = near.take_if(|name| !is_given(name)) {
                self.observer.notice(format!(
                    "the input `{name}` takes its default; if the column `{column}` is meant for it, rename the column"
                ));
            }
        }
    }

    fn folder_of<'b>(&'b self, row: &'b SheetRow) -> &'b Path {
        row.folder.as_ref().unwrap_or(&self.folder)
    }

    /// What the next `map` needs to know of a row, whose `extra` columns matched no input.
    pub fn result_keys(
        &self,
        mut row: SheetRow,
        inputs: &Inputs,
        extra: &Map,
        run: Arc<RunReference>,
    ) -> ResultKeys {
        let folder = self.folder_of(&row).to_owned();
        let defaults =
            self.task.inputs.iter().filter(|(name, input)| !input.is_required() && !inputs.has(name));
        row.cells.retain(|column, _| extra.contains_key(column));
        ResultKeys {
            extra: row.cells,
            defaults: defaults.map(|(name, _)| name.clone()).collect(),
            folder,
            run,
        }
    }
}
