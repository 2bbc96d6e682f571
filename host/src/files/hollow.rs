//! Files that stand for content which is somewhere else.

use std::fs::OpenOptions;
use std::path::Path;

use super::{Access, write_file};
use crate::error::{OnPath, Result};

/// Makes a file that has its size and takes no space. It must be filled before it is read.
pub(crate) fn write_hollow(path: &Path, size: u64) -> Result<()> {
    write_file(path, &[], Access::AnyReads)?;
    OpenOptions::new().write(true).open(path).and_then(|file| file.set_len(size)).on_path("write", path)
}
