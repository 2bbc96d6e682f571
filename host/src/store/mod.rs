//! What stevo keeps under its home folder. `docs/store.md` gives the layout.
//!
//! Many processes share it with no server and no global lock: whatever is visible was made
//! complete elsewhere and renamed into place.

mod cache;
mod gc;
mod logs;
mod record;
mod rows;
mod saved;
mod workspace;

use std::path::{Component, Path, PathBuf};

pub(crate) use cache::{Cache, Hit, Key};
pub use gc::Reclaimed;
pub use record::{AttemptRecord, Kind as RunKind, PluginRecord, Record, RowCounts, Status};
pub use rows::Origin;
pub(crate) use saved::{Exact, Saved};
pub(crate) use workspace::{Leftover, Workspace};

use crate::Config;
use crate::error::{Error, ErrorKind, OnPath, Result};
use crate::files::{Digests, rename_new, write_atomic};

/// The version of every format in the store.
pub(crate) const FORMAT: u32 = 1;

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

    pub(crate) fn home(&self) -> &Path {
        &self.home
    }

    /// The ids of all runs, newest first.
    pub fn run_ids(&self) -> Vec<String> {
        let mut ids = names_in(&self.home.join("runs"));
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
        Ok(record)
    }

    /// The folder of a run's record, logs and results.
    pub fn run_folder(&self, id: &str) -> PathBuf {
        self.home.join("runs").join(id)
    }

    fn record_file(&self, id: &str) -> PathBuf {
        self.run_folder(id).join("record.json")
    }

    pub(crate) fn work_folder(&self) -> PathBuf {
        self.home.join("work")
    }

    /// Lists the runs of one `map` that `--resume` may take rows from.
    pub(crate) fn lineage_file(&self, map: &impl serde::Serialize) -> PathBuf {
        self.home.join("maps").join(Digests::of_json(map))
    }

    /// Whether `path` is in a folder whose contents stevo deletes.
    pub(crate) fn owns(&self, path: &Path) -> bool {
        let path = resolved(path);
        ["runs", "cache", "work", "maps"]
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
            write_atomic(&fresh, Digests::of_bytes(random).as_bytes())?;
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

/// Where `path` leads, past links and `..`, though it need not exist.
fn resolved(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut real, part| {
        match part {
            Component::ParentDir => _ = real.pop(),
            part => real.push(part),
        }
        real.canonicalize().unwrap_or(real)
    })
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
