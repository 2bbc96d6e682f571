//! Results kept for calls that come again.

use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::{Exact, FORMAT, Origin, Saved, Store};
use crate::error::{OnPath, Result};
use crate::event::{Cancel, Observer};
use crate::files::{self, Access, Digest, Digests, Folder, Tree, read_json, write_json};
use crate::{Outputs, Task};

const LOCK_POLL: Duration = Duration::from_millis(25);

/// All that can change a result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Key {
    pub digest: Digest,
    /// Each by the words that name it when it changes.
    parts: BTreeMap<String, Digest>,
    /// The sizes and times of the input files. They are no part of the digest, but two keys differ
    /// by them, which shows an edit that was made and undone during a run.
    sighting: Digest,
}

impl Key {
    pub fn new(parts: BTreeMap<String, Digest>, sighting: Digest) -> Self {
        Self { digest: Digests::of_json(&(FORMAT, &parts)), parts, sighting }
    }
}

#[derive(Serialize, Deserialize)]
struct Entry<O> {
    version: u32,
    run: String,
    row: Option<u64>,
    /// Paths are relative to `files`.
    outputs: O,
    #[serde(default, skip_serializing_if = "Exact::is_empty")]
    exact: Exact,
    files: Digest,
}

pub(crate) struct Hit<O = Outputs> {
    pub origin: Origin,
    pub outputs: O,
    pub files: Folder,
}

pub(crate) struct Cache<'a> {
    task: &'a Task,
    folder: PathBuf,
    digests: Digests,
    /// The key of the task's last stored result, to say why a call missed.
    last_key: PathBuf,
}

impl<'a> Cache<'a> {
    pub fn new(store: &Store, digests: Digests, task: &'a Task) -> Self {
        let folder = store.home.join("cache");
        Self { task, last_key: folder.join(".last").join(Digests::of_bytes(&task.name)), folder, digests }
    }

    /// An entry whose files are not what was stored is a miss.
    pub fn find(&self, key: &Key, cancel: &Cancel) -> Result<Option<Hit>> {
        let folder = self.folder.join(&key.digest);
        let Ok(entry) = read_json::<Entry<Saved>>(&folder.join("entry.json")) else {
            tracing::debug!("cache miss: {}", self.explain_miss(key));
            return Ok(None);
        };
        let files = Tree::scan(&folder.join("files")).ok().filter(|files| {
            entry.version == FORMAT
                && self.digests.of_tree(files, cancel).is_ok_and(|digest| digest == entry.files)
        });
        cancel.check()?;
        let outputs = entry.outputs.restore(self.task, &entry.exact);
        let (Some(Tree::Folder(files)), Some(outputs)) = (files, outputs) else {
            tracing::debug!("cache miss: the stored result is damaged");
            return Ok(None);
        };
        // `gc` goes by the time of last use.
        let _ = File::open(&folder).and_then(|folder| folder.set_modified(SystemTime::now()));
        let origin = Origin { run: entry.run, row: entry.row };
        Ok(Some(Hit { origin, outputs, files: Arc::unwrap_or_clone(files) }))
    }

    fn explain_miss(&self, key: &Key) -> String {
        let Ok(last) = read_json::<BTreeMap<String, Digest>>(&self.last_key) else {
            return "no result of this task is stored".to_owned();
        };
        let names: std::collections::BTreeSet<_> = last.keys().chain(key.parts.keys()).collect();
        let changed: Vec<_> =
            names.into_iter().filter(|name| last.get(*name) != key.parts.get(*name)).cloned().collect();
        if changed.is_empty() {
            return "the stored result was removed or damaged".to_owned();
        }
        format!("{} changed since the task's last stored result", changed.join(", "))
    }

    /// Keeps copies, so that nothing done to a returned file reaches them. `draft` is a free path on
    /// the same file system.
    pub fn keep(&self, key: &Key, hit: Hit<&Outputs>, draft: &Path, cancel: &Cancel) -> Result<()> {
        files::remove(draft)?;
        files::private_folder(draft)?;
        let copy = &mut |file: &_, to: &_| files::copy_file(file, to, Access::Caller, cancel);
        files::write_tree(&hit.files.into(), &draft.join("files"), Access::Caller, copy)?;
        let digest = self.digests.of_tree(&Tree::scan(&draft.join("files"))?, cancel)?;
        let (Origin { run, row }, exact) = (hit.origin, Exact::of(hit.outputs));
        write_json(
            &draft.join("entry.json"),
            &Entry { version: FORMAT, run, row, outputs: hit.outputs, exact, files: digest },
        )?;

        files::private_folder(&self.folder)?;
        let folder = self.folder.join(&key.digest);
        // What is there is either as good, from a call that ran alongside, or damaged.
        if files::rename_new(draft, &folder).is_err() && self.find(key, cancel)?.is_none() {
            let damaged = draft.with_extension("damaged");
            std::fs::rename(&folder, &damaged)
                .and_then(|()| files::rename_new(draft, &folder))
                .on_path("write", &folder)?;
            files::remove(&damaged)?;
        }
        write_json(&self.last_key, &key.parts)
    }

    /// Waits until no other call with this key is running. The turn lasts while the file is open.
    pub fn take_turn(&self, key: &Key, observer: &Observer, cancel: &Cancel) -> Result<File> {
        let path = self.folder.join(".turns").join(&key.digest);
        files::private_folder(&self.folder.join(".turns"))?;
        let file = File::create(&path).on_path("create", &path)?;
        let mut has_waited = false;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(file),
                Err(TryLockError::WouldBlock) if has_waited => cancel.sleep(LOCK_POLL)?,
                Err(TryLockError::WouldBlock) => {
                    observer.notice("waiting for an equal call that is already running")
                }
                Err(error) => return Err(error).on_path("lock", &path),
            }
            has_waited = true;
        }
    }
}
