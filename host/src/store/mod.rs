//! What stevo keeps under its home folder. `docs/store.md` gives the layout.
//!
//! Many processes share it with no server: whatever is visible was made complete elsewhere and renamed
//! into place, or is a line added to a file.

mod deliveries;
pub(crate) mod format1;
mod gc;
mod index;
mod journal;
mod logs;
mod objects;
mod record;
mod result;
mod workspace;
mod writer;

use std::io::Write;
use std::path::{Path, PathBuf};

pub(crate) use deliveries::Delivery;
pub use gc::{Reclaimed, Retention};
pub(crate) use index::LookupId;
pub(crate) use journal::Entry;
pub use journal::Origin;
pub(crate) use objects::Objects;
pub use record::{AttemptRecord, Kind as RunKind, PluginRecord, Record, RowCounts, Status};
pub(crate) use result::{CallResult, StoredResult};
pub(crate) use workspace::{Leftover, Workspace};
pub(crate) use writer::RunWriter;

use crate::Config;
use crate::error::{Error, ErrorKind, OnPath, Result};
use crate::files::{Digests, rename_new, resolved, write_atomic_with};

/// The version of every format in the store.
pub(crate) const FORMAT: u32 = 2;

/// What every format of a record has.
#[derive(serde::Deserialize)]
struct Versioned {
    version: u32,
}

/// Past runs and cached results.
#[derive(Clone, Debug)]
pub struct Store {
    home: PathBuf,
}

impl Store {
    /// The store in `config`'s home folder, which need not exist yet.
    pub fn new(config: &Config) -> Self {
        Self::at(&config.home)
    }

    pub(crate) fn at(home: &Path) -> Self {
        Self { home: std::path::absolute(home).unwrap_or_else(|_| home.to_owned()) }
    }

    /// The ids of all runs, newest first.
    pub fn run_ids(&self) -> Vec<String> {
        let mut ids = names_in(&self.runs_folder());
        ids.sort_unstable_by(|a, b| b.cmp(a));
        ids
    }

    /// The id that `name` means: `last`, a whole id, or the start or end of just one.
    pub fn find(&self, name: &str) -> Result<String> {
        if crate::files::is_file_name(name) && self.run_folder(name).is_dir() {
            return Ok(name.to_owned());
        }
        let mut ids = self.run_ids();
        match name {
            "last" => ids.truncate(1),
            _ => ids.retain(|id| id.starts_with(name) || id.ends_with(name)),
        }
        match ids.len() {
            1 => Ok(ids.remove(0)),
            0 => Err(Error::request(format!("there is no run `{name}`")).hint("`stevo runs` lists them")),
            _ => Err(Error::request(format!("`{name}` could be any of {}", crate::wording::listed(ids)))),
        }
    }

    /// A run's record. One whose process died shows as interrupted.
    pub fn record(&self, id: &str) -> Result<Record> {
        // In this order, a run that ends meanwhile is not taken for one that died.
        let is_live = self.is_live(id);
        let path = self.record_file(id);
        let text = std::fs::read_to_string(&path).on_path("read", &path)?;
        if serde_json::from_str::<Versioned>(&text).on_path("read", &path)?.version > FORMAT {
            return Err(Error::new(
                ErrorKind::System,
                format!("`{}` was written by a later stevo", path.display()),
            ));
        }
        let mut record: Record = serde_json::from_str(&text).on_path("read", &path)?;
        if record.status == Status::Running && !is_live {
            record.status = Status::Interrupted;
        }
        if let Ok(outputs) = std::fs::read_to_string(self.outputs_file(id)) {
            record.outputs = serde_json::value::RawValue::from_string(outputs).on_path("read", &path)?;
        }
        Ok(record)
    }

    /// The folder of a run's record, logs and results.
    pub fn run_folder(&self, id: &str) -> PathBuf {
        self.runs_folder().join(id)
    }

    pub(crate) fn home(&self) -> &Path {
        &self.home
    }

    fn runs_folder(&self) -> PathBuf {
        self.home.join("runs")
    }

    /// Holds the record's `outputs`, if they are large.
    fn outputs_file(&self, id: &str) -> PathBuf {
        self.run_folder(id).join("outputs.json")
    }

    fn record_file(&self, id: &str) -> PathBuf {
        self.run_folder(id).join("record.json")
    }

    pub(crate) fn work_folder(&self) -> PathBuf {
        self.home.join("work")
    }

    /// Whether `path` is in a folder whose contents stevo deletes.
    pub(crate) fn owns(&self, path: &Path) -> bool {
        let path = resolved(path);
        ["runs", "objects", "index", "deliveries", "turns", "work", "cache", "maps"]
            .iter()
            .any(|folder| path.starts_with(resolved(&self.home.join(folder))))
    }

    /// A random value that never leaves this store.
    pub(crate) fn salt(&self) -> Result<String> {
        let path = self.home.join("salt");
        if !path.exists() {
            let fresh = self.home.join(format!(".salt-{:x}", fastrand::u64(..)));
            let mut random = [0; 32];
            getrandom::fill(&mut random).on_path("write", &path)?;
            let salt = Digests::of_bytes(random);
            write_atomic_with(&fresh, |file| {
                file.write_all(salt.as_bytes()).and_then(|()| file.sync_data())
            })?;
            // Another process may have been first, and then its value stands.
            if rename_new(&fresh, &path).is_err() {
                crate::files::remove(&fresh)?;
            }
        }
        std::fs::read_to_string(&path).on_path("read", &path)
    }

    /// Marks this store's containers, and tells them from those of a copy of it.
    pub(crate) fn label(&self) -> Result<String> {
        let home = self.home.canonicalize().on_path("find", &self.home)?;
        Ok(Digests::of_json(&("label", self.salt()?, home.to_string_lossy()))[..24].to_owned())
    }
}

/// The names in a folder that are not hidden; none if it cannot be read.
fn names_in(folder: &Path) -> Vec<String> {
    let names = folder
        .read_dir()
        .into_iter()
        .flatten()
        .filter_map(|entry| entry.ok()?.file_name().into_string().ok());
    names.filter(|name| !name.starts_with('.')).collect()
}
