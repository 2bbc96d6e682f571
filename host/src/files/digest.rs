//! Content hashes, remembered until a file changes.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use super::copy::{is_sparse, next_data};
use super::{DiskFile, FileId, Stamp, Tree, read_json, write_json};
use crate::error::{OnPath, Result};
use crate::event::Cancel;
use crate::runtime::lock;

/// Below this, hashing a file costs about as much as reading its hash from disk.
const SAVE_FROM_BYTES: u64 = 512 << 10;
/// How much is hashed between looks at whether to stop.
const STEP_BYTES: u64 = 32 << 20;
/// A lock is held while a file is hashed, so that calls which share the file hash it once.
const LOCKS: usize = 64;

/// A BLAKE3 hash in hexadecimal.
pub(crate) type Digest = String;

type Seen = HashMap<FileId, (Stamp, blake3::Hash)>;

/// A saved hash, with the time of its saving if the file's data may then have been only in memory.
#[derive(serde::Serialize, serde::Deserialize)]
struct Note(Stamp, Digest, #[serde(default)] Option<SystemTime>);

/// Clones share what they have seen.
#[derive(Clone, Debug)]
pub(crate) struct Digests {
    /// Where the hashes of large files are saved for later commands, if anywhere.
    folder: Option<PathBuf>,
    seen: Arc<[Mutex<Seen>; LOCKS]>,
}

impl Digests {
    pub fn new(folder: Option<PathBuf>) -> Self {
        Self { folder, seen: Arc::new(std::array::from_fn(|_| Mutex::default())) }
    }

    pub fn of_bytes(bytes: impl AsRef<[u8]>) -> Digest {
        blake3::hash(bytes.as_ref()).to_string()
    }

    pub fn of_json(value: &impl serde::Serialize) -> Digest {
        Self::of_bytes(serde_json::to_vec(value).expect("keys are strings"))
    }

    pub fn of_file(&self, path: &Path, cancel: &Cancel) -> Result<Digest> {
        self.of_input(&DiskFile::new(path.to_owned(), &path.metadata().on_path("read", path)?), cancel)
    }

    /// A file that is in `tree` under two names is read once, even if it is too new for its hash to be kept.
    pub fn of_input_tree(&self, tree: &Tree, cancel: &Cancel) -> Result<super::Manifest> {
        let mut first_hashes = HashMap::new();
        super::Manifest::of(tree, &mut |file| {
            if let Some(hash) = first_hashes.remove(&file.stamp.id()) {
                return Ok(hash);
            }
            let hash = self.of_input(file, cancel)?;
            if file.has_two_names {
                first_hashes.insert(file.stamp.id(), hash.clone());
            }
            Ok(hash)
        })
    }

    /// For a file of the caller's, which any program may be writing to.
    pub fn of_input(&self, file: &DiskFile, cancel: &Cancel) -> Result<Digest> {
        let (path, stamp) = (&file.path, file.stamp);
        let mut seen = lock(&self.seen[stamp.inode as usize % LOCKS]);
        if let Some((_, hash)) = seen.get(&stamp.id()).filter(|(then, _)| then.is_unchanged(&stamp)) {
            return Ok(hash.to_string());
        }
        let is_settled = stamp.is_settled();
        let hash = match self.saved(&stamp) {
            Some(hash) => hash,
            None => {
                // A write through a memory map changes the stamp only if its page has been saved since the last.
                let note = self.note_for(&stamp).filter(|_| is_settled);
                let hash = hash_file(path, note.is_some() && stamp.may_be_unsaved(), cancel)?;
                if let Some(note) = note {
                    // Only time is lost if it cannot be saved.
                    let _ = write_json(&note, &Note(stamp, hash.to_string(), None));
                }
                hash
            }
        };
        if is_settled {
            seen.insert(stamp.id(), (stamp, hash));
        }
        Ok(hash.to_string())
    }

    /// For a file that is read once, and whose hash is saved only by [`remember`](Self::remember).
    pub fn of_result(&self, file: &DiskFile, cancel: &Cancel) -> Result<Digest> {
        if let Some(hash) = self.saved(&file.stamp) {
            return Ok(hash.to_string());
        }
        Ok(hash_file(&file.path, false, cancel)?.to_string())
    }

    /// Saves the hash of a file that had it at `before`, and that may since have been linked or moved.
    pub fn remember(&self, path: &Path, before: &Stamp, digest: &str) {
        if let Some(note) = self.note_for(before)
            && let Ok(now) = path.metadata().map(|metadata| Stamp::of(&metadata))
            && before.has_same_size_and_mtime(&now)
            && self.saved(&now).is_none()
        {
            let _ = write_json(&note, &Note(now, digest.to_owned(), Some(SystemTime::now())));
        }
    }

    fn saved(&self, stamp: &Stamp) -> Option<blake3::Hash> {
        let Note(then, digest, unsynced_at) = read_json(&self.note_for(stamp)?).ok()?;
        // A power cut can keep a file's stamp and lose its data.
        let is_of_this_boot = |time: SystemTime| time.elapsed().is_ok_and(|age| age < uptime());
        digest.parse().ok().filter(|_| then == *stamp && unsynced_at.is_none_or(is_of_this_boot))
    }

    /// Whether a file is large enough for its hash to be saved.
    pub fn saves(&self, stamp: &Stamp) -> bool {
        stamp.size >= SAVE_FROM_BYTES
    }

    fn note_for(&self, stamp: &Stamp) -> Option<PathBuf> {
        let folder = self.folder.as_ref().filter(|_| self.saves(stamp))?;
        Some(folder.join(format!("{:x}-{:x}", stamp.device, stamp.inode)))
    }
}

fn uptime() -> Duration {
    rustix::time::clock_gettime(rustix::time::ClockId::Monotonic).try_into().unwrap_or_default()
}

fn hash_file(path: &Path, syncs_first: bool, cancel: &Cancel) -> Result<blake3::Hash> {
    let file = File::open(path).on_path("read", path)?;
    if syncs_first {
        let _ = file.sync_data();
    }
    tracing::trace!("hashing {}", path.display());
    let (metadata, mut hasher) = (file.metadata().on_path("read", path)?, blake3::Hasher::new());
    loop {
        cancel.check()?;
        let mut length = STEP_BYTES;
        if is_sparse(&metadata) {
            // Reading a hole would have the system clear pages, which takes many times as long as hashing them.
            static ZEROS: [u8; 1 << 16] = [0; 1 << 16];
            let data = next_data(&file, hasher.count()).on_path("read", path)?;
            let Range { start, end } = data.unwrap_or(metadata.len()..metadata.len());
            while hasher.count() < start {
                cancel.check()?;
                hasher.update(&ZEROS[..(start - hasher.count()).min(ZEROS.len() as u64) as usize]);
            }
            length = length.min(end - start);
        }
        let before = hasher.count();
        let read = hasher.update_reader((&file).take(length)).on_path("read", path)?.count() - before;
        if read == 0 || read < length {
            return Ok(hasher.finalize());
        }
    }
}

/// Changes when a file in `tree` is added, removed or saved again, but not when the tree is moved.
pub(crate) fn fingerprint(tree: &Tree) -> Digest {
    match tree {
        Tree::Bytes(bytes) => Digests::of_bytes(bytes),
        Tree::File(file) => Digests::of_json(&(file.stamp.size, file.stamp.modified())),
        Tree::Folder(folder) => {
            let entries =
                folder.entries.iter().map(|(name, entry)| (name.to_string_lossy(), fingerprint(entry)));
            Digests::of_json(&entries.collect::<Vec<_>>())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_with_holes_has_the_hash_of_its_bytes() {
        use std::os::unix::fs::FileExt;
        let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(5));
        for _ in 0..50 {
            let path = folder.path().join("sparse");
            let file = File::create(&path).unwrap();
            file.set_len(random.u64(..400_000)).unwrap();
            for _ in 0..random.usize(..4) {
                let at = [0, random.u64(..500_000)][random.usize(..2)];
                file.write_all_at(&vec![7; random.usize(1..10_000)], at).unwrap();
            }
            let expected = blake3::hash(&std::fs::read(&path).unwrap());
            assert_eq!(hash_file(&path, false, &Cancel::default()).unwrap(), expected);
        }
    }

    #[test]
    fn the_hash_of_a_result_that_was_never_synced_is_not_trusted_after_a_restart() {
        let folder = tempfile::tempdir().unwrap();
        let (digests, path) = (Digests::new(Some(folder.path().to_owned())), folder.path().join("result"));
        let zeros = vec![0; SAVE_FROM_BYTES as usize];
        std::fs::write(&path, &zeros).unwrap();
        let file = DiskFile::new(path.clone(), &path.metadata().unwrap());
        let lost = Digests::of_bytes("what the task wrote");
        digests.remember(&path, &file.stamp, &lost);
        assert_eq!(digests.of_result(&file, &Cancel::default()).unwrap(), lost);

        let before_boot = SystemTime::now() - uptime() - Duration::from_secs(1);
        write_json(&digests.note_for(&file.stamp).unwrap(), &Note(file.stamp, lost, Some(before_boot)))
            .unwrap();
        assert_eq!(digests.of_result(&file, &Cancel::default()).unwrap(), Digests::of_bytes(zeros));
    }
}
