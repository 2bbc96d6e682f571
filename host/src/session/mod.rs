//! Takes calls to any number of tasks, and sees each from its plan to its delivered results.
//!
//! `run` makes one call through a session, and `map` one for each row.

mod call;
mod drivers;
mod handle;
mod key;
mod options;
mod orphans;
mod preview;
mod replicates;
mod reuse;
mod scheduler;
mod serve;
mod shell;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::thread::JoinHandle;

pub(crate) use drivers::Drivers;
pub use handle::CallHandle;
pub use options::{Outcome, RunOptions, Summary};
pub use orphans::clean_up_orphans;
pub(crate) use preview::with_previewer;
pub use preview::{Forecast, Preview};
use scheduler::{QueueId, Scheduler};
use stevo_plugin::value::Map;

use crate::deliver::{OutFolder, Place};
use crate::engine::{SecretValues, Setup};
use crate::error::{Error, Result};
use crate::event::{CallId, Cancel};
use crate::files::{Changes, Digests, DiskWatch};
use crate::remote::{Downloads, UrlFiles, hide_url_credentials, hide_url_credentials_in_cells, uri_in};
use crate::runtime::{self, lock};
use crate::store::{Entry, RunKind, RunWriter};
use crate::{Config, Outputs, Plan, Runner, Store};

/// Plans a call when its turn comes, so that a queued one holds only its values.
pub(crate) type Planner = Box<dyn FnOnce(&Cancel) -> Result<Plan<'static>> + Send>;
/// Is given a call's outcome, on the thread that made the call.
pub(crate) type Finished = Box<dyn FnOnce(Result<Outcome>) + Send>;

/// One run in the store, which takes any number of calls to any number of tasks.
///
/// Calls start in the order in which they are made, as soon as the cores, memory and GPUs that they ask
/// for are free. Each task's engine is started once. Dropping a session cancels the calls that are left.
///
/// ```no_run
/// use stevo::{Config, RunOptions, Runner, Session, Task, Value};
///
/// # async fn example() -> stevo::Result<()> {
/// let config = Config::from_env()?;
/// let count = Runner::new(Task::load("count.toml")?, &config)?;
/// let session = Session::open(&config, &RunOptions::default(), None)?;
/// let mut calls = Vec::new();
/// for book in ["emma.txt", "ulysses.txt"] {
///     let mut inputs = count.inputs();
///     inputs.set("text", Value::File(book.into()))?;
///     calls.push(session.call(count.plan(&inputs)?));
/// }
/// for call in calls {
///     println!("{:?}", call.await?.outputs["hits"]);
/// }
/// session.close()?;
/// # Ok(())
/// # }
/// ```
pub struct Session {
    shared: Arc<Shared>,
    intake: Mutex<Intake>,
}

#[derive(Default)]
struct Intake {
    calls_made: u64,
    /// By [`Runner::id`]. Each task's thread keeps its runner alive, and so its id unique.
    queues: HashMap<usize, QueueId>,
    threads: Vec<JoinHandle<()>>,
}

/// What a session's threads share.
struct Shared {
    /// Its `cancel` is the session's own, and stops with the caller's.
    options: RunOptions,
    jobs: Option<usize>,
    has_many_calls: bool,
    is_dry_run: bool,
    only_call: Option<Plan<'static>>,
    drivers: Drivers,
    run: RunWriter,
    out: Option<OutFolder>,
    digests: Digests,
    downloads: Downloads,
    urls: UrlFiles,
    disk: DiskWatch,
    scheduler: Scheduler<Queued>,
    tasks_started: AtomicUsize,
    lanes_made: AtomicUsize,
    summary: Mutex<Summary>,
    /// Whether the engines have removed all that they made.
    is_clean: AtomicBool,
    span: tracing::Span,
}

struct Queued {
    entry: Entry,
    plan: Planner,
    finished: Finished,
}

/// A session whose `out` has been checked, and that has not yet written anything.
pub(crate) struct Opening {
    options: RunOptions,
    store: Store,
    digests: Digests,
    pub out: Option<OutFolder>,
    pub jobs: Option<usize>,
    /// Whether a worker will make enough calls to repay a set-up of its own.
    pub has_many_calls: bool,
    is_dry_run: bool,
    only_call: Option<Plan<'static>>,
    drivers: Drivers,
}

impl Opening {
    pub fn new(config: &Config, options: &RunOptions) -> Result<Self> {
        let opening = Self::unchecked(config, options)?;
        opening.out.iter().try_for_each(OutFolder::check).map(|()| opening)
    }

    fn unchecked(config: &Config, options: &RunOptions) -> Result<Self> {
        runtime::start()?;
        let (store, digests) = (Store::new(config), config.digests());
        let out = options
            .out
            .as_ref()
            .map(|out| OutFolder::open(out, options.force, options.resume, &store, &digests));
        Ok(Self {
            options: RunOptions { cancel: options.cancel.child(), ..options.clone() },
            out: out.transpose()?,
            jobs: None,
            has_many_calls: false,
            is_dry_run: false,
            only_call: None,
            drivers: Drivers::new(options),
            store,
            digests,
        })
    }

    pub fn open(self, kind: RunKind) -> Result<Session> {
        let Self { options, store, digests, out, jobs, has_many_calls, is_dry_run, only_call, drivers } =
            self;
        let run = RunWriter::open(store, kind, &digests)?;
        if let Some(out) = out.as_ref().filter(|out| uri_in(&out.path).is_none()) {
            run.workspace.note("out", &out.path)?;
        }
        let shared = Shared {
            disk: DiskWatch::start(run.workspace.folder())?,
            summary: Mutex::new(Summary { run: run.id().to_owned(), ..Summary::default() }),
            span: tracing::info_span!("run", id = run.id()),
            scheduler: Scheduler::new(jobs),
            downloads: Downloads::default(),
            urls: UrlFiles::default(),
            tasks_started: AtomicUsize::new(0),
            lanes_made: AtomicUsize::new(0),
            is_clean: AtomicBool::new(true),
            options,
            jobs,
            has_many_calls,
            is_dry_run,
            only_call,
            drivers,
            run,
            out,
            digests,
        };
        Ok(Session { shared: Arc::new(shared), intake: Mutex::default() })
    }
}

impl Session {
    /// `jobs` is how many calls run at once, in place of what the engines' cores and memory hold. With
    /// `options.out`, each call's files go to a folder there that is named by its id.
    pub fn open(config: &Config, options: &RunOptions, jobs: Option<usize>) -> Result<Self> {
        Opening { jobs, has_many_calls: true, ..Opening::new(config, options)? }.open(RunKind::Session)
    }

    /// The run's id in the [`Store`].
    pub fn id(&self) -> &str {
        self.shared.run.id()
    }

    /// Queues a call, and returns at once.
    pub fn call(&self, plan: Plan) -> CallHandle {
        let (plan, home) = (plan.into_owned(), self.shared.run.store.home().to_owned());
        let (runner, inputs) = (Runner::clone(&plan.runner), plan.inputs().clone());
        // Its files may have been edited since it was planned, as while it was queued.
        let planner = move |cancel: &Cancel| match Changes::of(plan.staged.values(), &home).is_empty() {
            true => Ok(plan),
            false => plan.refreshed(cancel),
        };
        let (finished, handle) = CallHandle::channel();
        handle(self.submit(&runner, inputs, |_| {}, Box::new(planner), finished))
    }

    /// Waits for the calls that are left and for the engines to clean up, and completes the run's record.
    pub fn close(self) -> Result<Summary> {
        self.end(None, None)
    }

    /// `describe` may add to the call's journal entry.
    pub(crate) fn submit(
        &self,
        runner: &Runner,
        inputs: Map,
        describe: impl FnOnce(&mut Entry),
        plan: Planner,
        finished: Finished,
    ) -> CallId {
        let mut intake = lock(&self.intake);
        intake.calls_made += 1;
        let id = CallId(intake.calls_made);
        let mut entry = Entry::new(id, self.shared.run.kind, &runner.task().name, inputs);
        describe(&mut entry);
        hide_url_credentials(&mut entry.inputs);
        hide_url_credentials_in_cells(&mut entry.extra);
        match self.queue_of(&mut intake, runner, None) {
            Ok(queue) => self.shared.scheduler.push(queue, Queued { entry, plan, finished }),
            Err(error) => self.shared.finish(id, finished, Err(error)),
        }
        id
    }

    /// Starts a task's engine before its first call, and waits until it is ready.
    pub(crate) fn prepare(&self, runner: &Runner) -> Result<()> {
        let (sender, ready) = mpsc::channel();
        self.queue_of(&mut lock(&self.intake), runner, Some(sender))?;
        ready.recv().unwrap_or(Ok(()))
    }

    fn queue_of(
        &self,
        intake: &mut Intake,
        runner: &Runner,
        ready: Option<mpsc::Sender<Result<()>>>,
    ) -> Result<QueueId> {
        if let Some(queue) = intake.queues.get(&runner.id()) {
            return Ok(*queue);
        }
        let (shared, owned, queue) =
            (Arc::clone(&self.shared), runner.clone(), self.shared.scheduler.add_queue());
        intake.threads.push(runtime::spawn_thread(move || serve::serve(&shared, &owned, queue, ready))?);
        intake.queues.insert(runner.id(), queue);
        Ok(queue)
    }

    pub(crate) fn options(&self) -> &RunOptions {
        &self.shared.options
    }

    pub(crate) fn out(&self) -> Option<&OutFolder> {
        self.shared.out.as_ref()
    }

    /// Waits for all calls and engines, and gives how the calls ended.
    pub(crate) fn drain(&self) -> Summary {
        self.shared.scheduler.close();
        for thread in std::mem::take(&mut lock(&self.intake).threads) {
            self.shared.is_clean.fetch_and(thread.join().is_ok(), Ordering::Relaxed);
        }
        let mut summary = lock(&self.shared.summary).clone();
        summary.failed_rows.sort_unstable();
        summary
    }

    /// Saves the run's record, with its `error` if it has one.
    pub(crate) fn end(&self, outputs: Option<&Outputs>, error: Option<&Error>) -> Result<Summary> {
        let summary = self.drain();
        let cancelled =
            self.shared.options.cancel.check().err().filter(|_| self.shared.run.kind == RunKind::Session);
        self.shared.run.end(summary.rows, outputs, error.or(cancelled.as_ref())).map(|()| summary)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.shared.options.cancel.cancel();
        let _ = self.end(None, None);
        self.shared.run.workspace.close(self.shared.is_clean.load(Ordering::Relaxed));
    }
}

impl Shared {
    fn setup<'a>(&'a self, runner: &'a Runner, secrets: &'a SecretValues) -> Setup<'a> {
        Setup {
            task: runner.container_task(),
            config: runner.config(),
            out: self.options.out.as_deref(),
            secrets,
            workspace: &self.run.workspace,
            observer: &self.options.observer,
            cancel: &self.options.cancel,
            many_calls: self.has_many_calls,
            is_dry_run: self.is_dry_run,
            task_index: self.tasks_started.fetch_add(1, Ordering::Relaxed),
        }
    }

    fn finish(&self, call: CallId, finished: Finished, outcome: Result<Outcome>) {
        lock(&self.summary).count(call, &outcome);
        finished(outcome);
    }
}

impl Plan<'_> {
    /// Runs the task and waits for its results.
    pub fn run(&self, options: &RunOptions) -> Result<Outcome> {
        let opening = Opening::new(self.runner.config(), options)?;
        if let Some(out) = &opening.out {
            out.check_call(self, Place::Top, &options.cancel)?;
        }
        if opening.drivers.get(self.runner.engine())?.capabilities().stages_inputs {
            self.listed(&options.cancel)?;
        }
        let only_call = Some(self.clone().into_owned());
        let session = Opening { jobs: Some(1), only_call, ..opening }.open(RunKind::Run)?;
        let call = session.call(self.clone());
        session.drain();
        let outcome = call.wait();
        let run = session.id().to_owned();
        let has_record = session.shared.run.folder().exists();
        let saved =
            session.end(outcome.as_ref().ok().map(|outcome| &outcome.outputs), outcome.as_ref().err());
        // The call's own error comes before one in saving its record.
        let outcome = outcome.and_then(|outcome| saved.map(|_| outcome));
        outcome.map_err(|error| if has_record { error.in_run(&run) } else { error })
    }
}
