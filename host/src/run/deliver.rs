//! Puts results in their place: whole, the caller's own, and never over what is there unasked.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rustix::process::{getegid, geteuid};

use super::{Call, Results, Session, publish};
use crate::engine::Remainder;
use crate::error::{Error, OnPath, Result};
use crate::files::{self, Access, Digest, DiskFile, Folder, Tree, fingerprint};
use crate::remote::{Location, Object, uri_in};
use crate::runtime::block_on;
use crate::{Outputs, Runner, Store, Task};

/// Results that are written beside their place, and appear there on [`commit`](Self::commit).
pub(crate) struct Delivery {
    /// With the paths that they will have.
    pub values: Outputs,
    pub target: PathBuf,
    /// Holds the files, if there are any. It is removed on drop.
    pub draft: Option<PathBuf>,
    /// The fingerprint of files that went to a bucket, where they already show.
    published: Option<Digest>,
    /// The places of the File and Dir results that it has none for. What is there would pass for its own.
    vacant: Vec<PathBuf>,
}

/// What drafts in a caller's folder are called, so that those of a killed run can be found.
pub(super) fn draft_prefix(run: &str) -> String {
    format!(".stevo-{run}")
}

/// Refuses, before anything runs, an `--out` that could not take results.
pub(crate) fn check_out_folder(runner: &Runner, out: &Path) -> Result<()> {
    if let Some(uri) = uri_in(out) {
        return publish::check(&Location::parse(uri)?);
    }
    let out = std::path::absolute(out).on_given_path("find", out)?;
    let refuse = |why: &str| Err(Error::request(format!("cannot put results in `{}`: {why}", out.display())));
    let nearest = out.ancestors().find(|folder| folder.symlink_metadata().is_ok()).unwrap_or(&out);
    if Store::new(runner.config()).owns(&out) {
        refuse("`gc` would delete them there")
    } else if out.to_str().is_none() {
        refuse("the path is not UTF-8")
    } else if !nearest.is_dir() {
        refuse(&format!("`{}` is not a folder", nearest.display()))
    } else {
        rustix::fs::access(nearest, rustix::fs::Access::WRITE_OK).on_given_path("write to", nearest)
    }
}

/// The refusal for the first result that would replace something in `folder`, or why that is not known.
pub(crate) fn first_clash(task: &Task, folder: &Path) -> Option<Error> {
    match uri_in(folder) {
        Some(uri) => objects_at(task, uri).map_or_else(Some, |taken| Some(clash(&taken.first()?.location))),
        None => {
            let taken =
                file_names(task).map(|name| folder.join(name)).find(|path| path.symlink_metadata().is_ok());
            Some(clash(&taken?.display()))
        }
    }
}

pub(super) fn clash(taken: &impl std::fmt::Display) -> Error {
    Error::request(format!("`{taken}` already exists")).hint("pass --force to replace it")
}

/// The outputs that take a place in a folder of results.
fn file_names(task: &Task) -> impl Iterator<Item = &String> {
    task.outputs.iter().filter(|(_, output)| output.ty.holds_paths()).map(|(name, _)| name)
}

fn objects_at(task: &Task, uri: &str) -> Result<Vec<Object>> {
    block_on(publish::existing(&Location::parse(uri)?, file_names(task)))
}

/// The task's File and Dir results in `folder`, without whatever else the caller has put there, and
/// their [fingerprint](Delivery::fingerprints). Those in a bucket stay there, and are not in the tree.
pub(crate) fn results_in(task: &Task, folder: &Path) -> Option<(Folder, Digest)> {
    let mut files = Folder::default();
    if let Some(uri) = uri_in(folder) {
        return Some((files, publish::fingerprint(&objects_at(task, uri).ok()?)));
    }
    for name in file_names(task).filter(|name| folder.join(name).exists()) {
        files.insert(name, Tree::scan(&folder.join(name)).ok()?);
    }
    Some((files.clone(), fingerprint(&files.into())))
}

/// For each result, the fingerprint of a folder that holds it alone.
pub(crate) fn part_fingerprints(files: &Folder) -> impl Iterator<Item = Digest> {
    files.entries.iter().map(|(name, tree)| {
        let mut alone = Folder::default();
        alone.insert(name, tree.clone());
        fingerprint(&alone.into())
    })
}

impl Delivery {
    /// For results whose files, if they have any, are already where they belong.
    pub fn in_place(session: &Session, mut values: Outputs, row: Option<u64>) -> Self {
        let target = session.result_folder(row);
        values.move_paths(&|path| target.join(path));
        Self { values, target, draft: None, published: None, vacant: Vec::new() }
    }

    pub fn prepare(session: &Session, Results { values, files }: Results, row: Option<u64>) -> Result<Self> {
        let mut delivery = Self::in_place(session, values, row);
        let absent =
            file_names(session.runner.task()).filter(|name| !files.entries.contains_key(OsStr::new(name)));
        delivery.vacant = absent.map(|name| delivery.target.join(name)).collect();
        if files.entries.is_empty() {
            return Ok(delivery);
        }

        // A draft is on its target's file system, so that a rename can finish the job.
        let name = format!("{}-{}", draft_prefix(session.id()), row.unwrap_or(0));
        let draft = delivery.draft.insert(match &session.out {
            Some(out) => fs::create_dir_all(out).on_path("create", out).map(|()| out.join(name))?,
            None => session.scratch(&name),
        });
        let mut taken = HashSet::new();
        files::write_tree(&files.into(), draft, Access::Caller, &mut |file, to| {
            session.options.cancel.check()?;
            // Two results never share a file, so that editing one leaves the other alone.
            if file.disposable && taken.insert((file.stamp.device, file.stamp.inode)) && take_over(file, to) {
                return Ok(());
            }
            files::copy_file(file, to, Access::Caller, &session.options.cancel)
        })?;
        Ok(delivery)
    }

    /// For a bucket, which has no drafts: the files are in place when this returns.
    pub(super) fn publish(
        session: &Session,
        Results { values, files }: Results,
        call: &Call,
        remainder: Option<&dyn Remainder>,
    ) -> Result<Self> {
        let mut delivery = Self::in_place(session, values, call.row);
        let names: Vec<_> = file_names(session.runner.task()).collect();
        if !names.is_empty() {
            let uri = delivery.target.to_string_lossy();
            publish::publish(
                &Location::parse(&uri)?,
                &names,
                &files,
                remainder,
                call.replaces,
                &session.options.cancel,
            )?;
            delivery.published = Some(publish::fingerprint(&objects_at(session.runner.task(), &uri)?));
        }
        Ok(delivery)
    }

    /// What [`results_in`] will give for its target while the files are untouched, if it brings any.
    /// If it brings several to a folder, also the [`part_fingerprints`].
    pub fn fingerprints(&self) -> Result<Option<(Digest, Vec<Digest>)>> {
        let Some(draft) = &self.draft else {
            return Ok(self.published.clone().map(|whole| (whole, Vec::new())));
        };
        let files = Tree::scan(draft)?;
        let parts = match &files {
            Tree::Folder(folder) if folder.entries.len() > 1 => part_fingerprints(folder).collect(),
            _ => Vec::new(),
        };
        Ok(Some((fingerprint(&files), parts)))
    }

    pub fn commit(mut self, replaces: bool) -> Result<Outputs> {
        if let Some(draft) = &self.draft {
            let parent = self.target.parent().unwrap_or(&self.target);
            let move_whole = || files::rename_new(draft, &self.target);
            if move_whole().or_else(|_| fs::create_dir_all(parent).and_then(|()| move_whole())).is_err() {
                merge(draft, &self.target, replaces)?;
            }
        }
        self.vacant.iter().filter(|_| replaces).try_for_each(|path| files::remove(path))?;
        Ok(std::mem::take(&mut self.values))
    }
}

impl Drop for Delivery {
    fn drop(&mut self) {
        self.draft.iter().for_each(|draft| drop(files::remove(draft)));
    }
}

/// Makes a task's file the caller's without copying it, if the caller may.
fn take_over(file: &DiskFile, to: &Path) -> bool {
    let caller = (geteuid().as_raw(), getegid().as_raw());
    let mode = file.mode & 0o755 | 0o600;
    (file.owner == caller || std::os::unix::fs::lchown(&file.path, Some(caller.0), Some(caller.1)).is_ok())
        && (file.mode & 0o7777 == mode
            || fs::set_permissions(&file.path, Permissions::from_mode(mode)).is_ok())
        && fs::hard_link(&file.path, to).is_ok()
}

/// Moves each entry of `draft` into a folder that is already there.
fn merge(draft: &Path, target: &Path, replaces: bool) -> Result<()> {
    let entries =
        draft.read_dir().and_then(Iterator::collect::<std::io::Result<Vec<_>>>).on_path("read", draft)?;
    let moves: Vec<_> = entries.iter().map(|entry| (entry.path(), target.join(entry.file_name()))).collect();
    let taken: Vec<_> = moves.iter().map(|(_, to)| to).filter(|to| to.symlink_metadata().is_ok()).collect();
    if let (Some(path), false) = (taken.first(), replaces) {
        return Err(std::io::Error::from(std::io::ErrorKind::AlreadyExists)).on_path("write", path);
    }
    // What is replaced goes into the draft, and so is deleted only once its successor is in place.
    for (index, path) in taken.into_iter().enumerate() {
        fs::rename(path, draft.join(format!(".replaced-{index}"))).on_path("replace", path)?;
    }
    moves.iter().try_for_each(|(from, to)| files::rename_new(from, to).on_path("write", to))
}
