//! Tar streams, for engines that cannot see this machine's paths.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use tar::{Builder, EntryType, Header};

use super::{Access, Budget, HardLinks, Tree};

fn header(kind: EntryType, mode: u32, size: u64, modified: SystemTime) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(modified.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs());
    header
}

/// Adds each tree under its relative path.
pub(crate) fn pack(
    archive: &mut Builder<impl Write>,
    trees: impl IntoIterator<Item = (PathBuf, Tree, Access)>,
) -> io::Result<()> {
    // Links are found by address, so all trees must live until the end.
    let (trees, mut links) = (Vec::from_iter(trees), HardLinks::default());
    trees.iter().try_for_each(|(name, tree, access)| pack_tree(archive, name, tree, *access, &mut links))
}

fn pack_tree(
    archive: &mut Builder<impl Write>,
    name: &Path,
    tree: &Tree,
    access: Access,
    links: &mut HardLinks,
) -> io::Result<()> {
    match tree {
        Tree::Bytes(bytes) => {
            let mut header = header(EntryType::Regular, access.mode(false), tree.size(), SystemTime::now());
            archive.append_data(&mut header, name, &**bytes)
        }
        Tree::File(file) => {
            let mode = access.mode(file.is_executable());
            if let Some(first) = links.earlier_path(file, name) {
                return archive.append_link(
                    &mut header(EntryType::Link, mode, 0, file.stamp.modified()),
                    name,
                    first,
                );
            }
            let mut header = header(EntryType::Regular, mode, tree.size(), file.stamp.modified());
            let mut content = File::open(&file.path)?.take(tree.size());
            archive.append_data(&mut header, name, &mut content)?;
            match content.limit() {
                0 => Ok(()),
                _ => Err(io::Error::other(format!("`{}` shrank while it was read", file.path.display()))),
            }
        }
        Tree::Folder(folder) => {
            let mut header = header(EntryType::Directory, access.mode(true), 0, SystemTime::now());
            archive.append_data(&mut header, name, io::empty())?;
            folder
                .entries
                .iter()
                .try_for_each(|(entry, tree)| pack_tree(archive, &name.join(entry), tree, access, links))
        }
    }
}

/// Unpacks an archive of one folder into the empty folder `into`, without that folder's own name.
///
/// The archive is untrusted. Links are kept as links and never written through, and a FIFO stands
/// for each special file, so that the result can be judged as a local output folder is.
pub(crate) fn unpack(archive: impl Read, into: &Path) -> io::Result<()> {
    let mut budget = Budget::default();
    for entry in tar::Archive::new(archive).entries()? {
        let mut entry = entry?;
        let Some(path) = destination(&entry.path()?, into)? else { continue };
        budget.spend(0).map_err(|error| io::Error::other(error.message().to_owned()))?;
        let target = entry.link_name()?.unwrap_or_default().into_owned();
        match entry.header().entry_type() {
            EntryType::Directory => fs::create_dir(&path)?,
            EntryType::Symlink => std::os::unix::fs::symlink(target, &path)?,
            EntryType::Link => fs::hard_link(destination(&target, into)?.unwrap_or_default(), &path)?,
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                let mode = entry.header().mode()? & 0o755 | 0o600;
                let mut file = File::options().write(true).create_new(true).mode(mode).open(&path)?;
                let mut content = io::BufReader::with_capacity(256 << 10, &mut entry);
                if io::copy(&mut content, &mut file)? != entry.size() {
                    return Err(io::ErrorKind::UnexpectedEof.into());
                }
            }
            _ => make_fifo(&path)?,
        }
    }
    Ok(())
}

#[cfg(target_os = "linux")]
fn make_fifo(path: &Path) -> io::Result<()> {
    Ok(rustix::fs::mkfifoat(rustix::fs::CWD, path, rustix::fs::Mode::RUSR)?)
}

#[cfg(not(target_os = "linux"))]
fn make_fifo(path: &Path) -> io::Result<()> {
    Err(io::Error::other(format!("`{}` is a pipe or a device", path.display())))
}

/// Where an entry goes; nowhere for the top folder itself.
fn destination(name: &Path, into: &Path) -> io::Result<Option<PathBuf>> {
    let mut path = None;
    for part in name.components().skip(1) {
        let parent: &mut PathBuf = path.get_or_insert_with(|| into.to_owned());
        match part {
            Component::Normal(part) if parent.symlink_metadata()?.is_dir() => parent.push(part),
            _ => return Err(io::Error::other(format!("the entry `{}` leaves its folder", name.display()))),
        }
    }
    Ok(path)
}
