//! Finds the stored result that a call may take, from the cache or for `resume`, or says why there is none.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Mutex, OnceLock};

use super::key::{InputsKey, Parts, TaskKey};
use super::replicates::Replicate;
use crate::deliver::Existing;
use crate::engine::Setup;
use crate::error::{OnPath, Result};
use crate::execute::Executor;
use crate::files::{Digest, Digests, Entries, Folder};
use crate::runtime::lock;
use crate::store::format1::{Format1, Found};
use crate::store::{CallResult, Entry, LookupId, Objects, Origin, RunKind};
use crate::task::CacheBehavior;
use crate::{Outputs, Plan, Runner, Store};

/// For the calls of one task.
pub(super) struct Reuse<'a> {
    pub runner: &'a Runner,
    executor: &'a Executor<'a>,
    setup: Setup<'a>,
    store: &'a Store,
    objects: &'a Objects,
    digests: &'a Digests,
    resumes: bool,
    format1: Option<Format1>,
    /// None if the engine cannot tell one image or secret from another.
    task_key: OnceLock<Result<Option<TaskKey>>>,
    latest_run: OnceLock<Option<LatestRun>>,
    /// The results that named rows have resumed. One could be found both by its name and by its number.
    taken: Mutex<HashSet<Origin>>,
}

/// What a call is, given its task.
pub(super) struct Identity {
    pub inputs: InputsKey,
    pub replicate: Replicate,
    /// Its row's name, by which it finds its own among the results of equal calls.
    pub key: Option<String>,
}

/// What the index lists a call's result under.
pub(super) struct Ids {
    pub by_name: Option<LookupId>,
    pub by_number: LookupId,
    /// It has a result only if the call has had replicates.
    second_replicate: Option<LookupId>,
    /// None if the cache is off.
    pub cache: Option<LookupId>,
}

pub(super) enum Lookup {
    Hit(Box<Hit>),
    Format1(Box<Found>),
    Miss { is_damaged: bool },
}

pub(super) struct Hit {
    pub origin: Origin,
    pub entry: Entry,
    pub values: Outputs,
    pub results: Entries,
    /// The results that are not in `--out` already.
    pub files: Folder,
}

/// The last run that stored a result of the task.
struct LatestRun {
    settings: Parts,
    /// The content of each call's inputs, by the values and paths that it was given.
    calls: HashMap<Digest, Parts>,
}

impl<'a> Reuse<'a> {
    pub fn new(
        runner: &'a Runner,
        executor: &'a Executor<'a>,
        setup: Setup<'a>,
        (store, objects, digests): (&'a Store, &'a Objects, &'a Digests),
        resumes: bool,
    ) -> Self {
        let (format1, task_key, latest_run) = (Format1::open(store), OnceLock::new(), OnceLock::new());
        let taken = Mutex::default();
        Self {
            runner,
            executor,
            setup,
            store,
            objects,
            digests,
            resumes,
            format1,
            task_key,
            latest_run,
            taken,
        }
    }

    /// Must come before the first call.
    pub fn set_aside_format1(&self) -> Result<()> {
        let (Some(format1), Some(out), true) = (&self.format1, self.setup.out, self.resumes) else {
            return Ok(());
        };
        let out = std::path::absolute(out).on_given_path("find", out)?;
        format1.set_aside(self.runner.task(), &out, self.setup.workspace.folder(), self.setup.cancel)
    }

    pub fn uses_cache(&self) -> bool {
        self.runner.task().cache.behavior != CacheBehavior::Disable && self.executor.stages_inputs()
    }

    /// Whether calls look for a stored result.
    pub fn applies(&self) -> bool {
        self.resumes || self.uses_cache()
    }

    /// It needs the image's id, which on a cluster costs a pod until one of the task's own has started.
    pub fn task_key(&self) -> Result<Option<&TaskKey>> {
        let key = self.task_key.get_or_init(|| match self.executor.identify()? {
            None => {
                TaskKey::of(self.runner, &self.executor.image().id, self.setup.secrets, self.store).map(Some)
            }
            Some(why) => {
                if self.applies() {
                    self.setup.observer.notice(format!("neither the cache nor --resume can be used: {why}"));
                }
                Ok(None)
            }
        });
        key.as_ref().map(Option::as_ref).map_err(Clone::clone)
    }

    pub fn inputs_key(&self, plan: &Plan, cancel: &crate::Cancel) -> Result<InputsKey> {
        if plan.remote.is_empty() || !self.executor.stages_inputs() {
            InputsKey::of(plan, self.digests, cancel)
        } else {
            InputsKey::of(&plan.with_versions(cancel)?, self.digests, cancel)
        }
    }

    /// A warm container may hold what earlier calls left, so its results have ids of their own.
    pub fn ids(&self, call: &Identity, is_warm: bool) -> Result<Option<Ids>> {
        Ok(self.task_key()?.map(|task| {
            let key = (&task.digest, &call.inputs.digest, is_warm);
            Ids {
                by_name: call.key.as_ref().map(|name| LookupId::resume(&(key, name))),
                by_number: LookupId::resume(&(key, call.replicate.number())),
                second_replicate: call.key.is_some().then(|| LookupId::resume(&(key, 1))),
                cache: self.uses_cache().then(|| LookupId::cache(&key)),
            }
        }))
    }

    /// A row that was renamed keeps its result, but no replicate takes that of another name.
    fn resumable(&self, call: &Identity, ids: &Ids) -> Option<(String, Entry)> {
        let look_up = |id: &Option<LookupId>| self.store.look_up(id.as_ref()?);
        let is_own = |(_, entry): &(String, Entry)| {
            entry.key.is_none() || entry.key == call.key || look_up(&ids.second_replicate).is_none()
        };
        let found = look_up(&ids.by_name).or_else(|| self.store.look_up(&ids.by_number).filter(is_own));
        found.filter(|(run, entry)| call.key.is_none() || lock(&self.taken).insert(origin(run, entry)))
    }

    pub fn find(&self, plan: &Plan, call: &Identity, existing: &Existing) -> Result<Lookup> {
        let (task, cancel) = (self.runner.task(), self.setup.cancel);
        let mut is_damaged = false;
        for is_warm in [true, false].into_iter().filter(|is_warm| !is_warm || task.reusable.is_some()) {
            let Some(ids) = self.ids(call, is_warm)? else { break };
            let resumed = self.resumes.then(|| self.resumable(call, &ids)).flatten();
            let cached = ids.cache.iter().filter_map(|id| self.store.look_up(id));
            for (run, entry) in resumed.into_iter().chain(cached) {
                match self.restore(&run, entry, existing) {
                    Some(hit) => return Ok(Lookup::Hit(hit.into())),
                    None => is_damaged = true,
                }
            }
        }
        let old = self.format1.as_ref().zip(self.task_key()?).and_then(|(format1, key)| {
            let key = key.format1_key(plan, &call.inputs);
            let resumed =
                self.resumes.then(|| format1.resumed(task, &key, call.replicate.number())).flatten();
            resumed.or_else(|| self.uses_cache().then(|| format1.cached(task, &key, self.digests, cancel))?)
        });
        cancel.check().map(|()| old.map(Box::new).map_or(Lookup::Miss { is_damaged }, Lookup::Format1))
    }

    fn restore(&self, run: &str, entry: Entry, existing: &Existing) -> Option<Hit> {
        let CallResult { outputs, files: results } = self.store.load_result(entry.result.as_ref()?)?;
        let values = Outputs::unpacked(self.runner.task().output_types(), outputs)?;
        let mut files = Folder::default();
        for (name, result) in results.iter().filter(|(name, result)| !existing.has(name, result)) {
            files.insert(&name.0, self.objects.get(result, self.setup.cancel)?);
        }
        Some(Hit { origin: origin(run, &entry), entry, values, results, files })
    }

    /// Compares a call that found no result with its own earlier self.
    pub fn explain_miss(&self, plan: &Plan, call: &Identity, is_damaged: bool) -> Result<String> {
        let Some(key) = self.task_key()? else {
            return Ok("no result on this engine can be reused".to_owned());
        };
        if is_damaged {
            return Ok("the stored result was removed or damaged".to_owned());
        }
        let Some(latest) = self.latest_run.get_or_init(|| self.load_latest_run()) else {
            return Ok("no result of this task is stored".to_owned());
        };
        let only = latest.calls.values().next().filter(|_| latest.calls.len() == 1);
        let earlier = latest.calls.get(&Digests::of_json(plan.inputs())).or(only);
        let inputs = earlier.into_iter().flat_map(|earlier| differences(earlier, &call.inputs.contents));
        let settings = differences(&latest.settings, &key.parts).cloned();
        let changed = Vec::from_iter(settings.chain(inputs.map(|name| format!("input `{name}`"))));
        Ok(match (changed.is_empty(), earlier) {
            (false, _) => format!("{} changed since the task's last stored result", changed.join(", ")),
            (true, None) => "no stored result has these inputs".to_owned(),
            (true, Some(_)) if call.replicate.number() > 0 => {
                "an equal call before it takes the stored result".to_owned()
            }
            (true, Some(_)) => "the stored result was not cached, or came from a warm container".to_owned(),
        })
    }

    fn load_latest_run(&self) -> Option<LatestRun> {
        let name = &self.runner.task().name;
        let (run, first) = self.store.look_up(&LookupId::task(name))?;
        let calls =
            self.store.entries(&run).filter(|(_, entry)| entry.task == *name && entry.result.is_some());
        let calls = calls.map(|(_, entry)| (Digests::of_json(&entry.inputs), entry.input_hashes));
        Some(LatestRun { settings: first.settings, calls: calls.collect() })
    }
}

fn origin(run: &str, entry: &Entry) -> Origin {
    let row = (entry.kind != RunKind::Run).then_some(entry.call.0);
    entry.reused_from.clone().unwrap_or_else(|| Origin { run: run.to_owned(), row })
}

fn differences<'a>(before: &'a Parts, now: &'a Parts) -> impl Iterator<Item = &'a String> {
    let labels = BTreeSet::from_iter(before.keys().chain(now.keys()));
    labels.into_iter().filter(|label| before.get(*label) != now.get(*label))
}
