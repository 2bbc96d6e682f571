//! The task's two folders as the task saw them.
//!
//! The task controlled the output folder, so no link in it is ever given to the system to follow.
//! Each is resolved here, a name at a time, among the container's paths.

use std::ffi::OsString;
use std::fs::Metadata;
use std::io::ErrorKind::{NotADirectory, NotFound};
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use crate::Task;
use crate::engine::Slot;
use crate::error::{Error, OnPath, Result};
use crate::files::{Budget, DiskFile, Folder, Tree};

/// As Linux allows.
const MOST_LINKS: usize = 40;

pub(super) struct View<'a> {
    pub task: &'a Task,
    pub inputs: &'a Folder,
    pub slot: &'a Slot,
}

/// What is at one path of the container.
enum Found<'a> {
    Nothing,
    /// A read-only input, which is as it was listed before the run.
    Input(&'a Tree),
    /// Something that the task could write, with its path on this machine.
    Written(PathBuf, Metadata),
    /// A folder on the way to one of the two.
    Above,
    Outside,
}

impl<'a> View<'a> {
    /// What `path` leads to, unless nothing is there. A relative path starts at the output folder.
    pub fn load(&self, path: &Path) -> Result<Option<Tree>> {
        let path = Path::new(&self.task.output_data_dir).join(path);
        self.resolve(&path, &mut Walk::default())
    }

    /// The same for a file that stevo wrote itself.
    pub fn captured(path: PathBuf) -> Result<Tree> {
        let metadata = path.metadata().on_path("read", &path)?;
        Ok(DiskFile { disposable: true, ..DiskFile::new(path, &metadata) }.into())
    }

    fn resolve(&self, start: &Path, walk: &mut Walk) -> Result<Option<Tree>> {
        let mut pending: Vec<OsString> = start.iter().rev().map(OsString::from).collect();
        let mut path = PathBuf::new();
        let mut links: Vec<(PathBuf, PathBuf)> = Vec::new();
        let refuse = |links: &[(PathBuf, PathBuf)], why: &str| {
            let subject = match links.first() {
                Some((link, target)) => format!("the link `{}`, to `{}`,", link.display(), target.display()),
                None => format!("`{}`", start.display()),
            };
            Error::task(format!("{subject} {why}"))
        };
        let outside = "leads outside the input and output folders";
        while let Some(name) = pending.pop() {
            match Path::new(&name).components().next() {
                Some(Component::ParentDir) => drop(path.pop()),
                Some(Component::CurDir) | None => {}
                Some(part) => path.push(part),
            }
            match self.look(&path)? {
                Found::Nothing if links.is_empty() => return Ok(None),
                Found::Nothing => return Err(refuse(&links, "leads nowhere")),
                Found::Outside => {
                    return Err(refuse(&links, outside).hint("copy the file instead of linking it"));
                }
                Found::Written(here, metadata) if metadata.is_symlink() => {
                    let target = here.read_link().on_path("read", &here)?;
                    pending.extend(target.iter().rev().map(OsString::from));
                    links.push((path.clone(), target));
                    if links.len() > MOST_LINKS {
                        return Err(refuse(&links, "goes round in a circle"));
                    }
                    path.pop();
                }
                _ if !pending.is_empty() => {}
                Found::Above => return Err(refuse(&links, outside)),
                Found::Input(tree) => return Ok(Some(tree.clone())),
                Found::Written(..) if walk.ancestors.contains(&path) => {
                    return Err(refuse(&links, "leads to a folder that holds it"));
                }
                Found::Written(here, metadata) => return self.written(path, here, &metadata, walk).map(Some),
            }
        }
        Ok(None)
    }

    /// No part of `path` before the last is a link.
    fn look(&self, path: &Path) -> Result<Found<'a>> {
        let (input_dir, output_dir) =
            (Path::new(&self.task.input_data_dir), Path::new(&self.task.output_data_dir));
        let here = if let Ok(relative) = path.strip_prefix(output_dir) {
            self.slot.outputs.join(relative)
        } else if let Ok(relative) = path.strip_prefix(input_dir) {
            let mut names = relative.iter();
            let Some(first) = names.next() else { return Ok(Found::Above) };
            match self.inputs.entries.get(first) {
                Some(input) if !self.task.is_writable(first) => {
                    return Ok(names.try_fold(input, Tree::get).map_or(Found::Nothing, Found::Input));
                }
                _ => self.slot.inputs.join(relative),
            }
        } else {
            let is_above = input_dir.starts_with(path) || output_dir.starts_with(path);
            return Ok(if is_above { Found::Above } else { Found::Outside });
        };
        match here.symlink_metadata() {
            Err(error) if matches!(error.kind(), NotFound | NotADirectory) => Ok(Found::Nothing),
            metadata => Ok(Found::Written(here.clone(), metadata.on_given_path("read", &here)?)),
        }
    }

    fn written(&self, path: PathBuf, here: PathBuf, metadata: &Metadata, walk: &mut Walk) -> Result<Tree> {
        walk.budget.spend(walk.ancestors.len())?;
        if metadata.is_file() {
            return Ok(DiskFile { disposable: metadata.nlink() == 1, ..DiskFile::new(here, metadata) }.into());
        } else if !metadata.is_dir() {
            return Err(Error::task(format!(
                "`{}` is a pipe, a socket or a device, which is refused",
                path.display()
            )));
        }
        walk.ancestors.push(path.clone());
        let mut folder = Folder::default();
        for entry in here.read_dir().on_given_path("read", &here)? {
            let entry = entry.on_path("read", &here)?;
            let (name, metadata) =
                (entry.file_name(), entry.metadata().on_given_path("read", &entry.path())?);
            let is_plain = !metadata.is_symlink();
            let tree = match is_plain {
                true => Some(self.written(path.join(&name), entry.path(), &metadata, walk)?),
                false => self.resolve(&path.join(&name), walk)?,
            };
            folder.entries.extend(tree.map(|tree| (name, tree)));
        }
        walk.ancestors.pop();
        Ok(folder.into())
    }
}

#[derive(Default)]
struct Walk {
    budget: Budget,
    /// The folders being listed, outermost first.
    ancestors: Vec<PathBuf>,
}
