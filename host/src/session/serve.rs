//! The threads that make one task's calls.
//!
//! The first starts the task's engine, and keeps it on its stack until the session ends. A thread that
//! takes a call starts one more if none is idle, so there are only as many as have run at once.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Sender};
use std::thread::{self, Scope};

use chrono::Utc;
use serde_json::json;

use super::call::TaskContext;
use super::replicates::Replicates;
use super::reuse::Reuse;
use super::scheduler::{Admitted, Demand, QueueId};
use super::{Queued, Shared};
use crate::Runner;
use crate::error::{Error, ErrorKind, Result};
use crate::execute::{Executor, Lane, LaneShared};
use crate::remote::hide_url_credentials;
use crate::store::{self, PluginRecord, Record, Status};

struct Server<'a> {
    context: TaskContext<'a>,
    lanes: LaneShared<'a>,
    queue: QueueId,
    replicates: Replicates,
    max_threads: usize,
    threads: AtomicUsize,
}

/// Serves `queue` until the session ends. The engine starts for the first call, or at once if someone
/// waits for it to be `ready`. If it does not start, the queued calls fail, and the next call tries again.
pub(super) fn serve(
    session: &Shared,
    runner: &Runner,
    queue: QueueId,
    mut ready: Option<Sender<Result<()>>>,
) {
    let _span = session.span.enter();
    while ready.is_some() || session.scheduler.wait_for_call(queue) {
        let ready = ready.take().unwrap_or_else(|| mpsc::channel().0);
        let Err(error) = with_executor(session, runner, |server| serve_with(server, queue, &ready)) else {
            return;
        };
        for call in session.scheduler.drain(queue) {
            session.finish(call.entry.call, call.finished, Err(error.clone()));
        }
        let _ = ready.send(Err(error));
    }
}

/// Starts the task's engine, does `work`, and waits for the engine to clean up.
pub(super) fn with_executor<T>(
    session: &Shared,
    runner: &Runner,
    work: impl FnOnce((TaskContext, LaneShared)) -> Result<T>,
) -> Result<T> {
    let (task, kind, options, run) = (runner.task(), runner.engine(), &session.options, &session.run);
    for line in runner.check()? {
        options.observer.notice(line);
    }
    let driver = session.drivers.get(kind)?;
    let (secrets, given) =
        if driver.capabilities().is_local { options.secrets.resolve(task)? } else { Default::default() };
    let setup = session.setup(runner, &secrets);
    let executor = driver.connect(setup).map_err(|error| given.error(error))?;
    let (secrets, mask) = executor.secrets().map_or((&secrets, given), |own| (own, own.mask()));
    let observer = mask.observer(&options.observer);
    let setup = crate::engine::Setup { secrets, observer: &observer, ..setup };

    let reuse =
        Reuse::new(runner, &executor, setup, (&run.store, &run.objects, &session.digests), options.resume);
    let context = TaskContext {
        session,
        executor: &executor,
        mask: &mask,
        observer: &observer,
        reuse,
        has_stored_result: false.into(),
    };
    let lanes = LaneShared {
        executor: &executor,
        setup,
        mask: &mask,
        downloads: &session.downloads,
        disk: &session.disk,
    };
    let result = work((context, lanes));
    session.is_clean.fetch_and(executor.finish(), Ordering::Relaxed);
    result.map_err(|error| mask.error(error))
}

fn serve_with(
    (context, lanes): (TaskContext, LaneShared),
    queue: QueueId,
    ready: &Sender<Result<()>>,
) -> Result<()> {
    let (session, runner) = (context.session, context.reuse.runner);
    session.run.begin(context.mask, || first_record(session, runner, context.executor))?;
    context.reuse.set_aside_format1()?;
    let demand = Demand::of(runner.task(), session.jobs, || context.executor.capacity());
    tracing::debug!("running up to {} calls at once", demand.max_calls);
    session.scheduler.set_demand(queue, demand);
    let _ = ready.send(Ok(()));
    let (replicates, threads) = (Replicates::default(), AtomicUsize::new(1));
    let server = Server { context, lanes, queue, replicates, max_threads: demand.max_calls, threads };
    thread::scope(|scope| server.take_calls(scope));
    Ok(())
}

impl Server<'_> {
    fn take_calls<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) {
        let session = self.context.session;
        let folder = session.lanes_made.fetch_add(1, Ordering::Relaxed).to_string();
        let mut lane = Lane::new(self.lanes, session.run.workspace.folder().join(folder));
        let mut has_finished = false;
        while let Some(Admitted { call, position, needs_thread }) =
            session.scheduler.next(self.queue, has_finished)
        {
            if needs_thread && self.threads.fetch_add(1, Ordering::Relaxed) < self.max_threads {
                // With fewer threads the calls only take longer.
                let spawned = thread::Builder::new().spawn_scoped(scope, || self.take_calls(scope));
                let _ = spawned.inspect_err(|cause| tracing::debug!("fewer calls run at once: {cause}"));
            }
            let Queued { entry, plan, finished } = call;
            let (id, turn) = (entry.call, self.replicates.turn(position));
            let _span =
                tracing::info_span!(parent: &session.span, "call", id = id.0, task = entry.task).entered();
            // Other calls wait for this one's share of the budget, so it must end even by a panic.
            let outcome = catch_unwind(AssertUnwindSafe(|| self.context.call(&mut lane, turn, plan, entry)));
            let panicked = |_| Err(Error::new(ErrorKind::System, "the call ended in a panic"));
            session.finish(id, finished, outcome.unwrap_or_else(panicked));
            has_finished = true;
        }
    }
}

fn first_record(session: &Shared, runner: &Runner, executor: &Executor) -> Result<Record> {
    let task = runner.task();
    let plugins = runner.used_plugins().into_iter().map(|plugin| {
        let info = plugin.info();
        let (name, version) = (info.manifest.name, info.manifest.version);
        Ok(PluginRecord { name, version, file: info.file, digest: plugin.digest()? })
    });
    let mut inputs = session.only_call.as_ref().map(|plan| plan.inputs().clone());
    inputs.iter_mut().for_each(hide_url_credentials);
    Ok(Record {
        version: store::FORMAT,
        id: session.run.id().to_owned(),
        kind: session.run.kind,
        status: Status::Running,
        stevo: env!("CARGO_PKG_VERSION").to_owned(),
        started: Utc::now(),
        finished: None,
        task: json!(task),
        short_name: task.short_name.clone(),
        task_file: task.file().map(Path::to_owned),
        task_folder: task.folder().to_owned(),
        engine: runner.engine(),
        image_id: executor.image().id.clone(),
        plugins: plugins.collect::<Result<_>>()?,
        inputs: json!(inputs),
        argv: session.only_call.as_ref().map(|plan| plan.argv().to_vec()).unwrap_or_default(),
        attempts: Vec::new(),
        cached_from: None,
        cached_from_row: None,
        outputs: Box::default(),
        error: None,
        rows: None,
    })
}
