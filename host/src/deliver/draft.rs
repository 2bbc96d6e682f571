//! Writes results beside their place, and moves them there whole.

use std::fs;
use std::path::{Path, PathBuf};

use crate::error::{OnPath, Result};
use crate::files::{self, Access, DiskFile, Folder};

/// A folder on its target's file system, so that a rename can finish the job. It is removed on drop.
pub(super) struct Draft(PathBuf);

/// What the drafts in a caller's folder are called, so that those of a killed run can be found.
pub(crate) fn draft_prefix(run: &str) -> String {
    format!(".stevo-{run}")
}

impl Draft {
    pub fn write(
        parent: &Path,
        run: &str,
        files: &Folder,
        place: &mut dyn FnMut(&DiskFile, &Path) -> Result<()>,
    ) -> Result<Self> {
        let draft = Self(parent.join(format!("{}-{:x}", draft_prefix(run), fastrand::u64(..))));
        files::write_tree(&files.clone().into(), &draft.0, Access::Caller, place).map(|()| draft)
    }

    /// Moves each result into `target`, and over nothing but what `may_replace` allows.
    pub fn commit(self, target: &Path, may_replace: impl Fn(&Path) -> bool) -> Result<()> {
        let move_whole = || files::rename_new(&self.0, target);
        let make_parent = || fs::create_dir_all(target.parent().unwrap_or(target));
        if move_whole().or_else(|_| make_parent().and_then(|()| move_whole())).is_ok() {
            return Ok(());
        }
        let entries = self.0.read_dir().and_then(Iterator::collect::<std::io::Result<Vec<_>>>);
        let moves = entries.on_path("read", &self.0)?.into_iter().map(|entry| {
            let to = target.join(entry.file_name());
            match to.symlink_metadata().is_ok() {
                true if !may_replace(&to) => {
                    Err(std::io::Error::from(std::io::ErrorKind::AlreadyExists)).on_path("write", &to)
                }
                is_taken => Ok((entry.path(), to, is_taken)),
            }
        });
        for (from, to, is_taken) in moves.collect::<Result<Vec<_>>>()? {
            if is_taken { files::replace(&to, &from) } else { files::rename_new(&from, &to) }
                .on_path("write", &to)?;
        }
        Ok(())
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let _ = files::remove(&self.0);
    }
}
