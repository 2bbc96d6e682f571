//! Reads the saved rows of a `map`.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;

use serde::Deserialize;
use stevo_plugin::value::Map;

use super::{Record, RunKind, Store};
use crate::error::{Error, OnPath, Result};

/// The call that made a result.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Origin {
    /// Its run's id.
    pub run: String,
    /// Its row, if that run is a `map`.
    pub row: Option<u64>,
}

#[derive(Deserialize)]
struct SavedRow {
    row: u64,
    inputs: Map,
    cached_from: Option<String>,
    cached_from_row: Option<u64>,
    receipt: Option<Receipt>,
}

#[derive(Deserialize)]
struct Receipt {
    /// `RUN/ROW`, which is another than the row's own if `--resume` took it over.
    origin: String,
}

impl Store {
    /// The inputs of a run, or of one row of a `map`.
    pub fn inputs_of(&self, record: &Record, row: Option<u64>) -> Result<Map> {
        let id = &record.id;
        match record.check_row(row)? {
            Some(row) => self
                .saved_row(id, row)
                .map(|saved| saved.inputs)
                .ok_or_else(|| Error::request(format!("run {id} has no row {row}"))),
            None if record.kind == RunKind::Map => {
                Err(Error::request(format!("run {id} is a map")).hint("pick a --row"))
            }
            None => Map::deserialize(&record.inputs).on_path("read", &self.record_file(id)),
        }
    }

    /// The call that ran the task for a run or a row: itself, unless it reused a result.
    pub fn origin_of(&self, record: &Record, row: Option<u64>) -> Result<Origin> {
        Ok(match (record.check_row(row)?, &record.cached_from) {
            (None, Some(run)) => Origin { run: run.clone(), row: record.cached_from_row },
            (None, None) => Origin { run: record.id.clone(), row: None },
            (Some(row), _) => {
                let receipt = self.saved_row(&record.id, row).and_then(|saved| saved.receipt);
                let first = receipt.as_ref().and_then(|receipt| {
                    let (run, row) = receipt.origin.split_once('/')?;
                    Some((run, row.parse().ok()?))
                });
                let (run, row) = first.unwrap_or((&record.id, row));
                match self.saved_row(run, row) {
                    Some(SavedRow { cached_from: Some(run), cached_from_row: row, .. }) => {
                        Origin { run, row }
                    }
                    _ => Origin { run: run.to_owned(), row: Some(row) },
                }
            }
        })
    }

    /// Nothing, unless the row has ended.
    fn saved_row(&self, id: &str, row: u64) -> Option<SavedRow> {
        let lines = BufReader::new(File::open(self.rows_file(id)).ok()?).lines().map_while(Result::ok);
        lines.filter_map(|line| serde_json::from_str::<SavedRow>(&line).ok()).find(|saved| saved.row == row)
    }

    /// A `map`'s rows as JSON Lines, in the order in which they ended.
    pub fn rows_file(&self, id: &str) -> PathBuf {
        self.run_folder(id).join("rows.jsonl")
    }
}

impl Record {
    fn check_row(&self, row: Option<u64>) -> Result<Option<u64>> {
        if row.is_some() && self.kind == RunKind::Run {
            return Err(Error::request(format!("run {} has no rows", self.id)));
        }
        Ok(row)
    }
}
