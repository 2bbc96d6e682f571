//! Files kept once, read-only, under the hash of their content.
//!
//! A run's results are hard links to these. The owner or root can still edit one, so an object is
//! checked against its hash before it is used again.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::process::{getegid, geteuid};

use super::Store;
use crate::error::{Error, ErrorKind, OnPath, Result};
use crate::event::Cancel;
use crate::files::{self, Access, Content, Digests, DiskFile, Folder, Manifest, Stamp, Tree};

pub(crate) struct Objects {
    store: Store,
    digests: Digests,
    /// Where an object is completed.
    scratch: PathBuf,
    /// The permissions that the caller's umask lets through.
    allowed_mode: u32,
}

impl Store {
    pub(super) fn objects_folder(&self) -> PathBuf {
        self.home.join("objects")
    }

    pub(crate) fn object_file(&self, content: &Content) -> PathBuf {
        let suffix = if content.executable { ".x" } else { "" };
        let shard = content.hash.get(..1).unwrap_or_default();
        self.objects_folder().join(format!("{shard}/{}{suffix}", content.hash))
    }
}

impl Objects {
    pub fn new(store: &Store, digests: &Digests, scratch: &Path) -> Result<Self> {
        let scratch = scratch.join("objects");
        // The umask cannot be read without being set, but a new folder shows it.
        files::make_folder(&scratch, Access::Caller)?;
        let allowed_mode = scratch.metadata().on_path("read", &scratch)?.mode() | 0o500;
        Ok(Self { store: store.clone(), digests: digests.clone(), scratch, allowed_mode })
    }

    /// Stores each file of `tree`, and gives the same tree made of objects.
    pub fn add(&self, tree: &Tree, cancel: &Cancel) -> Result<Tree> {
        let hash = match tree {
            Tree::Bytes(bytes) => Digests::of_bytes(bytes),
            Tree::File(file) => self.digests.of_result(file, cancel)?,
            Tree::Folder(folder) => {
                let mut stored = Folder::default();
                for (name, entry) in &folder.entries {
                    stored.insert(name, self.add(entry, cancel)?);
                }
                return Ok(stored.into());
            }
        };
        let executable = matches!(tree, Tree::File(file) if file.is_executable());
        let content = Content { hash, size: tree.size(), executable };
        match self.intact(&content, cancel) {
            Some(object) => Ok(object.into()),
            None => self.insert(tree, &content, cancel).map(Tree::from),
        }
    }

    pub fn add_bytes(&self, bytes: Vec<u8>, cancel: &Cancel) -> Result<Content> {
        let content =
            Content { hash: Digests::of_bytes(&bytes), size: bytes.len() as u64, executable: false };
        if self.intact(&content, cancel).is_none() {
            self.insert(&bytes.into(), &content, cancel)?;
        }
        Ok(content)
    }

    /// The objects that `manifest` names, unless one is missing or damaged.
    pub fn get(&self, manifest: &Manifest, cancel: &Cancel) -> Option<Tree> {
        match manifest {
            Manifest::File(content) => self.intact(content, cancel).map(Tree::from),
            Manifest::Folder(entries) => {
                let entries =
                    entries.iter().map(|(name, entry)| Some((name.0.clone(), self.get(entry, cancel)?)));
                Some(Folder { entries: entries.collect::<Option<_>>()?, ..Folder::default() }.into())
            }
        }
    }

    /// Makes `to` a read-only file with the content of `file`, which takes no space if that is an object.
    pub fn link(&self, file: &DiskFile, to: &Path, cancel: &Cancel) -> Result<()> {
        let Some(content) = file.content() else { return self.take(&file.clone().into(), to, cancel) };
        let object = match fs::hard_link(&file.path, to) {
            Ok(()) => file.clone(),
            // A file system allows only so many links, so a copy becomes the object.
            Err(error) if error.kind() == std::io::ErrorKind::TooManyLinks => {
                let copy = self.insert(&file.clone().into(), &content, cancel)?;
                fs::hard_link(&copy.path, to).on_path("write", to).map(|()| copy)?
            }
            Err(_) => return self.take(&file.clone().into(), to, cancel),
        };
        self.digests.remember(to, &object.stamp, &content.hash);
        Ok(())
    }

    /// Removes the large files that a task has `written`, once they are `stored` and delivered. If that were
    /// left until later, it would change the ctime of their objects, and the next call would hash them again.
    pub fn release(&self, written: &Tree, stored: &Tree) -> Result<()> {
        written.each_disk_file(&mut |file| match file.disposable && self.digests.saves(&file.stamp) {
            true => files::remove(&file.path),
            false => Ok(()),
        })?;
        stored.each_disk_file(&mut |object| {
            if let Some(hash) = &object.stored_as {
                self.digests.remember(&object.path, &object.stamp, hash);
            }
            Ok(())
        })
    }

    fn intact(&self, content: &Content, cancel: &Cancel) -> Option<DiskFile> {
        let object = self.listed(content).ok().filter(|object| object.stamp.size == content.size)?;
        let hash = self.digests.of_result(&object, cancel).ok().filter(|hash| *hash == content.hash)?;
        self.digests.remember(&object.path, &object.stamp, &hash);
        Some(object)
    }

    fn listed(&self, content: &Content) -> Result<DiskFile> {
        let path = self.store.object_file(content);
        let metadata = path.metadata().on_path("read", &path)?;
        Ok(DiskFile { stored_as: Some(content.hash.clone()), ..DiskFile::new(path, &metadata) })
    }

    fn insert(&self, file: &Tree, content: &Content, cancel: &Cancel) -> Result<DiskFile> {
        let draft = self.scratch.join(format!("{:x}", fastrand::u64(..)));
        self.take(file, &draft, cancel)?;
        let path = self.store.object_file(content);
        if fs::rename(&draft, &path).is_err() {
            files::private_folder(path.parent().unwrap_or(&path))?;
            fs::rename(&draft, &path).on_path("write", &path)?;
        }
        let object = self.listed(content)?;
        self.digests.remember(&path, &object.stamp, &content.hash);
        Ok(object)
    }

    /// Makes `to` the caller's own read-only file. A file that a task wrote is not copied, if the caller may own it.
    fn take(&self, file: &Tree, to: &Path, cancel: &Cancel) -> Result<()> {
        let caller = (geteuid().as_raw(), getegid().as_raw());
        let mut mode = 0o444;
        files::write_tree(file, to, Access::Caller, &mut |file, to| {
            if file.is_executable() {
                mode = 0o555;
            }
            let chown = || std::os::unix::fs::lchown(&file.path, Some(caller.0), Some(caller.1)).is_ok();
            if file.disposable && (file.owner == caller || chown()) && fs::hard_link(&file.path, to).is_ok() {
                return Ok(());
            }
            files::copy_file(file, to, Access::Caller, cancel)?;
            // Its hash was taken before the copy, and another command can replace a file in `--out`.
            let now = || file.path.metadata().map(|metadata| Stamp::of(&metadata));
            let is_own = file.disposable || file.stored_as.is_some();
            if is_own || now().is_ok_and(|now| (now.id(), now.size) == (file.stamp.id(), file.stamp.size)) {
                return Ok(());
            }
            Err(Error::new(
                ErrorKind::System,
                format!("`{}` changed while it was stored", file.path.display()),
            ))
        })?;
        fs::set_permissions(to, Permissions::from_mode(mode & self.allowed_mode)).on_path("write", to)
    }
}
