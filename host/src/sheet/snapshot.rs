//! A private copy of a sheet, so that the rows that run are the rows that were checked.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use tempfile::SpooledTempFile;

use crate::runtime::lock;

/// A larger copy goes to a temporary file that has no name, so nothing is left after a kill.
const MAX_BYTES_IN_MEMORY: usize = 1 << 20;
/// The copy grows as it is read, so that a huge file that is no sheet is refused quickly.
const BYTES_COPIED_AT_ONCE: u64 = 64 << 20;

/// Each clone has a position of its own.
#[derive(Clone)]
pub(super) struct Snapshot {
    shared: Arc<Mutex<Shared>>,
    position: u64,
}

struct Shared {
    /// The sheet, until all of it has been copied.
    original: Option<File>,
    version: Version,
    copy: SpooledTempFile,
    copied_bytes: u64,
}

/// A file's size and time of change.
type Version = (u64, Option<SystemTime>);

fn version_of(file: &File) -> io::Result<Version> {
    file.metadata().map(|metadata| (metadata.len(), metadata.modified().ok()))
}

impl Snapshot {
    pub fn of(file: File) -> io::Result<Self> {
        let (version, copy) = (version_of(&file)?, SpooledTempFile::new(MAX_BYTES_IN_MEMORY));
        let shared = Shared { original: Some(file), version, copy, copied_bytes: 0 };
        Ok(Self { shared: Arc::new(Mutex::new(shared)), position: 0 })
    }
}

impl Shared {
    fn copy_more(&mut self) -> io::Result<()> {
        let Some(original) = &self.original else { return Ok(()) };
        self.copy.seek(SeekFrom::End(0))?;
        let length = io::copy(&mut original.take(BYTES_COPIED_AT_ONCE), &mut self.copy)
            .map_err(|cause| io::Error::other(format!("cannot copy it to a temporary file: {cause}")))?;
        if version_of(original)? != self.version {
            return Err(io::Error::other("the file changed while it was read; run again once it is saved"));
        }
        self.copied_bytes += length;
        if length < BYTES_COPIED_AT_ONCE {
            self.original = None;
        }
        Ok(())
    }
}

impl Read for Snapshot {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut shared = lock(&self.shared);
        if self.position == shared.copied_bytes {
            shared.copy_more()?;
        }
        shared.copy.seek(SeekFrom::Start(self.position))?;
        let length = shared.copy.read(buffer)?;
        self.position += length as u64;
        Ok(length)
    }
}
