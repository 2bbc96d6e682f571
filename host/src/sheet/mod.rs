//! Reads the rows of a sheet: a table, a workbook, JSON, YAML, or the results of an earlier `map`.

mod cell;
mod json;
mod results;
mod snapshot;
mod source;
mod table;
mod workbook;
mod workbook_size;
mod yaml;

use std::io::Read;
use std::path::PathBuf;

pub(crate) use cell::Cell;
use indexmap::IndexMap;
pub(crate) use results::{ResultKeys, RunReference};
pub(crate) use source::{ReadOptions, Source};

use crate::Map;
use crate::error::{Error, Result};

/// Where the rows of a `map` come from.
pub enum Sheet {
    /// A file, which is checked whole before any row starts. Its paths are relative to it.
    File(PathBuf),
    /// A stream, whose rows start as they arrive. Its paths are relative to the working folder.
    Stream(Box<dyn Read + Send>),
    /// Rows of values by column, which start as they are made. Their paths are relative to the working folder.
    Rows(Box<dyn Iterator<Item = Map> + Send>),
}

pub(crate) struct SheetRow {
    /// The line that it starts on.
    pub line: u64,
    pub cells: IndexMap<String, Cell>,
    /// Set if it is a row that failed in an earlier `map`.
    pub failure: Option<String>,
    /// Where its paths start, if an earlier `map` says so.
    pub folder: Option<PathBuf>,
    /// The earlier `map` that wrote it.
    upstream: Option<RunReference>,
}

impl SheetRow {
    fn new(line: u64, cells: IndexMap<String, Cell>) -> Self {
        Self { line, cells, failure: None, folder: None, upstream: None }
    }
}

pub(crate) type Rows = Box<dyn Iterator<Item = Result<SheetRow>> + Send>;

fn unreadable(cause: impl std::fmt::Display) -> Error {
    Error::request(cause.to_string())
}
