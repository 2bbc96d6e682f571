//! What the file system says of a file, which changes whenever its content does.

use std::collections::BTreeSet;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::runtime::lock;

/// A device and an inode.
pub(crate) type FileId = (u64, u64);

/// The inputs that this process has hard-linked. Each link changes their ctime, so it says nothing.
static LINKED: Mutex<BTreeSet<FileId>> = Mutex::new(BTreeSet::new());

/// No program can set `changed`, so an edit that keeps size and mtime still shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stamp {
    pub device: u64,
    pub inode: u64,
    pub size: u64,
    modified: (i64, i64),
    changed: (i64, i64),
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        Self {
            device: metadata.dev(),
            inode: metadata.ino(),
            size: metadata.len(),
            modified: (metadata.mtime(), metadata.mtime_nsec()),
            changed: (metadata.ctime(), metadata.ctime_nsec()),
        }
    }

    pub fn id(&self) -> FileId {
        (self.device, self.inode)
    }

    pub fn has_same_size_and_mtime(&self, later: &Self) -> bool {
        (self.id(), self.size, self.modified) == (later.id(), later.size, later.modified)
    }

    pub fn is_unchanged(&self, later: &Self) -> bool {
        self == later || (self.has_same_size_and_mtime(later) && lock(&LINKED).contains(&self.id()))
    }

    pub(super) fn expect_links(&self) {
        lock(&LINKED).insert(self.id());
    }

    pub fn modified(&self) -> SystemTime {
        time(self.modified)
    }

    /// Whether the file system's clock has ticked since the last change. Until it has, another
    /// edit could leave the stamp as it is.
    pub fn is_settled(&self) -> bool {
        let tick = Duration::from_millis(if self.changed.1 == 0 { 2000 } else { 20 });
        time(self.changed).elapsed().is_ok_and(|age| age > tick)
    }

    /// Whether the last change may still be only in memory. Linux saves one within a minute by default.
    pub fn may_be_unsaved(&self) -> bool {
        time(self.changed).elapsed().is_ok_and(|age| age < Duration::from_secs(3600))
    }
}

fn time((seconds, nanos): (i64, i64)) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::new(seconds.try_into().unwrap_or(0), nanos.try_into().unwrap_or(0))
}
