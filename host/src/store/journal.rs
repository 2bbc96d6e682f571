//! The journal of a run: one line of JSON for each call, written when it ends.
//!
//! The cache, `--resume`, logs and shells all work from these lines. If a call has two, as when its
//! stored result could not be delivered, the later says how it ended.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use stevo_plugin::value::Map;

use super::{AttemptRecord, LookupId, Record, RunKind, Status, Store, StoredResult, format1};
use crate::error::{Error, ErrorKind, OnPath, Result};
use crate::event::CallId;
use crate::files::Digest;

/// The call that made a result.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Origin {
    /// Its run's id.
    pub run: String,
    /// Its number, unless it is the one call of `stevo run`.
    pub row: Option<u64>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Entry {
    #[serde(alias = "row")]
    pub call: CallId,
    /// The name of its folder of results, if that is not its number.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// That of its run.
    #[serde(default)]
    pub kind: RunKind,
    #[serde(default)]
    pub task: String,
    pub status: Status,
    pub inputs: Map,
    /// The cells of its row that match no input.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub extra: Map,
    #[serde(default)]
    pub image: String,
    #[serde(default)]
    pub argv: Vec<String>,
    /// The content of each input, as the task sees it.
    #[serde(default)]
    pub input_hashes: BTreeMap<String, Digest>,
    pub attempts: Vec<AttemptRecord>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reused_from: Option<Origin>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// None if it failed, or if its result holds a secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result: Option<StoredResult>,
    /// The ids under which the index lists it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lookup: Vec<LookupId>,
    /// The hash of each setting of its task, to explain a later miss. Only a task's first result in a run has them.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub settings: BTreeMap<String, Digest>,
}

impl Entry {
    /// The fields that a secret can be in.
    pub(super) const MASKED: [&str; 3] = ["/inputs", "/extra", "/argv"];

    pub fn new(call: CallId, kind: RunKind, task: &str, inputs: Map) -> Self {
        Self {
            call,
            key: None,
            kind,
            task: task.to_owned(),
            status: Status::Running,
            inputs,
            extra: Map::new(),
            image: String::new(),
            argv: Vec::new(),
            input_hashes: BTreeMap::new(),
            attempts: Vec::new(),
            reused_from: None,
            error: None,
            result: None,
            lookup: Vec::new(),
            settings: BTreeMap::new(),
        }
    }

    /// Whatever result it has is in an earlier line.
    pub fn fail(&mut self, error: &Error) {
        self.status = if error.kind() == ErrorKind::Cancelled { Status::Interrupted } else { Status::Failed };
        (self.error, self.result, self.lookup) = (Some(error.to_string()), None, Vec::new());
    }
}

/// Each line of a file with its offset; none if the file cannot be read.
pub(super) fn lines_of(path: PathBuf) -> impl Iterator<Item = (u64, Vec<u8>)> {
    let lines = File::open(path).into_iter().flat_map(|file| BufReader::new(file).split(b'\n'));
    lines.map_while(Result::ok).scan(0, |next, line| {
        let offset = std::mem::replace(next, *next + line.len() as u64 + 1);
        Some((offset, line))
    })
}

pub(super) fn line_at<T: serde::de::DeserializeOwned>(path: PathBuf, offset: u64) -> Option<T> {
    let (mut file, mut line) = (File::open(path).ok()?, Vec::new());
    file.seek(SeekFrom::Start(offset)).ok()?;
    BufReader::new(file).read_until(b'\n', &mut line).ok()?;
    serde_json::from_slice(&line).ok()
}

impl Store {
    pub(super) fn journal_file(&self, id: &str) -> PathBuf {
        self.run_folder(id).join("calls.jsonl")
    }

    /// A run's calls as JSON Lines, in the order in which they ended.
    pub fn rows_file(&self, id: &str) -> PathBuf {
        Some(format1::rows_file(self, id))
            .filter(|path| path.exists())
            .unwrap_or_else(|| self.journal_file(id))
    }

    /// A run's entries, each with its offset. A line that a kill cut short is left out.
    pub(crate) fn entries(&self, id: &str) -> impl Iterator<Item = (u64, Entry)> + use<> {
        lines_of(self.rows_file(id))
            .filter_map(|(offset, line)| Some((offset, serde_json::from_slice(&line).ok()?)))
    }

    /// The number of the row that `name` means: its key, or else its number.
    pub fn find_row(&self, record: &Record, name: &str) -> Result<u64> {
        let by_key = self.entries(&record.id).find(|(_, entry)| entry.key.as_deref() == Some(name));
        let row = by_key.map(|(_, entry)| entry.call.0).or_else(|| name.parse().ok());
        row.ok_or_else(|| no_row(record, name))
    }

    /// The inputs of a run, or of one row of a `map`.
    pub fn inputs_of(&self, record: &Record, row: Option<u64>) -> Result<Map> {
        match record.check_row(row)? {
            Some(row) => {
                self.entry_of(record, row).map(|entry| entry.inputs).ok_or_else(|| no_row(record, row))
            }
            None if record.kind == RunKind::Run => {
                Map::deserialize(&record.inputs).on_path("read", &self.record_file(&record.id))
            }
            None => Err(Error::request(format!("run {} is a map", record.id)).hint("pick a --row")),
        }
    }

    /// The call that ran the task for a run or a row: itself, unless it reused a result.
    pub fn origin_of(&self, record: &Record, row: Option<u64>) -> Result<Origin> {
        let reused_from = match record.check_row(row)? {
            None => record.cached_from.clone().map(|run| Origin { run, row: record.cached_from_row }),
            Some(row) if record.version == 1 => format1::origin_of(self, &record.id, row),
            Some(row) => self.entry_of(record, row).and_then(|entry| entry.reused_from),
        };
        Ok(reused_from.unwrap_or_else(|| Origin { run: record.id.clone(), row }))
    }

    fn entry_of(&self, record: &Record, row: u64) -> Option<Entry> {
        self.entries(&record.id).map(|(_, entry)| entry).find(|entry| entry.call == CallId(row))
    }
}

fn no_row(record: &Record, row: impl std::fmt::Display) -> Error {
    Error::request(format!("run {} has no row {row}", record.id))
}

impl Record {
    fn check_row(&self, row: Option<u64>) -> Result<Option<u64>> {
        if row.is_some() && self.kind == RunKind::Run {
            return Err(Error::request(format!("run {} has no rows", self.id)));
        }
        Ok(row)
    }
}
