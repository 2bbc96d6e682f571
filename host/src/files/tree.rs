//! A file or folder, listed once, with every link followed. Staging, hashing, converters and
//! results all work from this list, so they agree on what is there.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use super::{Digest, Stamp};
use crate::error::{Error, OnPath, Result};
use crate::limits::{TREE_DEPTH, TREE_ENTRIES};

/// Cheap to clone.
#[derive(Clone, Debug)]
pub(crate) enum Tree {
    Bytes(Arc<[u8]>),
    File(Arc<DiskFile>),
    Folder(Arc<Folder>),
}

#[derive(Clone, Debug)]
pub(crate) struct DiskFile {
    /// Its last part is no link.
    pub path: PathBuf,
    pub stamp: Stamp,
    pub mode: u32,
    pub owner: (u32, u32),
    /// Whether a task wrote it and nothing else names it, so that a result may take it over.
    pub disposable: bool,
    /// Its hash, if it is one of the store's objects.
    pub stored_as: Option<Digest>,
    /// Whether this very entry is at a second path of the input folder.
    pub has_two_names: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Folder {
    pub entries: BTreeMap<OsString, Tree>,
    /// A folder that shows the same content when it is mounted alone, and that folder's mode.
    pub origin: Option<(PathBuf, u32)>,
    /// The folder that it is a listing of, as it was then.
    pub listed: Option<(PathBuf, Stamp)>,
}

impl DiskFile {
    pub fn new(path: PathBuf, metadata: &Metadata) -> Self {
        let owner = (metadata.uid(), metadata.gid());
        Self {
            path,
            stamp: Stamp::of(metadata),
            mode: metadata.mode(),
            owner,
            disposable: false,
            stored_as: None,
            has_two_names: false,
        }
    }

    pub fn is_executable(&self) -> bool {
        self.mode & 0o111 != 0
    }

    /// Hard-links an input, without making it look edited.
    pub fn link_input(&self, to: &Path) -> std::io::Result<()> {
        self.stamp.expect_links();
        fs::hard_link(&self.path, to)
    }
}

impl Folder {
    pub fn insert(&mut self, name: impl Into<OsString>, tree: impl Into<Tree>) {
        self.entries.insert(name.into(), tree.into());
    }

    /// Puts `tree` at a relative path, with the folders on the way.
    pub fn insert_at(&mut self, path: &Path, tree: Tree) {
        let mut parts = path.iter();
        let Some(first) = parts.next() else { return };
        if parts.as_path().as_os_str().is_empty() {
            return self.insert(first, tree);
        }
        if let Tree::Folder(inner) =
            self.entries.entry(first.into()).or_insert_with(|| Self::default().into())
        {
            Arc::make_mut(inner).insert_at(parts.as_path(), tree);
        }
    }
}

impl Tree {
    /// Lists a path of the caller's.
    pub fn scan(path: &Path) -> Result<Self> {
        let path = path.canonicalize().on_given_path("find", path)?;
        let metadata = path.metadata().on_given_path("read", &path)?;
        let mut scan = Scan { budget: Budget::default(), ancestors: Vec::new(), is_mountable: true };
        let mut tree = scan.entry(path, &metadata)?;
        if let (Self::Folder(folder), false) = (&mut tree, scan.is_mountable) {
            forget_origins(Arc::make_mut(folder));
        }
        Ok(tree)
    }

    /// The same file, to be put at two paths with its content written once.
    pub fn with_two_names(self) -> Self {
        match self {
            Self::File(file) => DiskFile { has_two_names: true, ..Arc::unwrap_or_clone(file) }.into(),
            other => other,
        }
    }

    pub fn entries(&self) -> Option<&BTreeMap<OsString, Self>> {
        match self {
            Self::Folder(folder) => Some(&folder.entries),
            _ => None,
        }
    }

    pub fn is_folder(&self) -> bool {
        self.entries().is_some()
    }

    pub fn get(&self, name: impl AsRef<OsStr>) -> Option<&Self> {
        self.entries()?.get(name.as_ref())
    }

    /// The bytes of all its files.
    pub fn size(&self) -> u64 {
        match self {
            Self::Bytes(bytes) => bytes.len() as u64,
            Self::File(file) => file.stamp.size,
            Self::Folder(folder) => folder.entries.values().map(Self::size).sum(),
        }
    }

    pub fn disk_files(&self) -> usize {
        match self {
            Self::Bytes(_) => 0,
            Self::File(_) => 1,
            Self::Folder(folder) => folder.entries.values().map(Self::disk_files).sum(),
        }
    }

    /// Gives each of its files on disk to `visit`.
    pub fn each_disk_file(&self, visit: &mut dyn FnMut(&DiskFile) -> Result<()>) -> Result<()> {
        match self {
            Self::Bytes(_) => Ok(()),
            Self::File(file) => visit(file),
            Self::Folder(folder) => folder.entries.values().try_for_each(|entry| entry.each_disk_file(visit)),
        }
    }

    pub fn any_disk_file(&self, is_wanted: &dyn Fn(&DiskFile) -> bool) -> bool {
        match self {
            Self::Bytes(_) => false,
            Self::File(file) => is_wanted(file),
            Self::Folder(folder) => folder.entries.values().any(|entry| entry.any_disk_file(is_wanted)),
        }
    }

    /// Whether any user could read all of it where it is.
    pub fn is_public(&self) -> bool {
        match self {
            Self::Bytes(_) => true,
            Self::File(file) => file.mode & 0o444 == 0o444,
            Self::Folder(folder) => {
                folder.origin.as_ref().is_none_or(|(_, mode)| mode & 0o555 == 0o555)
                    && folder.entries.values().all(Self::is_public)
            }
        }
    }

    /// A file's content.
    pub fn open(&self) -> Result<Box<dyn std::io::Read + Send>> {
        match self {
            Self::Bytes(bytes) => Ok(Box::new(std::io::Cursor::new(Arc::clone(bytes)))),
            Self::File(file) => Ok(Box::new(fs::File::open(&file.path).on_path("read", &file.path)?)),
            Self::Folder(_) => Err(Error::task("it is a folder, not a file")),
        }
    }
}

impl From<Vec<u8>> for Tree {
    fn from(bytes: Vec<u8>) -> Self {
        Self::Bytes(bytes.into())
    }
}

impl From<String> for Tree {
    fn from(text: String) -> Self {
        text.into_bytes().into()
    }
}

impl From<DiskFile> for Tree {
    fn from(file: DiskFile) -> Self {
        Self::File(Arc::new(file))
    }
}

impl From<Folder> for Tree {
    fn from(folder: Folder) -> Self {
        Self::Folder(Arc::new(folder))
    }
}

fn forget_origins(folder: &mut Folder) {
    folder.origin = None;
    for entry in folder.entries.values_mut() {
        if let Tree::Folder(inner) = entry {
            forget_origins(Arc::make_mut(inner));
        }
    }
}

/// Counts the entries of one tree against the limits.
#[derive(Default)]
pub(crate) struct Budget {
    entries: usize,
}

impl Budget {
    pub fn spend(&mut self, depth: usize) -> Result<()> {
        self.entries += 1;
        if self.entries > TREE_ENTRIES {
            let message = format!("it holds more than the limit of {TREE_ENTRIES} files and folders");
            Err(Error::request(message).hint("pack them into an archive"))
        } else if depth > TREE_DEPTH {
            Err(Error::request(format!("its folders nest deeper than the limit of {TREE_DEPTH}")))
        } else {
            Ok(())
        }
    }
}

struct Scan {
    budget: Budget,
    /// The device and inode of each folder above, outermost first.
    ancestors: Vec<(u64, u64)>,
    /// A mount does not show what a link outside it leads to, and does not protect a mount below.
    is_mountable: bool,
}

impl Scan {
    fn entry(&mut self, path: PathBuf, metadata: &Metadata) -> Result<Tree> {
        self.budget.spend(self.ancestors.len())?;
        if metadata.is_symlink() {
            return self.link(&path);
        }
        self.is_mountable &= self.ancestors.first().is_none_or(|(device, _)| *device == metadata.dev());
        if metadata.is_dir() {
            self.folder(path, metadata)
        } else if metadata.is_file() {
            Ok(DiskFile::new(path, metadata).into())
        } else {
            Err(Error::request(format!("`{}` is a pipe, a socket or a device", path.display())))
        }
    }

    fn link(&mut self, link: &Path) -> Result<Tree> {
        let target = link.read_link().on_given_path("read the link", link)?;
        let mut parts = target.components().filter(|part| *part != Component::CurDir).peekable();
        let climbs = std::iter::from_fn(|| parts.next_if_eq(&Component::ParentDir)).count();
        self.is_mountable &=
            climbs < self.ancestors.len() && parts.all(|part| matches!(part, Component::Normal(_)));

        let path = link.canonicalize().on_given_path("follow the link", link)?;
        let metadata = path.metadata().on_given_path("follow the link", link)?;
        if self.ancestors.contains(&(metadata.dev(), metadata.ino())) {
            return Err(Error::request(format!(
                "the link `{}` leads to a folder that holds it",
                link.display()
            )));
        }
        self.entry(path, &metadata)
    }

    fn folder(&mut self, path: PathBuf, metadata: &Metadata) -> Result<Tree> {
        self.ancestors.push((metadata.dev(), metadata.ino()));
        let mut entries = BTreeMap::new();
        for entry in path.read_dir().on_given_path("read", &path)? {
            let entry = entry.on_given_path("read", &path)?;
            let path = entry.path();
            let metadata = entry.metadata().on_given_path("read", &path)?;
            entries.insert(entry.file_name(), self.entry(path, &metadata)?);
        }
        self.ancestors.pop();
        let listed = Some((path.clone(), Stamp::of(metadata)));
        Ok(Folder { entries, origin: Some((path, metadata.mode())), listed }.into())
    }
}

pub(crate) fn is_file_name(name: &str) -> bool {
    !matches!(name, "" | "." | "..") && name.len() <= 255 && !name.contains(['/', '\0'])
}
