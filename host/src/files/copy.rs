//! Copies a file as cheaply as its file system allows.

use std::fs::{File, Metadata};
use std::io::{self, Read, Seek};
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::SystemTime;

use super::{Access, DiskFile};
use crate::error::{OnPath, Result};
use crate::event::Cancel;

/// How much is copied between looks at whether to stop.
const STEP_BYTES: u64 = 64 << 20;

/// Keeps the mtime, which tools compare to see whether an index is current.
pub(crate) fn copy_file(from: &DiskFile, to: &Path, access: Access, cancel: &Cancel) -> Result<()> {
    copy_file_with_time(from, to, access, from.stamp.modified(), cancel)
}

/// Blocks are shared where the file system can do that, and holes stay holes.
pub(crate) fn copy_file_with_time(
    from: &DiskFile,
    to: &Path,
    access: Access,
    modified: SystemTime,
    cancel: &Cancel,
) -> Result<()> {
    let source = File::open(&from.path).on_path("read", &from.path)?;
    let target = access.create(to, from.is_executable()).on_path("write", to)?;
    #[cfg(target_os = "macos")]
    if let Ok(clone) = clone_over(&source, &target, to) {
        return clone.set_modified(modified).on_path("write", to);
    }
    let copied = copy_data(&source, &target, cancel);
    cancel.check()?;
    copied.and_then(|()| target.set_modified(modified)).on_path("write", to)
}

/// On Linux, `io::copy` shares blocks by itself. APFS does so only for a new file.
#[cfg(target_os = "macos")]
fn clone_over(source: &File, target: &File, path: &Path) -> io::Result<File> {
    use rustix::fs::{CWD, CloneFlags, fclonefileat};
    let clone = path.with_file_name(format!(".clone-{:x}", fastrand::u64(..)));
    fclonefileat(source, CWD, &clone, CloneFlags::NOOWNERCOPY)?;
    std::fs::set_permissions(&clone, target.metadata()?.permissions())?;
    std::fs::rename(&clone, path)?;
    File::open(path)
}

/// The first stretch from `position` on that is no hole, if there is one. It moves the file's offset there.
pub(super) fn next_data(file: &File, position: u64) -> io::Result<Option<Range<u64>>> {
    use rustix::fs::{SeekFrom, seek};
    let start = match seek(file, SeekFrom::Data(position)) {
        Err(rustix::io::Errno::NXIO) => return Ok(None),
        found => found?,
    };
    let end = seek(file, SeekFrom::Hole(start))?;
    Ok(Some(seek(file, SeekFrom::Start(start))?..end))
}

pub(super) fn is_sparse(metadata: &Metadata) -> bool {
    metadata.blocks() * 512 < metadata.len()
}

fn copy_data(source: &File, mut target: &File, cancel: &Cancel) -> io::Result<()> {
    let metadata = source.metadata()?;
    let mut position = 0;
    while !cancel.is_cancelled() {
        let mut length = STEP_BYTES;
        if is_sparse(&metadata) {
            let Some(data) = next_data(source, position)? else { return target.set_len(metadata.len()) };
            (position, length) = (data.start, length.min(data.end - data.start));
            target.seek(io::SeekFrom::Start(position))?;
        }
        let copied = io::copy(&mut source.take(length), &mut target)?;
        if copied < length {
            break;
        }
        position += copied;
    }
    Ok(())
}
