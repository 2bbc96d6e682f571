//! Puts the input folder on this machine's disk, for an engine that will mount it.
//!
//! Small files are copied. Large files and folders are mounted where they are, which leaves even
//! their ctime alone. What cannot be mounted, and long lists, are hard links.

use std::fs;
use std::path::{Path, PathBuf};

use super::in_container;
use crate::Task;
use crate::error::{Error, ErrorKind, Result};
use crate::event::{Cancel, Stream};
use crate::files::{
    Access, DiskFile, Folder, Tree, clear_folder, copy_file, free_bytes, make_folder, write_tree,
};

/// Up to this size, a copy is quicker than a mount.
const COPY_UP_TO_BYTES: u64 = 256 << 10;
/// An input with more files than this, in a list or a folder that cannot be mounted, is linked.
const FEW_FILES: usize = 16;
/// Engines slow down badly past this.
const MOST_MOUNTS: usize = 500;
/// File systems refuse writes a little before their last block is used.
const LEAST_ROOM_BYTES: u64 = 256 << 10;

/// The folders of one worker. Each attempt starts with them empty.
#[derive(Clone, Debug)]
pub(crate) struct Slot {
    pub root: PathBuf,
    pub inputs: PathBuf,
    pub outputs: PathBuf,
}

/// A path of this machine that a task sees.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Mount {
    /// Where it is on this machine.
    pub source: PathBuf,
    /// Where the task sees it.
    pub target: PathBuf,
    /// Whether the task is kept from changing it.
    pub read_only: bool,
}

/// What an engine can do for its task.
#[derive(Clone, Copy)]
pub(super) struct Abilities<'a> {
    /// Whether paths of the caller's can be mounted for this attempt. Asked only if that matters.
    pub can_mount: &'a dyn Fn() -> bool,
    /// Whether the task can read whatever the caller can.
    pub reads_all: bool,
}

impl Slot {
    pub fn new(root: PathBuf) -> Self {
        Self { inputs: root.join("inputs"), outputs: root.join("outputs"), root }
    }

    /// Where a stream that an output is read from is kept.
    pub fn capture(&self, stream: Stream) -> PathBuf {
        self.root.join(stream.name())
    }

    /// Leaves both folders empty. Their private parent keeps other users out.
    pub fn reset(&self, task: &Task) -> Result<()> {
        clear_folder(&self.inputs, input_access(task))?;
        clear_folder(&self.outputs, Access::AnyWrites)
    }

    /// Fails if the disk has filled up: a tool whose writes were cut short may still exit with 0.
    pub fn check_room(&self) -> Result<()> {
        match free_bytes(&self.root) {
            Some(..LEAST_ROOM_BYTES) => {
                let message = format!("the disk that holds `{}` is full", self.outputs.display());
                Err(Error::new(ErrorKind::System, message).note("what the task wrote may be cut short").hint(
                    "`stevo gc --older-than 30d` deletes old runs, and STEVO_HOME can name another disk",
                ))
            }
            _ => Ok(()),
        }
    }

    /// The input folder and the output folder.
    pub(super) fn mounts(&self, task: &Task) -> Vec<Mount> {
        let read_only = !task.has_writable_input();
        vec![
            Mount { source: self.inputs.clone(), target: (&task.input_data_dir).into(), read_only },
            Mount { source: self.outputs.clone(), target: (&task.output_data_dir).into(), read_only: false },
        ]
    }
}

/// A tool that may change one input may also write beside it.
pub(super) fn input_access(task: &Task) -> Access {
    if task.has_writable_input() { Access::AnyWrites } else { Access::AnyReads }
}

/// Fills the slot's input folder, and gives the mounts that complete it.
pub(super) fn stage(
    task: &Task,
    inputs: &Folder,
    slot: &Slot,
    engine: Abilities,
    cancel: &Cancel,
) -> Result<Vec<Mount>> {
    let mut stager = Stager { task, slot, engine, cancel, mounts: Vec::new(), may_link: false };
    for (name, tree) in &inputs.entries {
        let path = slot.inputs.join(name);
        if task.is_writable(name) {
            write_tree(tree, &path, Access::AnyWrites, &mut |file, to| {
                copy_file(file, to, Access::AnyWrites, cancel)
            })?;
        } else {
            stager.input(tree, &path)?;
        }
    }
    Ok(stager.mounts)
}

/// The mounts that a local engine would make, without staging anything.
pub(crate) fn preview_mounts(task: &Task, inputs: &Folder, slot: &Slot, can_mount: bool) -> Vec<Mount> {
    fn walk(tree: &Tree, target: PathBuf, mounts: &mut Vec<Mount>) {
        match (mountable(tree), tree.entries()) {
            (Some(source), _) => mounts.push(Mount { source: source.to_owned(), target, read_only: true }),
            (None, entries) => {
                entries.into_iter().flatten().for_each(|(name, tree)| walk(tree, target.join(name), mounts))
            }
        }
    }
    let mut mounts = slot.mounts(task);
    for (name, tree) in inputs.entries.iter().filter(|(_, tree)| can_mount && !is_many(tree)) {
        if !task.is_writable(name) {
            walk(tree, in_container(&task.input_data_dir, name), &mut mounts);
        }
    }
    mounts
}

/// Where `tree` is, if it is worth a mount of its own.
fn mountable(tree: &Tree) -> Option<&Path> {
    match tree {
        Tree::File(file) if file.stamp.size > COPY_UP_TO_BYTES => Some(file.path.as_path()),
        Tree::Folder(folder) => folder.origin.as_ref().map(|(path, _)| path.as_path()),
        _ => None,
    }
    .filter(|path| fits_in_a_mount(path))
}

/// Podman reads a mount back from a line of CSV that it does not quote.
fn fits_in_a_mount(path: &Path) -> bool {
    path.to_str().is_some_and(|path| !path.contains([',', '"', '\n', '\r']))
}

fn is_many(tree: &Tree) -> bool {
    fn parts(tree: &Tree) -> usize {
        match tree {
            Tree::Folder(folder) if folder.origin.is_none() => folder.entries.values().map(parts).sum(),
            Tree::Bytes(_) => 0,
            _ => 1,
        }
    }
    parts(tree) > FEW_FILES
}

struct Stager<'a> {
    task: &'a Task,
    slot: &'a Slot,
    engine: Abilities<'a>,
    cancel: &'a Cancel,
    mounts: Vec<Mount>,
    /// A hard link is the caller's own file, so it may stand only in a read-only mount.
    may_link: bool,
}

impl Stager<'_> {
    fn input(&mut self, tree: &Tree, path: &Path) -> Result<()> {
        let is_many = is_many(tree);
        let needs_own_mount = self.task.has_writable_input() && is_many && (self.engine.can_mount)();
        self.may_link = !self.task.has_writable_input() || needs_own_mount;
        if needs_own_mount {
            self.mount(path, path);
        }
        self.place(tree, path, is_many)
    }

    fn place(&mut self, tree: &Tree, path: &Path, is_many: bool) -> Result<()> {
        self.cancel.check()?;
        let is_readable = || self.engine.reads_all || tree.is_public();
        if !is_many && is_readable() && self.try_mount(tree, path)? {
            return Ok(());
        }
        match tree {
            Tree::Bytes(bytes) => crate::files::write_file(path, bytes, Access::AnyReads),
            Tree::File(file) => self.file(tree, file, path, is_many),
            Tree::Folder(folder) => {
                make_folder(path, Access::AnyReads)?;
                let is_many = is_many || tree.disk_files() > FEW_FILES;
                folder
                    .entries
                    .iter()
                    .try_for_each(|(name, entry)| self.place(entry, &path.join(name), is_many))
            }
        }
    }

    fn file(&mut self, tree: &Tree, file: &DiskFile, path: &Path, is_many: bool) -> Result<()> {
        if (self.engine.reads_all || tree.is_public()) && (is_many || file.stamp.size > COPY_UP_TO_BYTES) {
            // A link cannot cross file systems, and a mount can.
            if (self.may_link && fs::hard_link(&file.path, path).is_ok()) || self.try_mount(tree, path)? {
                return Ok(());
            }
        }
        copy_file(file, path, Access::AnyReads, self.cancel)
    }

    fn try_mount(&mut self, tree: &Tree, path: &Path) -> Result<bool> {
        let can_mount =
            |_: &&Path| self.mounts.len() < MOST_MOUNTS && fits_in_a_mount(path) && (self.engine.can_mount)();
        let Some(source) = mountable(tree).filter(can_mount) else { return Ok(false) };
        // The engine cannot make a mount point inside a read-only mount.
        let empty = if tree.is_folder() { Folder::default().into() } else { Tree::from(Vec::new()) };
        write_tree(&empty, path, Access::AnyReads, &mut |_, _| Ok(()))?;
        self.mount(source, path);
        Ok(true)
    }

    fn mount(&mut self, source: &Path, staged: &Path) {
        let relative = staged.strip_prefix(&self.slot.inputs).unwrap_or(staged);
        let target = in_container(&self.task.input_data_dir, relative);
        self.mounts.push(Mount { source: source.to_owned(), target, read_only: true });
    }
}
