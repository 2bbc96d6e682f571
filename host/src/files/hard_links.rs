//! Writes the content of a file that has two names only once.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::DiskFile;

/// Where each such file was first written, by the address of its entry in the tree.
#[derive(Default)]
pub(crate) struct HardLinks(HashMap<usize, PathBuf>);

impl HardLinks {
    /// The path that `file` was written to before. If there is none, it is taken to be written to `path`.
    pub fn earlier_path(&mut self, file: &DiskFile, path: &Path) -> Option<&Path> {
        if !file.has_two_names {
            return None;
        }
        let first = self.0.entry(std::ptr::from_ref(file).addr()).or_insert_with(|| path.to_owned());
        (first != path).then_some(first)
    }
}
