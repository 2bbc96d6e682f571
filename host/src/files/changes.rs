//! Finds what has happened to a tree since it was listed.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::{FileId, Stamp, Tree};

#[derive(Default)]
pub(crate) struct Changes {
    /// The first file or folder that was written to, replaced or removed.
    pub edited: Option<PathBuf>,
    /// Whether a file's ctime has moved. A new link does that, but so does an edit that restores the mtime.
    pub may_be_edited: bool,
}

impl Changes {
    /// stevo's own writes are no change: those in the folder `own`, and to this process's stdout and stderr.
    pub fn of<'a>(trees: impl IntoIterator<Item = &'a Tree>, own: &Path) -> Self {
        let mut changes = Self::default();
        trees.into_iter().for_each(|tree| changes.add(tree, own));
        changes
    }

    pub fn is_empty(&self) -> bool {
        self.edited.is_none() && !self.may_be_edited
    }

    fn add(&mut self, tree: &Tree, own: &Path) {
        let listed = match tree {
            _ if self.edited.is_some() => return,
            Tree::Bytes(_) => None,
            Tree::File(file) => Some((&file.path, &file.stamp)),
            Tree::Folder(folder) => folder.listed.as_ref().map(|(path, stamp)| (path, stamp)),
        };
        if let Some((path, then)) = listed {
            if tree.is_folder() && path == own {
                return;
            }
            match path.metadata().map(|metadata| Stamp::of(&metadata)) {
                Ok(now) if then.is_unchanged(&now) || is_own_output(now.id()) => {}
                Ok(now) if then.has_same_size_and_mtime(&now) => self.may_be_edited = true,
                _ => self.edited = Some(path.clone()),
            }
        }
        tree.entries().into_iter().flatten().for_each(|(_, entry)| self.add(entry, own));
    }
}

fn is_own_output(file: FileId) -> bool {
    let streams = ["/dev/stdout", "/dev/stderr"].into_iter().filter_map(|path| std::fs::metadata(path).ok());
    streams.into_iter().any(|stream| (stream.dev(), stream.ino()) == file)
}
