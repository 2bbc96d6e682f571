//! Names each row by the cells of its key columns.

use std::collections::HashMap;

use stevo_plugin::value::Value;
use stevo_table::loose_name;

use crate::error::{Error, Result};
use crate::files::is_file_name;
use crate::sheet::SheetRow;
use crate::wording::{quoted, suggest};

pub(super) struct Keys<'a> {
    columns: &'a [String],
    /// The row of each key so far. They are in lower case, since some file systems ignore case.
    rows: HashMap<String, u64>,
}

impl<'a> Keys<'a> {
    pub fn new(columns: &'a [String]) -> Self {
        Self { columns, rows: HashMap::new() }
    }

    /// The row's key cells with `/` between them, if there are key columns.
    pub fn of(&mut self, row: &SheetRow, number: u64) -> Result<Option<String>> {
        if self.columns.is_empty() {
            return Ok(None);
        }
        let names = self.columns.iter().map(|column| folder_name(row, column));
        let key = names.collect::<Result<Vec<_>>>()?.join("/");
        match *self.rows.entry(key.to_lowercase()).or_insert(number) {
            first if first == number => Ok(Some(key)),
            first => Err(Error::request(format!("row {first} has the key {} too", quoted(&key)))
                .hint("add a column to --key that tells the rows apart")),
        }
    }
}

fn folder_name(row: &SheetRow, column: &str) -> Result<String> {
    let loosely = || Some(row.cells.iter().find(|(name, _)| loose_name(name) == loose_name(column))?.1);
    let cell = row.cells.get(column).or_else(loosely).ok_or_else(|| {
        Error::request(format!("there is no column `{column}` for --key"))
            .hint(suggest(column, row.cells.keys()))
    })?;
    let name = match cell.to_value()? {
        Value::Str(text) => text,
        Value::Null | Value::List(_) | Value::Map(_) => String::new(),
        // A number keeps its spelling.
        _ => serde_json::to_string(cell).unwrap_or_default().trim_matches('"').to_owned(),
    };
    let is_plain = is_file_name(&name) && !name.starts_with('.') && !name.contains(char::is_control);
    if !is_plain {
        return Err(Error::request(format!(
            "the key {} in column `{column}` is no plain file name",
            quoted(&name)
        ))
        .hint("a key names a folder, so it is not empty, has no `/` and does not start with `.`"));
    }
    Ok(name)
}
