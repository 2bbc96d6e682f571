//! One call from plan to delivered results: the cache, then attempts until one succeeds.

use std::time::Instant;

use stevo_plugin::value::Map;

use super::{Delivery, Results, Session, as_json};
use crate::Plan;
use crate::engine::{Slot, Worker};
use crate::error::{Error, ErrorKind, Result};
use crate::event::Event;
use crate::files::{Folder, Tree, private_folder};
use crate::store::{AttemptRecord, Cache, Hit, Key};

/// Makes calls one after another, with one worker and one pair of folders.
pub(crate) struct Lane<'a> {
    pub(super) session: &'a Session<'a>,
    pub(super) slot: Slot,
    /// Made for the first attempt, which a cache hit never reaches.
    pub(super) worker: Option<Box<dyn Worker + 'a>>,
}

/// Where a call's results go, and what became of it.
pub(crate) struct Call {
    pub row: Option<u64>,
    /// Whether its results may replace what is there.
    pub replaces: bool,
    /// Its key, if that is already known.
    pub key: Option<Key>,
    pub attempts: Vec<AttemptRecord>,
    pub cached_from: Option<String>,
}

/// Is shown results that are complete, just before they appear.
pub(crate) type Witness<'a> = dyn FnMut(&Call, &Delivery) -> Result<()> + 'a;

impl Call {
    pub fn new(row: Option<u64>, replaces: bool) -> Self {
        Self { row, replaces, key: None, attempts: Vec::new(), cached_from: None }
    }
}

impl<'a> Lane<'a> {
    pub(super) fn new(session: &'a Session<'a>, slot: Slot) -> Self {
        Self { session, slot, worker: None }
    }

    pub fn call(&mut self, plan: &Plan, call: &mut Call, witness: &mut Witness) -> Result<Map> {
        let session = self.session;
        let mut _turn = None;
        if let Some(cache) = &session.cache {
            let key = call.key.take().map_or_else(|| session.key(plan), Ok)?;
            if session.runner.task().cache.serialize {
                _turn = Some(cache.take_turn(&key, &session.options.observer, &session.options.cancel)?);
            }
            let hit = self.cached(cache, &key, call)?;
            call.key = Some(key);
            if let Some(delivery) = hit {
                witness(call, &delivery)?;
                return delivery.commit(call.replaces);
            }
        }

        let delivered = self.attempts(plan, call).and_then(|results| {
            if let (Some(cache), Some(key)) = (&session.cache, &call.key)
                && let Err(error) = self.remember(cache, key, plan, &results)
            {
                session.options.cancel.check()?;
                session
                    .options
                    .observer
                    .notice(session.mask.text(&format!("the result is not cached: {}", error.message())));
            }
            let delivery = Delivery::prepare(session, results, call.row)?;
            witness(call, &delivery)?;
            delivery.commit(call.replaces)
        });
        delivered.map_err(|error| match self.keep_raw_outputs(call) {
            Some(folder) => error.note(format!("what the task wrote is kept in {}", folder.display())),
            None => error,
        })
    }

    fn cached(&self, cache: &Cache, key: &Key, call: &mut Call) -> Result<Option<Delivery>> {
        let session = self.session;
        let Some(hit) = cache.find(key, &session.options.cancel)? else { return Ok(None) };
        let results = Results::restore(session.runner.task(), hit.outputs, hit.files);
        match Delivery::prepare(session, results, call.row) {
            Ok(delivery) => {
                session.options.observer.notify(Event::CacheHit { run: &hit.run });
                call.cached_from = Some(hit.run);
                Ok(Some(delivery))
            }
            // `gc` removed it while it was being copied.
            Err(_) if cache.find(key, &session.options.cancel)?.is_none() => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn remember(&self, cache: &Cache, key: &Key, plan: &Plan, results: &Results) -> Result<()> {
        let (session, cancel) = (self.session, &self.session.options.cancel);
        let reads_disk = session.runner.task().takes_files();
        if reads_disk && session.key(&plan.refreshed(cancel)?)? != *key {
            return Err(Error::task("an input changed during the run"));
        }
        let files = Tree::from(results.files.clone());
        if session.mask.json(&mut as_json(&results.values)) || session.mask.is_in(&files)? {
            return Err(Error::task("it holds a secret"));
        }
        let entry = Hit {
            run: session.id().to_owned(),
            outputs: results.values.clone(),
            files: results.files.clone(),
        };
        cache.keep(key, entry, &self.slot.root.join("entry"), cancel)
    }

    /// Only the task's own failures are tried again.
    fn attempts(&mut self, plan: &Plan, call: &mut Call) -> Result<Results> {
        let (task, options) = (self.session.runner.task(), self.session.options);
        let argv = plan.argv_after(&self.session.image().entrypoint)?;
        if self.session.is_backend() {
            return self.attempt(plan, &Folder::default(), &argv, None, call);
        }
        if let Some(input) = plan.remote.first() {
            return Err(Error::request(format!("this engine cannot fetch `{}`", input.uri)));
        }
        let inputs = plan.input_folder()?;
        let deadline = task.timeout.deadline.and_then(|time| Instant::now().checked_add(time));
        let mut failures = 0;
        loop {
            let error = match self.attempt(plan, &inputs, &argv, deadline, call) {
                Ok(results) => return Ok(results),
                Err(error) => error,
            };
            failures += 1;
            let delay = task.retries.delay(failures);
            let has_time = deadline.is_none_or(|deadline| Instant::now() + delay < deadline);
            if error.kind() != ErrorKind::Task || failures > task.retries.count || !has_time {
                return Err(if failures > 1 {
                    error.note(format!("this was attempt {failures}"))
                } else {
                    error
                });
            }
            options.observer.notify(Event::Retrying { attempt: failures, delay, error: &error });
            options.cancel.sleep(delay)?;
        }
    }

    /// Moves what a failed call wrote out of the slot, and gives the folder if there was anything.
    fn keep_raw_outputs(&self, call: &Call) -> Option<std::path::PathBuf> {
        call.attempts.last()?;
        let kept = self.session.kept_folder(call.row);
        let written = self.slot.outputs.read_dir().ok()?.flatten().map(|entry| entry.path());
        let mut any = false;
        for path in written {
            private_folder(&kept).ok()?;
            any |= std::fs::rename(&path, kept.join(path.file_name()?)).is_ok();
        }
        any.then_some(kept)
    }
}
