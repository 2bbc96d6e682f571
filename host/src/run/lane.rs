//! One call from plan to delivered results: the cache, then attempts until one succeeds.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Delivery, Results, Session, as_json};
use crate::engine::{Remainder, Slot, Worker};
use crate::error::{Error, ErrorKind, Result};
use crate::event::Event;
use crate::files::{Folder, Tree, private_folder};
use crate::remote::{Download, uri_in};
use crate::store::{AttemptRecord, Cache, Hit, Key, Origin};
use crate::{Outputs, Plan};

/// How often a call is started again after an engine took it away. These are not its `retries`.
const MOST_LOSSES: u32 = 3;

/// Makes calls one after another, with one worker and one pair of folders.
pub(crate) struct Lane<'a> {
    pub(super) session: &'a Session<'a>,
    pub(super) slot: Slot,
    /// Made for the first attempt, which a cache hit never reaches.
    pub(super) worker: Option<Box<dyn Worker + 'a>>,
    /// The last call's remote inputs, which the next may share.
    downloads: Vec<Arc<Download>>,
}

/// Where a call's results go, and what became of it.
pub(crate) struct Call {
    pub row: Option<u64>,
    /// Whether its results may replace what is there.
    pub replaces: bool,
    /// Its key, if that is already known.
    pub key: Option<Key>,
    pub attempts: Vec<AttemptRecord>,
    pub cached_from: Option<Origin>,
    /// Whether the engine took its last attempt away.
    pub(super) is_lost: bool,
}

/// Is shown results that are complete, just before they appear in a folder, or just after they
/// have in a bucket.
pub(crate) type Witness<'a> = dyn FnMut(&Call, &Delivery) -> Result<()> + 'a;

impl Call {
    pub fn new(row: Option<u64>, replaces: bool) -> Self {
        Self { row, replaces, key: None, attempts: Vec::new(), cached_from: None, is_lost: false }
    }
}

impl<'a> Lane<'a> {
    pub(super) fn new(session: &'a Session<'a>, slot: Slot) -> Self {
        Self { session, slot, worker: None, downloads: Vec::new() }
    }

    pub fn call(&mut self, plan: &Plan, call: &mut Call, witness: &mut Witness) -> Result<Outputs> {
        let session = self.session;
        let (cache, mut _turn) = (session.cache()?, None);
        if let Some(cache) = cache {
            let key = call.key.take().map_or_else(|| session.key(&session.digest_inputs(plan)?), Ok)?;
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
            if let (Some(cache), Some(key)) = (cache, &call.key)
                && let Err(error) = self.remember(cache, key, plan, &results, call.row)
            {
                session.options.cancel.check()?;
                session
                    .options
                    .observer
                    .notice(session.mask.text(&format!("the result is not cached: {}", error.message())));
            }
            let delivery = self.prepare(results, call)?;
            witness(call, &delivery)?;
            delivery.commit(call.replaces)
        });
        self.release();
        delivered.map_err(|error| match self.keep_raw_outputs(call) {
            Some(folder) => error.note(format!("what the task wrote is kept in {}", folder.display())),
            None => error,
        })
    }

    pub(super) fn remainder(&self) -> Option<&dyn Remainder> {
        self.worker.as_ref()?.remainder()
    }

    pub(super) fn release(&mut self) {
        self.worker.iter_mut().for_each(|worker| worker.release());
    }

    fn prepare(&self, results: Results, call: &Call) -> Result<Delivery> {
        match self.session.out.as_deref().and_then(uri_in) {
            Some(_) => Delivery::publish(self.session, results, call, self.remainder()),
            None => Delivery::prepare(self.session, results, call.row),
        }
    }

    fn cached(&self, cache: &Cache, key: &Key, call: &mut Call) -> Result<Option<Delivery>> {
        let session = self.session;
        let Some(hit) = cache.find(key, &session.options.cancel)? else { return Ok(None) };
        match self.prepare(Results { values: hit.outputs, files: hit.files }, call) {
            Ok(delivery) => {
                session.options.observer.notify(Event::CacheHit { run: &hit.origin.run });
                call.cached_from = Some(hit.origin);
                Ok(Some(delivery))
            }
            // `gc` removed it while it was being copied.
            Err(_) if cache.find(key, &session.options.cancel)?.is_none() => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn remember(
        &self,
        cache: &Cache,
        key: &Key,
        plan: &Plan,
        results: &Results,
        row: Option<u64>,
    ) -> Result<()> {
        let (session, cancel) = (self.session, &self.session.options.cancel);
        let reads_disk = session.runner.task().takes_files();
        if reads_disk && session.key(&session.digest_inputs(&plan.refreshed(cancel)?)?)? != *key {
            return Err(Error::task("an input changed during the run"));
        }
        let files = Tree::from(results.files.clone());
        files.each_disk_file(&mut |file| match self.remainder() {
            Some(remainder) if remainder.holds(file) => {
                Err(Error::task("its files go from the pod to the bucket, and the cache is on this machine"))
            }
            _ => Ok(()),
        })?;
        if (!session.mask.is_empty() && session.mask.json(&mut as_json(&results.values)))
            || session.mask.is_in(&files)?
        {
            return Err(Error::task("it holds a secret"));
        }
        let entry = Hit {
            origin: Origin { run: session.id().to_owned(), row },
            outputs: &results.values,
            files: results.files.clone(),
        };
        cache.keep(key, entry, &self.slot.root.join("entry"), cancel)
    }

    /// Only the task's own failures are tried again.
    fn attempts(&mut self, plan: &Plan, call: &mut Call) -> Result<Results> {
        let (task, options) = (self.session.runner.task(), self.session.options);
        let argv = self.session.engine.argv(plan)?;
        if self.session.is_backend() {
            return self.attempt(plan, &Folder::default(), &argv, None, call);
        }
        let inputs = self.input_folder(plan)?;
        let deadline = task.timeout.deadline.and_then(|time| Instant::now().checked_add(time));
        let (mut failures, mut losses) = (0, 0);
        loop {
            let error = match self.attempt(plan, &inputs, &argv, deadline, call) {
                Ok(results) => return Ok(results),
                Err(error) => error,
            };
            let delay = if call.is_lost && losses < MOST_LOSSES {
                losses += 1;
                Duration::ZERO
            } else {
                failures += 1;
                task.retries.delay(failures)
            };
            let attempt = failures + losses;
            let has_time = deadline.is_none_or(|deadline| Instant::now() + delay < deadline);
            if error.kind() != ErrorKind::Task || failures > task.retries.count || !has_time {
                return Err(if attempt > 1 {
                    error.note(format!("this was attempt {attempt}"))
                } else {
                    error
                });
            }
            self.release();
            match call.row.filter(|_| call.is_lost) {
                // A row's own failures are too many to show, but this is news about the engine.
                Some(row) => options.observer.notice(format!("row {row} starts again: {}", error.message())),
                None => options.observer.notify(Event::Retrying { attempt, delay, error: &error }),
            }
            options.cancel.sleep(delay)?;
        }
    }

    /// With the remote inputs in it, unless the engine fetches those for itself.
    fn input_folder(&mut self, plan: &Plan) -> Result<Folder> {
        let session = self.session;
        if session.runner.engine().is_cluster() {
            return plan.listed(&session.options.cancel).and_then(|_| plan.input_folder());
        }
        let scratch = session.setup.workspace.folder();
        let (folder, downloads) =
            plan.fetched_input_folder(&session.downloads, scratch, &session.options.cancel)?;
        self.downloads = downloads;
        Ok(folder)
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
