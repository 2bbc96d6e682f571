//! The record that each run keeps.

use std::path::PathBuf;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use serde_json::value::RawValue;

use crate::error::{Error, ErrorKind};
use crate::task::EngineKind;

/// What one `run`, `map` or session did. Secrets are masked in it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Record {
    /// The version of this format.
    pub version: u32,
    /// The run's name in the store.
    pub id: String,
    /// Which command it was.
    pub kind: Kind,
    /// How it ended.
    pub status: Status,
    /// The version of stevo that ran it.
    pub stevo: String,
    /// When it began.
    pub started: DateTime<Utc>,
    /// When it ended, unless it was killed or is still running.
    pub finished: Option<DateTime<Utc>>,
    /// The task with its overrides, as a task file in JSON.
    pub task: Json,
    /// The name that lists show, if that is not the task's own.
    pub short_name: Option<String>,
    /// The file that the task was read from.
    pub task_file: Option<PathBuf>,
    /// Where the task's relative paths start.
    pub task_folder: PathBuf,
    /// Where it ran.
    pub engine: EngineKind,
    /// What the image's name stood for at the time.
    pub image_id: String,
    /// The plugins that it used.
    pub plugins: Vec<PluginRecord>,
    /// Each input's value; null for a `map`.
    pub inputs: Json,
    /// The rendered command; empty for a `map`.
    pub argv: Vec<String>,
    /// Each attempt; empty for a `map`, whose rows have their own.
    pub attempts: Vec<AttemptRecord>,
    /// The run whose cached result this one took.
    pub cached_from: Option<String>,
    /// The row that made that result, if that run is a `map`.
    pub cached_from_row: Option<u64>,
    /// The result, or null. It stays text, since a table can make it far larger than the rest.
    pub outputs: Box<RawValue>,
    /// Why it did not succeed.
    pub error: Option<String>,
    /// How a `map`'s rows ended.
    pub rows: Option<RowCounts>,
}

/// The command that made a record.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Kind {
    /// One call.
    Run,
    /// One call for each row of a sheet.
    #[default]
    Map,
    /// The calls of a [`Session`](crate::Session). The record describes the first task.
    Session,
}

/// How a run or a row ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// It has not.
    Running,
    /// With a result.
    Succeeded,
    /// With an error.
    Failed,
    /// By a signal.
    Interrupted,
}

/// A plugin that a run used.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PluginRecord {
    /// Its name.
    pub name: String,
    /// Its version.
    pub version: String,
    /// Its file, unless it is bundled.
    pub file: Option<PathBuf>,
    /// The BLAKE3 hash of its bytes.
    pub digest: String,
}

/// One try at running the task.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AttemptRecord {
    /// When it began.
    pub started: DateTime<Utc>,
    /// When it ended.
    pub finished: DateTime<Utc>,
    /// The task's exit code, if it ended with one.
    pub exit_code: Option<i64>,
    /// Its memory limit, which `retries.memory_factor` may have raised.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub memory_bytes: Option<u64>,
    /// Why it failed.
    pub error: Option<String>,
}

/// How the rows of a `map` ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RowCounts {
    /// Those with a result.
    pub succeeded: u64,
    /// Those of them that were not run, but taken from the cache or an earlier `map`.
    pub reused: u64,
    /// Those with an error.
    pub failed: u64,
}

impl Record {
    /// The fields that a secret can be in, but for `outputs` and `error`, which are masked before they are set.
    pub(super) const MASKED: [&str; 3] = ["/task", "/inputs", "/argv"];

    pub(crate) fn end(&mut self, error: Option<&Error>) {
        self.finished = Some(Utc::now());
        self.error = error.map(Error::to_string);
        self.status = match error.map(Error::kind) {
            None if self.rows.is_none_or(|rows| rows.failed == 0) => Status::Succeeded,
            Some(ErrorKind::Cancelled) => Status::Interrupted,
            _ => Status::Failed,
        };
    }
}
