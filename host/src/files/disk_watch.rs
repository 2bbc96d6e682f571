//! Notices that a disk was full, even if it has room again.
//!
//! A tool whose writes were cut short may delete its scratch files and exit with 0, and the system
//! keeps no record of the writes that it refused. So the disk is sampled, and the sooner it could
//! fill up, the more often.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;

use crate::error::{Error, ErrorKind, OnPath, Result};

/// File systems refuse writes a little before their last block or inode is used.
const MIN_FREE_BYTES: u64 = 256 << 10;
const MIN_FREE_INODES: u64 = 2;
/// Faster than tasks can fill a disk.
const BYTES_A_SECOND: f64 = 4e9;
const INODES_A_SECOND: f64 = 5e5;
const MIN_PAUSE_SECONDS: f64 = 1e-4;

/// It watches until it is dropped.
pub(crate) struct DiskWatch {
    folder: PathBuf,
    times_full: Arc<AtomicU64>,
    _stop: Sender<()>,
}

impl DiskWatch {
    pub fn start(folder: &Path) -> Result<Self> {
        let (stop, stopped) = mpsc::channel();
        let times_full = Arc::new(AtomicU64::new(0));
        let (watched, count) = (folder.to_owned(), Arc::clone(&times_full));
        let watch = move || {
            loop {
                let seconds = seconds_until_full(&watched);
                count.fetch_add(u64::from(seconds == 0.0), Ordering::Relaxed);
                let pause = Duration::from_secs_f64(seconds.clamp(MIN_PAUSE_SECONDS, 1.0));
                if stopped.recv_timeout(pause) != Err(RecvTimeoutError::Timeout) {
                    return;
                }
            }
        };
        std::thread::Builder::new().spawn(watch).on_path("watch the room in", folder)?;
        Ok(Self { folder: folder.to_owned(), times_full, _stop: stop })
    }

    /// Gives a check that fails if the disk has been full at any time from now on.
    pub fn since_now(&self) -> impl FnOnce() -> Result<()> {
        let before = self.times_full.load(Ordering::Relaxed);
        move || {
            let state = match seconds_until_full(&self.folder) {
                0.0 => "is full",
                _ if self.times_full.load(Ordering::Relaxed) > before => "was full while the task ran",
                _ => return Ok(()),
            };
            Err(Error::new(
                ErrorKind::System,
                format!("the disk that holds `{}` {state}", self.folder.display()),
            )
            .note("it ran out of space or of inodes, so what the task wrote may be cut short")
            .hint("`stevo gc --older-than 30d` deletes old runs, and STEVO_HOME can name another disk"))
        }
    }
}

fn seconds_until_full(folder: &Path) -> f64 {
    let Ok(disk) = rustix::fs::statvfs(folder) else { return f64::INFINITY };
    // A total of zero means that the file system keeps no count.
    let seconds =
        |total: u64, spare: u64, rate: f64| if total == 0 { f64::INFINITY } else { spare as f64 / rate };
    let bytes = disk.f_bavail.saturating_mul(disk.f_frsize).saturating_sub(MIN_FREE_BYTES);
    let inodes = disk.f_favail.saturating_sub(MIN_FREE_INODES);
    seconds(disk.f_blocks, bytes, BYTES_A_SECOND).min(seconds(disk.f_files, inodes, INODES_A_SECOND))
}
