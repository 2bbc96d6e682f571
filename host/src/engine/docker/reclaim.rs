//! Gives a caller who is not root the use of what a task wrote as another user.
//!
//! The image may have no shell, and a `chown` would lock the caller out under rootless Docker. The
//! archive API works everywhere: unpacking a folder over itself sets its mode, and a download reads
//! any file.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::Access as Wanted;

use super::handle::Handle;
use crate::Task;
use crate::engine::Slot;
use crate::error::{Error, OnPath, Result};
use crate::files::{Access, Folder, clear_folder, remove};

impl Handle {
    /// Makes the slot's folders deletable and, if their files are `wanted`, readable.
    pub async fn reclaim(&self, task: &Task, slot: &Slot, wanted: bool) -> Result<()> {
        if rustix::process::geteuid().is_root() {
            return Ok(());
        }
        for mount in slot.mounts(task).into_iter().filter(|mount| !mount.read_only) {
            let is_readable = self.unlock(&mount.source, &mount.target).await?;
            if wanted && !is_readable {
                let copy = slot.root.join("download");
                clear_folder(&copy, Access::Caller)?;
                self.download(&mount.target, &copy).await?;
                clear_folder(&mount.source, Access::AnyWrites)?;
                for entry in copy.read_dir().on_path("read", &copy)? {
                    let entry = entry.on_path("read", &copy)?;
                    std::fs::rename(entry.path(), mount.source.join(entry.file_name()))
                        .on_path("move", &entry.path())?;
                }
                remove(&copy)?;
            }
        }
        Ok(())
    }

    /// Opens every folder in `here`, which the task saw as `there`. Says whether all files can be read.
    pub async fn unlock(&self, here: &Path, there: &Path) -> Result<bool> {
        if !is_open(here) {
            self.open_folder(there, Access::AnyWrites).await?;
        }
        let mut before = Vec::new();
        loop {
            // A closed folder hides those inside it until it is opened.
            let (closed, is_readable) = survey(here);
            if closed.is_empty() {
                return Ok(is_readable);
            } else if closed == before {
                return Err(Error::engine(format!(
                    "cannot take over the task's files in `{}`",
                    here.display()
                )));
            }
            let folders =
                closed.iter().map(|path| (path.clone(), Folder::default().into(), Access::AnyWrites));
            self.upload(there, folders.collect()).await?;
            before = closed;
        }
    }
}

/// The folders under `root` that the caller cannot empty, and whether every file seen can be read.
fn survey(root: &Path) -> (Vec<PathBuf>, bool) {
    let (mut closed, mut is_readable) = (Vec::new(), true);
    for entry in walkdir::WalkDir::new(root).min_depth(1).sort_by_file_name().into_iter().flatten() {
        if entry.file_type().is_dir() && !is_open(entry.path()) {
            closed.extend(entry.path().strip_prefix(root).map(Path::to_owned));
        } else if entry.file_type().is_file() {
            is_readable &= rustix::fs::access(entry.path(), Wanted::READ_OK).is_ok();
        }
    }
    (closed, is_readable)
}

fn is_open(folder: &Path) -> bool {
    folder.metadata().is_ok_and(|metadata| match metadata.uid() == rustix::process::geteuid().as_raw() {
        true => metadata.mode() & 0o700 == 0o700,
        false => metadata.mode() & 0o7777 == 0o777,
    })
}
