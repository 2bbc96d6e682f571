//! Finds a journal entry by what its call was.
//!
//! The index is 256 files of lines `ID RUN OFFSET`, in which a later line wins. It holds nothing that
//! the journals do not, and `gc` makes it again from them.

use std::collections::{BTreeMap, HashMap};
use std::fs::{File, TryLockError};
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::journal::{line_at, lines_of};
use super::{Entry, Store, names_in};
use crate::error::{OnPath, Result};
use crate::event::{Cancel, Observer};
use crate::files::{self, Digests};

const LOCK_POLL: Duration = Duration::from_millis(25);

/// A letter for its purpose, and 128 bits of a hash.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct LookupId(String);

/// A run's id, and the offset of a line in its journal.
pub(super) type Position = (String, u64);

impl LookupId {
    /// Of a result that any equal call may take.
    pub fn cache(key: &impl Serialize) -> Self {
        Self::new('c', key)
    }

    /// Of a result that one call of a resumed run may take.
    pub fn resume(key: &impl Serialize) -> Self {
        Self::new('r', key)
    }

    /// Of the first result in a task's latest run.
    pub fn task(name: &str) -> Self {
        Self::new('t', &name)
    }

    fn new(purpose: char, key: &impl Serialize) -> Self {
        Self(format!("{purpose}{}", &Digests::of_json(key)[..32]))
    }

    pub fn is_of_task(&self) -> bool {
        self.0.starts_with('t')
    }

    pub(super) fn is_of_cache(&self) -> bool {
        self.0.starts_with('c')
    }

    fn shard(&self) -> &str {
        self.0.get(1..3).unwrap_or_default()
    }

    fn line(&self, run: &str, offset: u64) -> String {
        format!("{} {run} {offset}\n", self.0)
    }
}

impl Store {
    fn index_folder(&self) -> PathBuf {
        self.home.join("index")
    }

    pub(super) fn index(&self, id: &LookupId, run: &str, offset: u64) -> Result<()> {
        files::append(&self.index_folder().join(id.shard()), id.line(run, offset).as_bytes())
    }

    /// The latest entry under `id`, with its run's id.
    pub(crate) fn look_up(&self, id: &LookupId) -> Option<(String, Entry)> {
        let shard = std::fs::read(self.index_folder().join(id.shard())).ok()?;
        let line =
            shard[memchr::memmem::rfind(&shard, id.0.as_bytes())?..].split(|byte| *byte == b'\n').next()?;
        let [_, run, offset] = str::from_utf8(line).ok()?.split(' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        let entry: Entry = line_at(self.journal_file(run), offset.parse().ok()?)?;
        entry.lookup.contains(id).then(|| (run.to_owned(), entry))
    }

    pub(super) fn indexed_ids(&self) -> impl Iterator<Item = LookupId> {
        let lines = names_in(&self.index_folder())
            .into_iter()
            .flat_map(|name| lines_of(self.index_folder().join(name)));
        lines.filter_map(|(_, line)| {
            Some(LookupId(String::from_utf8(line).ok()?.split_once(' ')?.0.to_owned()))
        })
    }

    pub(super) fn rewrite_index(&self, positions: &HashMap<LookupId, Position>) -> Result<()> {
        let mut shards =
            BTreeMap::from_iter(names_in(&self.index_folder()).into_iter().map(|name| (name, String::new())));
        for (id, (run, offset)) in positions {
            *shards.entry(id.shard().to_owned()).or_default() += &id.line(run, *offset);
        }
        shards.iter().try_for_each(|(name, lines)| match lines.is_empty() {
            true => files::remove(&self.index_folder().join(name)),
            false => files::write_atomic(&self.index_folder().join(name), lines.as_bytes()),
        })
    }

    /// Waits until no other call with this id is running. The turn lasts while the file is open.
    pub(crate) fn take_turn(&self, id: &LookupId, observer: &Observer, cancel: &Cancel) -> Result<File> {
        files::private_folder(&self.turns_folder())?;
        let waiting = || observer.notice("waiting for an equal call that is already running");
        lock_file(self.turns_folder().join(&id.0), File::try_lock, waiting, cancel)
    }

    pub(super) fn turns_folder(&self) -> PathBuf {
        self.home.join("turns")
    }

    /// Keeps `gc` from deleting any result while the file is open.
    pub(crate) fn hold_results(&self, cancel: &Cancel) -> Result<File> {
        lock_file(self.gc_lock_file(), File::try_lock_shared, || tracing::debug!("waiting for gc"), cancel)
    }

    pub(super) fn gc_lock_file(&self) -> PathBuf {
        self.home.join("gc.lock")
    }
}

/// It polls, since a wait for a lock cannot be cancelled.
fn lock_file(
    path: PathBuf,
    try_lock: fn(&File) -> Result<(), TryLockError>,
    say_waiting: impl FnOnce(),
    cancel: &Cancel,
) -> Result<File> {
    let file = File::options().read(true).append(true).create(true).open(&path).on_path("create", &path)?;
    let mut say_waiting = Some(say_waiting);
    loop {
        match (try_lock(&file), say_waiting.take()) {
            (Ok(()), _) => return Ok(file),
            (Err(TryLockError::WouldBlock), Some(say)) => say(),
            (Err(TryLockError::WouldBlock), None) => cancel.sleep(LOCK_POLL)?,
            (Err(error), _) => return Err(error).on_path("lock", &path),
        }
    }
}
