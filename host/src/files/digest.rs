//! Content hashes, remembered for large files until they change.

use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::{Stamp, Tree, read_json, write_json};
use crate::error::{OnPath, Result};
use crate::event::Cancel;

/// Below this, hashing a file costs about as much as looking it up.
const REMEMBER_FROM_BYTES: u64 = 512 << 10;
/// How much is hashed between looks at whether to stop.
const STEP_BYTES: u64 = 32 << 20;

/// A BLAKE3 hash in hexadecimal.
pub(crate) type Digest = String;

#[derive(Clone, Debug)]
pub(crate) struct Digests {
    /// Where hashes are remembered, if anywhere.
    memory: Option<PathBuf>,
}

impl Digests {
    pub fn new(memory: Option<PathBuf>) -> Self {
        Self { memory }
    }

    pub fn of_bytes(bytes: impl AsRef<[u8]>) -> Digest {
        blake3::hash(bytes.as_ref()).to_string()
    }

    pub fn of_json(value: &impl serde::Serialize) -> Digest {
        Self::of_bytes(serde_json::to_vec(value).expect("keys are strings"))
    }

    /// Covers names, contents and whether each file is executable.
    pub fn of_tree(&self, tree: &Tree, cancel: &Cancel) -> Result<Digest> {
        let mut hasher = blake3::Hasher::new();
        self.feed(&mut hasher, tree, cancel)?;
        Ok(hasher.finalize().to_string())
    }

    fn feed(&self, hasher: &mut blake3::Hasher, tree: &Tree, cancel: &Cancel) -> Result<()> {
        match tree {
            Tree::Bytes(bytes) => hasher.update(b"f").update(Self::of_bytes(bytes).as_bytes()),
            Tree::File(file) => hasher
                .update(if file.is_executable() { b"x" } else { b"f" })
                .update(self.of_file(&file.path, cancel)?.as_bytes()),
            Tree::Folder(folder) => {
                hasher.update(b"(");
                for (name, entry) in &folder.entries {
                    self.feed(hasher.update(b"/").update(name.as_bytes()).update(b"\0"), entry, cancel)?;
                }
                hasher.update(b")")
            }
        };
        Ok(())
    }

    pub fn of_file(&self, path: &Path, cancel: &Cancel) -> Result<Digest> {
        let file = File::open(path).on_path("read", path)?;
        let read_stamp = || file.metadata().map(|metadata| Stamp::of(&metadata)).on_path("read", path);
        let stamp = read_stamp()?;
        let note = self.memory.as_ref().filter(|_| stamp.size >= REMEMBER_FROM_BYTES && stamp.is_settled());
        let note = note.map(|folder| folder.join(format!("{:x}-{:x}", stamp.device, stamp.inode)));
        let remembered = note.as_ref().and_then(|note| read_json::<(Stamp, Digest)>(note).ok());
        if let Some((_, digest)) = remembered.filter(|(then, _)| *then == stamp) {
            return Ok(digest);
        }

        // A write through a memory map changes the stamp only if its page has been saved since the last.
        if note.is_some() && stamp.may_be_unsaved() {
            let _ = file.sync_data();
        }
        tracing::trace!("hashing {}", path.display());
        let mut hasher = blake3::Hasher::new();
        loop {
            cancel.check()?;
            let before = hasher.count();
            if hasher.update_reader((&file).take(STEP_BYTES)).on_path("read", path)?.count()
                < before + STEP_BYTES
            {
                break;
            }
        }
        let digest = hasher.finalize().to_string();
        if let Some(note) = note
            && read_stamp()? == stamp
        {
            // Only time is lost if it cannot be kept.
            let _ = write_json(&note, &(stamp, &digest));
        }
        Ok(digest)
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
