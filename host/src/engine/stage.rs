//! Puts the input folder on this machine's disk, for an engine that will mount it.
//!
//! Small files are copied. Large files and folders are mounted where they are, which leaves even
//! their ctime alone. What cannot be mounted, and long lists, are hard links. That is decided once,
//! as a list of steps, which a run applies and `--dry-run` only reads.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::Slot;
use crate::Task;
use crate::error::{OnPath, Result};
use crate::event::Cancel;
use crate::files::{
    Access, DiskFile, Folder, HardLinks, Tree, copy_file, make_folder, write_file, write_tree,
};

/// Up to this size, a copy is quicker than a mount.
const COPY_UP_TO_BYTES: u64 = 256 << 10;
/// An input with more files than this, in a list or a folder that cannot be mounted, is linked.
const FEW_FILES: usize = 16;
/// Engines slow down badly past this.
const MAX_MOUNTS: usize = 500;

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

/// What an engine can do for its task. An answer may take time, so each is asked only if it matters.
#[derive(Clone, Copy)]
pub(super) struct Abilities<'a> {
    /// Whether a path of this machine can be mounted inside the input folder.
    pub can_mount: &'a dyn Fn(&Path) -> bool,
    /// Whether the task can read the caller's files with the owner and the mode that they have.
    pub can_read: &'a dyn Fn(&Tree) -> bool,
}

/// What to put at one path of the input folder.
enum Step<'t> {
    Folder,
    Copy(&'t Tree, Access),
    /// A link cannot cross file systems. The file is then mounted if it can be, and else copied.
    Link(&'t Tree, &'t DiskFile),
    MountPoint {
        is_folder: bool,
    },
}

/// Fills the slot's input folder, and gives the mounts that complete it.
pub(super) fn stage(
    task: &Task,
    inputs: &Folder,
    slot: &Slot,
    engine: Abilities,
    cancel: &Cancel,
) -> Result<Vec<Mount>> {
    let mut stager = Stager::plan(task, inputs, slot, engine);
    for (path, step) in std::mem::take(&mut stager.steps) {
        cancel.check()?;
        stager.apply(&path, &step, cancel)?;
    }
    Ok(stager.mounts)
}

/// The mounts that a local engine would make, without staging anything.
pub(crate) fn preview_mounts(task: &Task, inputs: &Folder, slot: &Slot, can_mount: bool) -> Vec<Mount> {
    let engine = Abilities { can_mount: &|_| can_mount, can_read: &|_| true };
    [slot.mounts(task), Stager::plan(task, inputs, slot, engine).mounts].concat()
}

struct Stager<'a> {
    task: &'a Task,
    slot: &'a Slot,
    engine: Abilities<'a>,
    /// Each with its path on this machine.
    steps: Vec<(PathBuf, Step<'a>)>,
    mounts: Vec<Mount>,
    copies: HardLinks,
    /// Where the task sees each file that was mounted because it could not be linked.
    late_mounts: HashMap<PathBuf, PathBuf>,
}

impl<'a> Stager<'a> {
    /// Decides every step, and writes nothing.
    fn plan(task: &'a Task, inputs: &'a Folder, slot: &'a Slot, engine: Abilities<'a>) -> Self {
        let (copies, late_mounts) = (HardLinks::default(), HashMap::new());
        let mut stager =
            Self { task, slot, engine, steps: Vec::new(), mounts: Vec::new(), copies, late_mounts };
        let is_read_only = !task.has_writable_input();
        for (name, tree) in &inputs.entries {
            let path = slot.inputs.join(name);
            if task.is_writable(name) {
                stager.steps.push((path, Step::Copy(tree, Access::AnyWrites)));
                continue;
            }
            let is_many = separate_paths(tree) > FEW_FILES;
            // A hard link is the caller's own file, so it may stand only in a read-only mount.
            let may_link = is_read_only || (is_many && stager.add_mount(&path, &path));
            stager.plan_tree(tree, path, is_many, may_link);
        }
        stager
    }

    fn plan_tree(&mut self, tree: &'a Tree, path: PathBuf, is_many: bool, may_link: bool) {
        let is_worth_a_link = |file: &DiskFile| is_many || file.stamp.size > COPY_UP_TO_BYTES;
        let prefers_mount = !is_many || (!may_link && !tree.is_folder());
        if prefers_mount && let Some(step) = self.mount_step(tree, &path) {
            return self.steps.push((path, step));
        }
        match tree {
            Tree::File(file) if may_link && is_worth_a_link(file) && (self.engine.can_read)(tree) => {
                self.steps.push((path, Step::Link(tree, file)));
            }
            Tree::File(_) | Tree::Bytes(_) => self.steps.push((path, Step::Copy(tree, Access::AnyReads))),
            Tree::Folder(folder) => {
                self.steps.push((path.clone(), Step::Folder));
                let is_many = is_many || tree.disk_files() > FEW_FILES;
                for (name, entry) in &folder.entries {
                    self.plan_tree(entry, path.join(name), is_many, may_link);
                }
            }
        }
    }

    /// Adds a mount for `tree`, if it is worth one and can have one.
    fn mount_step(&mut self, tree: &Tree, path: &Path) -> Option<Step<'a>> {
        let source = match tree {
            Tree::File(file) if file.stamp.size > COPY_UP_TO_BYTES => &file.path,
            Tree::Folder(folder) => &folder.origin.as_ref()?.0,
            _ => return None,
        };
        let is_added = (self.engine.can_read)(tree) && self.add_mount(source, path);
        is_added.then(|| Step::MountPoint { is_folder: tree.is_folder() })
    }

    fn add_mount(&mut self, source: &Path, staged: &Path) -> bool {
        let relative = staged.strip_prefix(&self.slot.inputs).unwrap_or(staged);
        let target = Path::new(&self.task.input_data_dir).join(relative);
        let can_mount = self.mounts.len() < MAX_MOUNTS
            && fits_in_a_mount(source)
            && fits_in_a_mount(&target)
            && (self.engine.can_mount)(source);
        if can_mount {
            self.mounts.push(Mount { source: source.to_owned(), target, read_only: true });
        }
        can_mount
    }

    fn apply(&mut self, path: &Path, step: &Step<'a>, cancel: &Cancel) -> Result<()> {
        match *step {
            // The engine cannot make a mount point inside a read-only mount.
            Step::Folder | Step::MountPoint { is_folder: true } => make_folder(path, Access::AnyReads),
            Step::MountPoint { is_folder: false } => write_file(path, &[], Access::AnyReads),
            Step::Copy(tree, access) => {
                write_tree(tree, path, access, &mut |file, to| match self.copies.earlier_path(file, to) {
                    Some(first) if std::fs::hard_link(first, to).is_ok() => Ok(()),
                    _ => copy_file(file, to, access, cancel),
                })
            }
            Step::Link(_, file) if file.link_input(path).is_ok() => Ok(()),
            // Mounts are scarce in a long list, so a file's second name takes none.
            Step::Link(_, file) if file.has_two_names && self.late_mounts.contains_key(&file.path) => {
                std::os::unix::fs::symlink(&self.late_mounts[&file.path], path).on_path("write", path)
            }
            Step::Link(tree, file) => {
                let step = self.mount_step(tree, path);
                if let Some(mount) = self.mounts.last().filter(|_| step.is_some()) {
                    self.late_mounts.insert(file.path.clone(), mount.target.clone());
                }
                let step = step.unwrap_or(Step::Copy(tree, Access::AnyReads));
                self.apply(path, &step, cancel)
            }
        }
    }
}

/// Podman reads a mount back from a line of CSV that it does not quote.
fn fits_in_a_mount(path: &Path) -> bool {
    path.to_str().is_some_and(|path| !path.contains([',', '"', '\n', '\r']))
}

/// How many mounts it would take to show all of `tree`.
fn separate_paths(tree: &Tree) -> usize {
    match tree {
        Tree::Folder(folder) if folder.origin.is_none() => folder.entries.values().map(separate_paths).sum(),
        Tree::Bytes(_) => 0,
        _ => 1,
    }
}
