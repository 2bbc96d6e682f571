//! Writing, moving and removing, so that no reader meets half a file.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};

use rustix::fs::{CWD, RenameFlags};
use rustix::io::Errno;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{DiskFile, Tree};
use crate::error::{OnPath, Result};

/// Who may use what is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    /// The caller, as the umask says.
    Caller,
    /// Any user may read it, whatever the umask: a task need not run as the caller.
    AnyReads,
    AnyWrites,
}

impl Access {
    pub fn mode(self, executable: bool) -> u32 {
        let mode = if self == Self::AnyReads { 0o755 } else { 0o777 };
        if executable { mode } else { mode & 0o666 }
    }

    pub(super) fn create(self, path: &Path, executable: bool) -> io::Result<File> {
        use std::os::unix::fs::OpenOptionsExt;
        let file = File::options().write(true).create_new(true).mode(self.mode(executable)).open(path)?;
        if self != Self::Caller {
            file.set_permissions(Permissions::from_mode(self.mode(executable)))?;
        }
        Ok(file)
    }
}

pub(crate) fn write_file(path: &Path, bytes: &[u8], access: Access) -> Result<()> {
    access.create(path, false).and_then(|mut file| file.write_all(bytes)).on_path("write", path)
}

pub(crate) fn make_folder(path: &Path, access: Access) -> Result<()> {
    fs::create_dir(path).on_path("create", path)?;
    if access != Access::Caller {
        fs::set_permissions(path, Permissions::from_mode(access.mode(true))).on_path("create", path)?;
    }
    Ok(())
}

/// Makes a folder, and those above it, for the caller alone.
pub(crate) fn private_folder(path: &Path) -> Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path).on_path("create", path)
}

/// Writes `tree` at `path`, with `place` for each file that is on disk.
pub(crate) fn write_tree(
    tree: &Tree,
    path: &Path,
    access: Access,
    place: &mut dyn FnMut(&DiskFile, &Path) -> Result<()>,
) -> Result<()> {
    match tree {
        Tree::Bytes(bytes) => write_file(path, bytes, access),
        Tree::File(file) => place(file, path),
        Tree::Folder(folder) => {
            make_folder(path, access)?;
            folder
                .entries
                .iter()
                .try_for_each(|(name, entry)| write_tree(entry, &path.join(name), access, place))
        }
    }
}

/// Replaces a private file in one step, and makes its folder if need be.
pub(crate) fn write_atomic(path: &Path, bytes: &[u8]) -> Result<()> {
    write_atomic_with(path, |file| file.write_all(bytes))
}

pub(crate) fn write_atomic_with(path: &Path, write: impl FnOnce(&mut File) -> io::Result<()>) -> Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    let mut file = match tempfile::NamedTempFile::new_in(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            private_folder(folder)?;
            tempfile::NamedTempFile::new_in(folder)
        }
        other => other,
    }
    .on_path("write", path)?;
    write(file.as_file_mut()).on_path("write", path)?;
    file.persist(path).map(drop).map_err(|failure| failure.error).on_path("write", path)
}

pub(crate) fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    write_atomic(path, &serde_json::to_vec(value).on_path("write", path)?)
}

pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    serde_json::from_slice(&fs::read(path).on_path("read", path)?).on_path("read", path)
}

/// Renames, but never over something.
pub(crate) fn rename_new(from: &Path, to: &Path) -> io::Result<()> {
    match rustix::fs::renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE) {
        // NFS cannot promise it, so look first.
        Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => match to.symlink_metadata() {
            Ok(_) => Err(io::ErrorKind::AlreadyExists.into()),
            Err(_) => fs::rename(from, to),
        },
        result => Ok(result?),
    }
}

/// Puts `new` in the place of `old`. After a kill or a power cut at any moment, one of the two is there.
/// What was there may afterwards be at `new`.
pub(crate) fn replace(old: &Path, new: &Path) -> io::Result<()> {
    for entry in walkdir::WalkDir::new(new) {
        File::open(entry?.path())?.sync_all()?;
    }
    if !new.is_dir() && !old.symlink_metadata()?.is_dir() {
        return fs::rename(new, old);
    }
    match rustix::fs::renameat_with(CWD, new, CWD, old, RenameFlags::EXCHANGE) {
        // NFS cannot swap two names. The old one waits where no clean-up will remove it.
        Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => {
            let aside = old.with_added_extension(format!("replaced-{:x}", fastrand::u32(..)));
            fs::rename(old, &aside)?;
            fs::rename(new, old)?;
            fs::rename(aside, new)
        }
        result => Ok(result?),
    }
}

/// Adds to the end of a private file in one write, so that processes do not mix their lines.
pub(crate) fn append(path: &Path, bytes: &[u8]) -> Result<()> {
    let open = || File::options().append(true).create(true).open(path);
    let file = match (open(), path.parent()) {
        (Err(_), Some(folder)) => private_folder(folder).map(|()| open())?,
        (file, _) => file,
    };
    file.and_then(|mut file| file.write_all(bytes)).on_path("write", path)
}

/// Where `path` leads, past links and `..`, though it need not exist.
pub(crate) fn resolved(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut real, part| {
        match part {
            Component::ParentDir => _ = real.pop(),
            part => real.push(part),
        }
        real.canonicalize().unwrap_or(real)
    })
}

/// Removes whatever is at `path`, and follows no link.
pub(crate) fn remove(path: &Path) -> Result<()> {
    // Another command may remove a folder between the two looks at it.
    let is_folder_or_gone = || path.symlink_metadata().ok().is_none_or(|metadata| metadata.is_dir());
    let result = match fs::remove_file(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound && is_folder_or_gone() => {
            fs::remove_dir_all(path).or_else(|_| {
                open_up(path);
                fs::remove_dir_all(path)
            })
        }
        result => result,
    };
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result.on_path("remove", path),
    }
}

/// Undoes a task's `chmod -w` on folders that are the caller's.
fn open_up(folder: &Path) {
    let _ = fs::set_permissions(folder, Permissions::from_mode(0o700));
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            open_up(&entry.path());
        }
    }
}

/// Leaves an empty folder at `path`. One that is there is kept, since it may be mounted.
pub(crate) fn clear_folder(path: &Path, access: Access) -> Result<()> {
    let Ok(metadata) = path.metadata() else { return make_folder(path, access) };
    if metadata.mode() & 0o7777 != access.mode(true) {
        fs::set_permissions(path, Permissions::from_mode(access.mode(true))).on_path("clear", path)?;
    }
    path.read_dir()
        .on_path("clear", path)?
        .try_for_each(|entry| remove(&entry.on_path("clear", path)?.path()))
}

/// The room on the disk that holds `path`, if its file system keeps count.
pub(crate) fn free_bytes(path: &Path) -> Option<u64> {
    let disk = rustix::fs::statvfs(path).ok().filter(|disk| disk.f_blocks > 0)?;
    Some(disk.f_bavail.saturating_mul(disk.f_frsize))
}
