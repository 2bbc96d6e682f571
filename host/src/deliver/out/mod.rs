//! The caller's `--out`, which is a folder or a prefix in a bucket.

mod stale;

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::SystemTime;

use super::overlap::PathsInUse;
use super::{Draft, Place, bucket};
use crate::engine::Remainder;
use crate::error::{Error, OnPath, Result};
use crate::event::Cancel;
use crate::files::{self, Access, Digest, Digests, Entries, Folder, Manifest, Tree};
use crate::remote::uri_in;
use crate::runtime::lock;
use crate::store::format1::Format1;
use crate::store::{Delivery, Store};
use crate::{Outputs, Plan, Task};

pub(crate) struct OutFolder {
    /// Absolute, unless it is a URI.
    pub path: PathBuf,
    /// The same with no link on the way, by which the store knows it.
    real: PathBuf,
    force: bool,
    resume: bool,
    store: Store,
    digests: Digests,
    format1: Option<Format1>,
    /// What earlier commands put there, by folder.
    earlier: HashMap<PathBuf, Vec<Delivery>>,
    in_use: Mutex<PathsInUse>,
}

/// What a call's results may replace, by path. Each that is an untouched result has its content.
#[derive(Default)]
pub(crate) struct Existing(BTreeMap<PathBuf, Option<Digest>>);

impl Existing {
    /// Whether the result `name` is there already.
    pub fn has(&self, name: &OsStr, result: &Manifest) -> bool {
        let mut found = self.0.iter().filter(|(path, _)| path.file_name() == Some(name));
        found.any(|(_, content)| *content == Some(result.digest()))
    }
}

impl OutFolder {
    pub fn open(path: &Path, force: bool, resume: bool, store: &Store, digests: &Digests) -> Result<Self> {
        let (path, real) = if uri_in(path).is_some() {
            let uri = PathBuf::from(path.to_string_lossy().trim_end_matches('/'));
            (uri.clone(), uri)
        } else {
            let path = std::path::absolute(path).on_given_path("find", path)?;
            (path.clone(), files::resolved(&path))
        };
        Ok(Self {
            earlier: store.deliveries(&real),
            format1: Format1::open(store).filter(|_| resume),
            store: store.clone(),
            digests: digests.clone(),
            in_use: Mutex::default(),
            path,
            real,
            force,
            resume,
        })
    }

    /// Refuses, before anything runs, a folder that could not take results.
    pub fn check(&self) -> Result<()> {
        let out = &self.path;
        if let Some(uri) = uri_in(out) {
            return bucket::check(uri);
        }
        let refuse =
            |why: &str| Err(Error::request(format!("cannot put results in `{}`: {why}", out.display())));
        let nearest = out.ancestors().find(|folder| folder.symlink_metadata().is_ok()).unwrap_or(out);
        if self.store.owns(out) {
            refuse("`gc` would delete them there")
        } else if out.to_str().is_none() {
            refuse("the path is not UTF-8")
        } else if !nearest.is_dir() {
            refuse(&format!("`{}` is not a folder", nearest.display()))
        } else {
            rustix::fs::access(nearest, rustix::fs::Access::WRITE_OK).on_given_path("write to", nearest)
        }
    }

    /// Refuses a call whose results would replace an input, or anything else that they may not.
    pub fn check_call(&self, plan: &Plan, place: Place, cancel: &Cancel) -> Result<Existing> {
        lock(&self.in_use).add_inputs(plan, [&self.path, &self.real], place)?;
        self.existing(plan, place, None, cancel)
    }

    /// What the call's results will replace. With its `values`, that includes the names that a glob gave.
    pub fn existing(
        &self,
        plan: &Plan,
        place: Place,
        values: Option<&Outputs>,
        cancel: &Cancel,
    ) -> Result<Existing> {
        let (folder, mut existing) = (place.within(&self.real), Existing::default());
        let clash = |path: &Path| {
            let error =
                bucket::clash(place.within(&self.path).join(path.file_name().unwrap_or_default()).display());
            let can_resume = !self.resume && self.earlier.contains_key(&folder);
            error.maybe_hint(can_resume.then(|| "or pass --resume to go on from there".to_owned()))
        };
        let from_format1 = self
            .format1
            .as_ref()
            .and_then(|old| old.untouched(plan.runner.task(), &place.within(&self.path)));
        let from_format1 = from_format1.unwrap_or_default().entries;
        for result in plan.result_names(values) {
            let path = folder.join(&result.name);
            if !exists(&path)? {
                continue;
            }
            // A result that may be null or an empty list would leave nothing in an input's place.
            lock(&self.in_use).add_result(&path, self.force && result.is_required)?;
            let content = if self.resume { self.untouched(&path, cancel)? } else { None };
            // A power cut can leave a result empty, and an empty file holds nothing to lose.
            let is_empty = || path.symlink_metadata().is_ok_and(|file| file.is_file() && file.len() == 0);
            let is_own = content.is_some()
                || from_format1.contains_key(OsStr::new(&result.name))
                || (self.resume && is_empty());
            if !self.force && !is_own {
                return Err(clash(&path));
            }
            existing.0.insert(path, content);
        }

        // What this very call gave under other names must not stay beside its new results.
        for path in self.earlier_results(plan, &folder) {
            if existing.0.contains_key(path) || lock(&self.in_use).is_input(path) {
                continue;
            }
            match self.untouched(path, cancel)? {
                Some(_) if !self.force && !self.resume => return Err(clash(path)),
                Some(content) => {
                    lock(&self.in_use).add_result(path, false)?;
                    existing.0.insert(path.clone(), Some(content));
                }
                None => {}
            }
        }
        for path in from_format1.keys().map(|name| folder.join(name)) {
            if !lock(&self.in_use).is_input(&path) {
                existing.0.entry(path).or_default();
            }
        }
        Ok(existing)
    }

    /// The paths in `folder` that were last written by a call of this task with these values.
    fn earlier_results(&self, plan: &Plan, folder: &Path) -> Vec<&PathBuf> {
        let Some(deliveries) = self.earlier.get(folder) else { return Vec::new() };
        let (task, call) = (task_id(plan.runner.task()), call_id(plan));
        latest(deliveries)
            .filter(|last| last.task == task && last.call == call)
            .map(|last| &last.path)
            .collect()
    }

    /// The content of what is at `path`, if that is a result as stevo left it.
    fn untouched(&self, path: &Path, cancel: &Cancel) -> Result<Option<Digest>> {
        let earlier = path.parent().and_then(|folder| self.earlier.get(folder));
        let earlier = Vec::from_iter(earlier.into_iter().flatten().filter(|delivery| delivery.path == path));
        if earlier.is_empty() {
            return Ok(None);
        }
        let found = if uri_in(path).is_some() {
            let versions = bucket::versions(path)?;
            earlier.into_iter().rfind(|delivery| delivery.versions == versions)
        } else {
            let tree = Tree::scan(path).ok().filter(|_| !path.is_symlink());
            let hash = &mut |file: &_| self.digests.of_input(file, cancel);
            let content = tree.and_then(|tree| Some(Manifest::of(&tree, hash).ok()?.digest()));
            earlier.into_iter().find(|delivery| Some(&delivery.content) == content.as_ref())
        };
        cancel.check().map(|()| found.map(|delivery| delivery.content.clone()))
    }

    /// Makes the call's folder hold `results`. `files` has those of them that are not there already.
    pub fn deliver(&self, call: Delivered, results: &Entries, files: &Folder) -> Result<()> {
        let Delivered { plan, run, place, existing, remainder, cancel } = call;
        let folder = place.within(&self.real);
        if self.earlier.contains_key(&folder) {
            let mut in_use = lock(&self.in_use);
            results.keys().try_for_each(|name| in_use.add_result(&folder.join(&name.0), true))?;
        }
        let (task, call) = (task_id(plan.runner.task()), call_id(plan));
        let sent = results.iter().filter(|(name, _)| files.entries.contains_key(&name.0));
        let mut deliveries = Vec::from_iter(sent.map(|(name, result)| Delivery {
            path: folder.join(&name.0),
            task: task.clone(),
            call: call.clone(),
            content: result.digest(),
            versions: None,
        }));
        if deliveries.is_empty() {
            // Every result is in place.
        } else if uri_in(&folder).is_some() {
            bucket::publish(&folder, files, remainder, !existing.0.is_empty(), cancel)?;
            for delivery in &mut deliveries {
                delivery.versions = bucket::versions(&delivery.path)?;
            }
            self.store.note_deliveries(&self.real, &deliveries)?;
        } else {
            // The note comes first, so that a kill leaves nothing that `--resume` does not know as its own.
            self.store.note_deliveries(&self.real, &deliveries)?;
            self.copy(run, files, &folder, existing, cancel)?;
        }
        for path in existing.0.keys() {
            if !results.keys().any(|name| path.file_name() == Some(name)) {
                // A result is now null or has another name, and the old one would pass for it.
                remove(path)?;
            } else if place == Place::Top && deliveries.iter().all(|delivery| delivery.path != *path) {
                // `make` goes by this. The rows of a `map` keep their times, so that only those that changed are new.
                let _ = File::open(path).and_then(|result| result.set_modified(SystemTime::now()));
            }
        }
        Ok(())
    }

    fn copy(
        &self,
        run: &str,
        files: &Folder,
        folder: &Path,
        existing: &Existing,
        cancel: &Cancel,
    ) -> Result<()> {
        std::fs::create_dir_all(&self.real).on_path("create", &self.path)?;
        // One time for all, so that no index looks older than its file.
        let (now, mut copies) = (SystemTime::now(), Vec::new());
        let draft = Draft::write(&self.real, run, files, &mut |file, to| {
            files::copy_file_with_time(file, to, Access::Caller, now, cancel)?;
            if let Some(hash) = file.stored_as.clone().filter(|_| self.digests.saves(&file.stamp)) {
                let name = to.strip_prefix(&self.real).unwrap_or(to).iter().skip(1).collect::<PathBuf>();
                copies.push((folder.join(name), files::Stamp::of(&to.metadata().on_path("read", to)?), hash));
            }
            Ok(())
        })?;
        draft.commit(folder, |path| existing.0.contains_key(path))?;
        for (path, stamp, hash) in copies {
            self.digests.remember(&path, &stamp, &hash);
        }
        Ok(())
    }
}

/// The call whose results are delivered.
pub(crate) struct Delivered<'a> {
    pub plan: &'a Plan<'a>,
    pub run: &'a str,
    pub place: Place<'a>,
    pub existing: &'a Existing,
    pub remainder: Option<&'a dyn Remainder>,
    pub cancel: &'a Cancel,
}

fn task_id(task: &Task) -> String {
    let file = task.file().map(|file| files::resolved(file).to_string_lossy().into_owned());
    Digests::of_json(&(file, &task.name))[..16].to_owned()
}

fn call_id(plan: &Plan) -> String {
    Digests::of_json(plan.inputs())[..16].to_owned()
}

/// The last delivery to each path. Of two tasks or calls that wrote to one, it is the later one's.
fn latest(deliveries: &[Delivery]) -> impl Iterator<Item = &Delivery> {
    BTreeMap::from_iter(deliveries.iter().map(|delivery| (&delivery.path, delivery))).into_values()
}

fn exists(path: &Path) -> Result<bool> {
    if uri_in(path).is_some() {
        Ok(bucket::versions(path)?.is_some())
    } else {
        Ok(path.symlink_metadata().is_ok())
    }
}

fn remove(path: &Path) -> Result<()> {
    if uri_in(path).is_some() { bucket::remove(path) } else { files::remove(path) }
}
