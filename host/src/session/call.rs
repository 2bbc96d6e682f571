//! The way of one call: reuse a stored result or run the task, then store, journal and deliver.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::replicates::Turn;
use super::reuse::{Hit, Identity, Lookup, Reuse};
use super::{Outcome, Shared};
use crate::deliver::{Delivered, Existing, Place, deliver_to_run};
use crate::engine::Remainder;
use crate::error::{Error, ErrorKind, Result};
use crate::event::{Cancel, Event, Observer};
use crate::execute::{self, Executor, Lane, Results};
use crate::files::{Changes, DiskFile, Entries, FileName, Folder, Manifest, Tree};
use crate::mask::Mask;
use crate::remote::UrlFile;
use crate::store::{CallResult, Entry, LookupId, RunKind, Status};
use crate::{Outputs, Plan};

/// Inputs that take longer than about this to hash are hashed while the task runs, if no lookup needs them first.
const HASH_FIRST_BYTES: u64 = 16 << 20;
const HASH_FIRST_FILES: usize = 200;

/// What the calls of one task share.
pub(super) struct TaskContext<'a> {
    pub session: &'a Shared,
    pub executor: &'a Executor<'a>,
    pub mask: &'a Mask,
    pub observer: &'a Observer,
    pub reuse: Reuse<'a>,
    pub has_stored_result: AtomicBool,
}

/// One call on its way.
pub(super) struct Call<'a> {
    context: &'a TaskContext<'a>,
    plan: &'a Plan<'a>,
    place: Place<'a>,
    observer: Observer,
    cancel: &'a Cancel,
    entry: &'a mut Entry,
}

impl TaskContext<'_> {
    /// `entry` is the call's line in the journal, with what is known before it is planned.
    pub fn call(
        &self,
        lane: &mut Lane,
        turn: Turn,
        plan: super::Planner,
        mut entry: Entry,
    ) -> Result<Outcome> {
        let (run, cancel) = (&self.session.run, &self.session.options.cancel);
        let key = entry.key.clone();
        let place = match &key {
            Some(key) => Place::Named(key),
            None => run.number_of(entry.call).map_or(Place::Top, |_| Place::Numbered(entry.call)),
        };
        let outputs = cancel.check().and_then(|()| plan(cancel)).and_then(|plan| {
            let (plan, _downloads) = self.with_urls_fetched(plan)?;
            let observer = self.observer.for_call(Some(entry.call));
            Call { context: self, plan: &plan, place, observer, cancel, entry: &mut entry }
                .perform(lane, turn)
        });
        lane.release();
        entry.image.clone_from(&self.executor.image().id);
        let mut error = match outputs {
            Ok(outputs) => {
                let cached = entry.reused_from.is_some();
                return Ok(Outcome { run: run.id().to_owned(), call: entry.call, outputs, cached });
            }
            Err(error) if error.kind() == ErrorKind::Cancelled && entry.attempts.is_empty() => {
                return Err(error);
            }
            Err(error) => error,
        };
        let kept = place.within(&run.folder().join("kept"));
        if !entry.attempts.is_empty() && lane.keep_outputs(&kept) {
            error = error.note(format!("what the task wrote is kept in {}", kept.display()));
        }
        let error = self.mask.error(error);
        entry.fail(&error);
        // The call's own error matters more than one in writing it down.
        let _ = run.add(&entry, false, self.mask);
        Err(error)
    }

    /// Flyte is given the URLs themselves.
    fn with_urls_fetched<'p>(&self, plan: Plan<'p>) -> Result<(Plan<'p>, Vec<Arc<UrlFile>>)> {
        let Shared { urls, run, options, .. } = self.session;
        if !self.executor.stages_inputs() {
            return Ok((plan, Vec::new()));
        }
        plan.with_urls_fetched(urls, run.workspace.folder(), &options.cancel)
    }
}

impl Call<'_> {
    fn perform(&mut self, lane: &mut Lane, turn: Turn) -> Result<Outputs> {
        let (TaskContext { session, executor, reuse, .. }, plan) = (self.context, self.plan);
        let existing = session.out.as_ref().map(|out| out.check_call(plan, self.place, self.cancel));
        let existing = existing.transpose()?.unwrap_or_default();
        self.entry.argv = executor.argv(plan)?;
        if session.run.kind != RunKind::Map {
            let entrypoint = plan.runner.task().entrypoint_over(&executor.image().entrypoint);
            self.observer.notify(Event::Command(&[entrypoint, &self.entry.argv].concat()));
        }
        let key = self.entry.key.clone();
        let identify = |cancel: &Cancel| {
            let inputs = reuse.inputs_key(plan, cancel)?;
            Ok::<_, Error>(Identity { replicate: turn.announce(&inputs.digest), inputs, key })
        };
        let trees = || plan.staged.values();
        let is_large = trees().map(Tree::size).sum::<u64>() > HASH_FIRST_BYTES
            || trees().map(Tree::disk_files).sum::<usize>() > HASH_FIRST_FILES;
        if is_large && !reuse.applies() {
            let (identity, results) = self.execute_while(lane, identify)?;
            return self.conclude(&identity, results, lane.remainder());
        }

        let identity = identify(self.cancel)?;
        let mut _serialized = None;
        if reuse.applies() {
            if plan.runner.task().cache.serialize
                && let Some(id) = reuse.ids(&identity, false)?.and_then(|ids| ids.cache)
            {
                _serialized = Some(session.run.store.take_turn(&id, &self.observer, self.cancel)?);
            }
            if let Some(outputs) = self.reuse(&identity, &existing)? {
                return Ok(outputs);
            }
        }
        let results = self.execute(lane)?;
        self.conclude(&identity, results, lane.remainder())
    }

    fn reuse(&mut self, identity: &Identity, existing: &Existing) -> Result<Option<Outputs>> {
        let TaskContext { session, reuse, mask, .. } = self.context;
        let _held = session.run.store.hold_results(self.cancel)?;
        match reuse.find(self.plan, identity, existing)? {
            Lookup::Hit(hit) => {
                let Hit { origin, entry, values, results, files } = *hit;
                self.observer.notify(Event::CacheHit { run: &origin.run });
                // The line stands on its own, so that the result outlives the run that made it.
                self.entry.lookup = entry.lookup.into_iter().filter(|id| !id.is_of_task()).collect();
                (self.entry.result, self.entry.reused_from) = (entry.result, Some(origin));
                self.succeed(identity);
                session.run.add(self.entry, false, mask)?;
                // Only now is the name known that a glob gave.
                let has_new_names =
                    self.plan.result_names(Some(&values)).len() > self.plan.result_names(None).len();
                let completed = has_new_names.then(|| self.existing(&values)).transpose()?;
                self.deliver(values, &results, &files, completed.as_ref().unwrap_or(existing), None).map(Some)
            }
            Lookup::Format1(found) => {
                self.observer.notify(Event::CacheHit { run: &found.origin.run });
                self.entry.reused_from = Some(found.origin);
                self.store_and_deliver(identity, Results { values: found.values, files: found.files }, None)
                    .map(Some)
            }
            Lookup::Miss { is_damaged } => {
                if tracing::enabled!(tracing::Level::DEBUG) {
                    tracing::debug!("cache miss: {}", reuse.explain_miss(self.plan, identity, is_damaged)?);
                }
                Ok(None)
            }
        }
    }

    fn execute(&mut self, lane: &mut Lane) -> Result<Results> {
        let (run, id) = (&self.context.session.run, self.entry.call);
        let label =
            (run.kind == RunKind::Map).then(|| format!("row {}", self.place.within("".as_ref()).display()));
        lane.run(&mut execute::Call {
            plan: self.plan,
            argv: &self.entry.argv,
            shows_logs: self.plan.runner.task().local_logs && label.is_none() && self.observer.is_listening(),
            label: label.as_deref(),
            observer: &self.observer,
            cancel: self.cancel,
            log_file: &|attempt, stream| run.log_file(id, attempt, stream),
            attempts: &mut self.entry.attempts,
        })
    }

    fn execute_while(
        &mut self,
        lane: &mut Lane,
        identify: impl FnOnce(&Cancel) -> Result<Identity> + Send,
    ) -> Result<(Identity, Results)> {
        let stop = self.cancel.child();
        std::thread::scope(|scope| {
            let hashing = std::thread::Builder::new().spawn_scoped(scope, || identify(&stop));
            let hashing = hashing.map_err(crate::runtime::no_thread)?;
            let results = self.execute(lane).inspect_err(|_| stop.cancel())?;
            Ok((hashing.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?, results))
        })
    }

    fn conclude(
        &mut self,
        identity: &Identity,
        results: Results,
        remainder: Option<&dyn Remainder>,
    ) -> Result<Outputs> {
        self.check_inputs_unchanged(identity)?;
        self.store_and_deliver(identity, results, remainder)
    }

    /// A result from inputs that changed under the task belongs to neither their old content nor their new.
    fn check_inputs_unchanged(&self, identity: &Identity) -> Result<()> {
        let TaskContext { session, reuse, .. } = self.context;
        let mut hashed_again = None;
        for (name, content) in &identity.inputs.contents {
            let changes = Changes::of([&self.plan.staged_input(name)], session.run.store.home());
            if changes.edited.is_none() && changes.may_be_edited && hashed_again.is_none() {
                let (plan, _) = self.context.with_urls_fetched(self.plan.refreshed(self.cancel)?)?;
                hashed_again = Some(reuse.inputs_key(&plan, self.cancel)?);
            }
            let is_same = hashed_again.as_ref().is_none_or(|now| now.contents[name] == *content);
            if changes.edited.is_some() || !is_same {
                let error = Error::task(format!("input `{name}` changed while the task ran"));
                let notes = changes.edited.map(|path| format!("`{}` is not as it was", path.display()));
                return Err(notes
                    .into_iter()
                    .fold(error, Error::note)
                    .hint("run it again when nothing writes to it"));
            }
        }
        Ok(())
    }

    fn store_and_deliver(
        &mut self,
        identity: &Identity,
        Results { values, mut files }: Results,
        remainder: Option<&dyn Remainder>,
    ) -> Result<Outputs> {
        let TaskContext { session, reuse, mask, has_stored_result, .. } = self.context;
        let (run, cancel) = (&session.run, self.cancel);
        let is_in_pod = |file: &DiskFile| remainder.is_some_and(|remainder| remainder.holds(file));
        let has_secret = !mask.is_empty()
            && (mask.json(&mut serde_json::json!(values)) || mask.is_in(&files.clone().into())?);
        let mut obstacle = has_secret.then_some("it holds a secret");

        let _held = run.store.hold_results(cancel)?;
        let (written, mut results) = (Tree::from(files.clone()), Entries::new());
        for (name, tree) in &mut files.entries {
            if tree.any_disk_file(&is_in_pod) {
                obstacle = obstacle
                    .or(Some("its files go from the pod to the bucket, and the cache is on this machine"));
            } else if !has_secret {
                *tree = run.objects.add(tree, cancel)?;
            }
            let manifest = Manifest::of(tree, &mut |file| match &file.stored_as {
                Some(hash) => Ok(hash.clone()),
                // It gets a stand-in, by which `resume` still knows it in the bucket.
                None if is_in_pod(file) => Ok(format!("unhashed-{}-{}", run.id(), self.entry.call)),
                None => session.digests.of_result(file, cancel),
            })?;
            results.insert(FileName(name.clone()), manifest);
        }
        if let Some(why) = obstacle.filter(|_| reuse.uses_cache()) {
            self.observer.notice(format!("the result is not cached: {why}"));
        }

        if let Some(outputs) = values.packed().filter(|_| !has_secret) {
            let result = CallResult { outputs, files: results.clone() };
            self.entry.result = Some(run.objects.add_result(&result, cancel)?);
            let is_warm = self.plan.runner.task().reusable.is_some() && session.has_many_calls;
            if let Some(ids) = reuse.ids(identity, is_warm)? {
                let cache = ids.cache.filter(|_| obstacle.is_none());
                self.entry.lookup = [Some(ids.by_number), ids.by_name, cache].into_iter().flatten().collect();
            }
            if let Some(key) = reuse.task_key()?.filter(|_| !has_stored_result.swap(true, Ordering::Relaxed))
            {
                self.entry.lookup.push(LookupId::task(&self.entry.task));
                self.entry.settings.clone_from(&key.parts);
            }
        }
        self.succeed(identity);
        run.add(self.entry, true, mask)?;

        // The caller may have put something in `--out` while the task ran, which is no wrong request.
        let existing =
            self.existing(&values).map_err(|error| error.recast(ErrorKind::Request, ErrorKind::System))?;
        let stored = Tree::from(files.clone());
        files.entries.retain(|name, _| !existing.has(name, &results[&FileName(name.clone())]));
        let outputs = self.deliver(values, &results, &files, &existing, remainder)?;
        run.objects.release(&written, &stored).map(|()| outputs)
    }

    fn existing(&self, values: &Outputs) -> Result<Existing> {
        let Some(out) = &self.context.session.out else { return Ok(Existing::default()) };
        out.existing(self.plan, self.place, Some(values), self.cancel)
    }

    fn succeed(&mut self, identity: &Identity) {
        self.entry.status = Status::Succeeded;
        self.entry.image.clone_from(&self.context.executor.image().id);
        self.entry.input_hashes.clone_from(&identity.inputs.contents);
    }

    fn deliver(
        &self,
        mut values: Outputs,
        results: &Entries,
        files: &Folder,
        existing: &Existing,
        remainder: Option<&dyn Remainder>,
    ) -> Result<Outputs> {
        let (Shared { run, out, .. }, place, cancel) = (self.context.session, self.place, self.cancel);
        let folder = match out {
            None => deliver_to_run(run, place, files, cancel)?,
            Some(out) => {
                out.deliver(
                    Delivered { plan: self.plan, run: run.id(), place, existing, remainder, cancel },
                    results,
                    files,
                )?;
                place.within(&out.path)
            }
        };
        values.move_paths(&|path| folder.join(path));
        Ok(values)
    }
}
