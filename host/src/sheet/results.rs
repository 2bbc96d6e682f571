//! The lines that one `map` writes, as the sheet of the next.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use serde::de::DeserializeOwned;
use serde::ser::SerializeMap;

use super::{Cell, Rows, SheetRow};
use crate::document::{JsonMembers, Mismatch, json_members};
use crate::error::{Error, Result};
use crate::event::Observer;
use crate::files::is_file_name;
use crate::store::{Status, Store};

/// The run that wrote a line. It names its store, since the next `map` may use another.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct RunReference {
    pub id: String,
    pub store: PathBuf,
}

/// What a result line holds so that the next `map` reads each cell as this one would have.
#[derive(Clone, Debug)]
pub(crate) struct ResultKeys {
    /// The cells that match no input.
    pub extra: IndexMap<String, Cell>,
    /// The inputs that nobody gave a value.
    pub defaults: Vec<String>,
    /// Where the row's relative paths start.
    pub folder: PathBuf,
    pub run: Arc<RunReference>,
}

impl ResultKeys {
    pub fn add_to<L: SerializeMap>(&self, line: &mut L) -> Result<(), L::Error> {
        line.serialize_entry("extra", &self.extra)?;
        let empty_strings: Vec<_> =
            self.extra.iter().filter(|(_, cell)| cell.is_empty_string()).map(|(name, _)| name).collect();
        if !empty_strings.is_empty() {
            line.serialize_entry("empty_strings", &empty_strings)?;
        }
        if !self.defaults.is_empty() {
            line.serialize_entry("defaults", &self.defaults)?;
        }
        line.serialize_entry("folder", &self.folder.to_string_lossy())?;
        line.serialize_entry("run", &self.run.id)?;
        line.serialize_entry("store", &self.run.store.to_string_lossy())
    }
}

fn field<T: DeserializeOwned>(line: &JsonMembers, key: &str) -> Option<T> {
    serde_json::from_str(line.get(key)?).ok()
}

pub(super) fn is_result_line(line: &JsonMembers) -> bool {
    matches!(field(line, "status"), Some(Status::Succeeded | Status::Failed))
        && line.contains_key("row")
        && line.get("inputs").is_some_and(|inputs| inputs.starts_with('{'))
}

pub(super) fn row(line: &JsonMembers, number: u64) -> Result<SheetRow, Mismatch> {
    let names = |key| field::<HashSet<String>>(line, key).unwrap_or_default();
    let (empty_strings, defaults) = (names("empty_strings"), names("defaults"));
    let mut row = SheetRow::new(number, IndexMap::new());
    // Of two with one name the later wins, so an output wins over an input.
    for part in ["extra", "inputs", "outputs"] {
        let Some(object) = line.get(part).filter(|json| json.starts_with('{')) else { continue };
        for (column, json) in json_members(object)? {
            let cell = match part {
                "inputs" if defaults.contains(&*column) => continue,
                "extra" if json.starts_with('"') && !empty_strings.contains(&*column) => {
                    serde_json::from_str(json).map_or_else(|_| Cell::Json(json.into()), Cell::Text)
                }
                _ => Cell::Json(json.into()),
            };
            row.cells.insert(column.into_owned(), cell);
        }
    }
    if field(line, "status") == Some(Status::Failed) {
        row.failure = Some(field(line, "error").unwrap_or_else(|| "no reason was given".to_owned()));
    }
    row.folder = field(line, "folder");
    row.upstream = field(line, "run").zip(field(line, "store")).map(|(id, store)| RunReference { id, store });
    Ok(row)
}

/// Ends `rows` with an error if a `map` that wrote any of them did not reach the end of its own sheet.
///
/// A saved file outlives the record of its run, so there a missing record is only a notice to
/// `saved_file`. Nothing else can show that a stream is whole, so there it is an error.
pub(super) fn require_finished(mut rows: Rows, saved_file: Option<Observer>) -> Rows {
    let mut runs = IndexSet::new();
    Box::new(std::iter::from_fn(move || match rows.next() {
        Some(Ok(mut row)) => {
            runs.extend(row.upstream.take());
            Some(Ok(row))
        }
        Some(error) => Some(error),
        None => runs.drain(..).find_map(|run| run.check_finished(saved_file.as_ref()).err()).map(Err),
    }))
}

impl RunReference {
    fn check_finished(&self, saved_file: Option<&Observer>) -> Result<()> {
        let Self { id, store } = self;
        let record = if is_file_name(id) { Store::at(store).record(id).ok() } else { None };
        let Some(record) = record else {
            let doubt = format!(
                "cannot tell whether the map that wrote these rows finished: `{}` has no run {id}",
                store.display()
            );
            let Some(observer) = saved_file else {
                return Err(Error::request(doubt).hint("if it did, save its rows and give that file by name"));
            };
            observer.notice(doubt);
            return Ok(());
        };
        // A map with failed rows has the status `failed` too, but no error of its own.
        let why = match (record.status, record.error) {
            (Status::Succeeded | Status::Failed, None) => return Ok(()),
            (Status::Running, _) => "it had not ended when its rows did".to_owned(),
            (_, Some(error)) => error.lines().next().unwrap_or_default().to_owned(),
            (_, None) => "it was killed".to_owned(),
        };
        Err(Error::request(format!("rows are missing, since the map that wrote them did not finish: {why}"))
            .hint(format!("run it again with --resume (it was run {id})"))
            .hint("or, to use these rows as they are, pass them through `jq -c 'del(.run)'`"))
    }
}
