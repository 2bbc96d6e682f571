//! A command's scratch folder, and the lock that shows it is alive.
//!
//! The system releases the lock however the process ends. A lock file that is there but not locked
//! is therefore the mark of a command that could not clean up, and says what it left where.

use std::fs::{File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use chrono::{DateTime, NaiveDateTime, Timelike, Utc};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Store, names_in};
use crate::error::{OnPath, Result};
use crate::files::{private_folder, remove};

const ID_TIME: &str = "%Y%m%d-%H%M%S";
/// How long an engine may take over a request whose sender has died.
const REQUEST_LIFE: Duration = Duration::from_secs(60);

pub(crate) struct Workspace {
    id: String,
    store_label: String,
    folder: PathBuf,
    lock: File,
}

/// What a dead command left.
pub(crate) struct Leftover {
    pub id: String,
    folder: PathBuf,
    notes: String,
}

impl Workspace {
    pub fn open(store: &Store) -> Result<Self> {
        let now = Utc::now();
        // Ids sort by time, to the microsecond.
        let micros = now.nanosecond() / 1000;
        let id = format!("{}-{micros:05x}{:03x}", now.format(ID_TIME), fastrand::u16(..0x1000));
        let work = store.work_folder();
        private_folder(&work)?;
        let folder = work.join(&id);

        // It gets its name only once it is locked, so that no one takes it for a dead command's.
        let path = lock_file(&folder);
        let lock = tempfile::NamedTempFile::new_in(&work).on_path("write", &path)?;
        lock.as_file().lock().on_path("lock", &path)?;
        let lock = lock.persist(&path).on_path("write", &path)?;
        private_folder(&folder)?;
        Ok(Self { id, store_label: store.label()?, folder, lock })
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn store_label(&self) -> &str {
        &self.store_label
    }

    /// Private to the caller.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn lock_file(&self) -> PathBuf {
        lock_file(&self.folder)
    }

    /// Says that an engine is about to be asked to make something.
    pub fn touch(&self) {
        let _ = self.lock.set_modified(SystemTime::now());
    }

    /// Says where this command is about to leave things, in case it is killed.
    pub fn note(&self, topic: &str, place: &impl Serialize) -> Result<()> {
        let line = serde_json::to_string(&(topic, place)).on_path("write", &self.folder)? + "\n";
        (&self.lock).write_all(line.as_bytes()).on_path("write", &lock_file(&self.folder))
    }

    /// Removes the scratch folder. Unless `is_clean`, the notes stay for the next command to act on.
    pub fn close(&self, is_clean: bool) {
        if remove(&self.folder).is_ok() && is_clean {
            let _ = remove(&lock_file(&self.folder));
        }
    }
}

impl Leftover {
    pub fn note<T: DeserializeOwned>(&self, topic: &str) -> Option<T> {
        let notes = self.notes.lines().filter_map(|line| serde_json::from_str::<(String, T)>(line).ok());
        notes.into_iter().find(|(about, _)| about == topic).map(|(_, place)| place)
    }

    pub fn remove_folder(&self) -> Result<()> {
        remove(&self.folder)
    }

    /// Whether an engine may still be making what the command asked for last.
    pub fn is_recent(&self) -> bool {
        !super::gc::is_stale(&lock_file(&self.folder), REQUEST_LIFE)
    }

    pub fn forget(self) -> Result<()> {
        remove(&lock_file(&self.folder))
    }
}

impl Store {
    pub(crate) fn is_live(&self, id: &str) -> bool {
        match File::open(lock_file(&self.work_folder().join(id))) {
            Ok(lock) => {
                matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock | TryLockError::Error(_)))
            }
            Err(error) => error.kind() != std::io::ErrorKind::NotFound,
        }
    }

    pub(crate) fn leftovers(&self) -> Vec<Leftover> {
        let names = names_in(&self.work_folder());
        let dead = names.iter().filter_map(|name| name.strip_suffix(".lock")).filter(|id| !self.is_live(id));
        dead.filter_map(|id| {
            let folder = self.work_folder().join(id);
            Some(Leftover {
                id: id.to_owned(),
                notes: std::fs::read_to_string(lock_file(&folder)).ok()?,
                folder,
            })
        })
        .collect()
    }
}

/// When the run with this id began, to the second.
pub(super) fn start_of(id: &str) -> Option<DateTime<Utc>> {
    Some(NaiveDateTime::parse_and_remainder(id, ID_TIME).ok()?.0.and_utc())
}

fn lock_file(folder: &Path) -> PathBuf {
    folder.with_extension("lock")
}
