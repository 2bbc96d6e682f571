//! Gets one call's results by running its task: attempts and collection on an engine, or a run on Flyte.
//!
//! It knows nothing of reuse or of where results go.

mod advice;
mod attempt;
mod collect;
mod exit_code;
mod retry;
mod secrets;
mod unmade_folder;
mod view;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use chrono::Utc;
pub(crate) use collect::{Results, read_whole};
pub use secrets::Secrets;

use crate::Plan;
pub(crate) use crate::engine::Executor;
use crate::engine::{Capacity, Engine, ImageInfo, Logs, Remainder, SecretValues, Setup, Slot, Worker};
use crate::error::Result;
use crate::event::{Cancel, Observer, Stream};
use crate::files::{DiskWatch, Folder, private_folder};
use crate::mask::Mask;
use crate::remote::{Download, Downloads};
use crate::store::AttemptRecord;

/// The work is the cluster's, so this is only how many of its runs are watched at once.
const ORCHESTRATED_RUNS_AT_ONCE: usize = 16;

/// One call, and what became of it.
pub(crate) struct Call<'a> {
    pub plan: &'a Plan<'a>,
    pub argv: &'a [String],
    /// What messages call it, if there are others.
    pub label: Option<&'a str>,
    pub observer: &'a Observer,
    pub cancel: &'a Cancel,
    pub shows_logs: bool,
    /// Where one stream of an attempt is saved.
    pub log_file: &'a dyn Fn(u32, Stream) -> PathBuf,
    pub attempts: &'a mut Vec<AttemptRecord>,
}

/// Runs calls one after another, with one worker and one pair of folders.
pub(crate) struct Lane<'a> {
    shared: LaneShared<'a>,
    slot: Slot,
    /// Made for the first attempt, which a reused call never reaches.
    worker: Option<Box<dyn Worker + 'a>>,
    /// The last call's remote inputs, which the next may share.
    downloads: Vec<Arc<Download>>,
}

#[derive(Clone, Copy)]
pub(crate) struct LaneShared<'a> {
    pub executor: &'a Executor<'a>,
    pub setup: Setup<'a>,
    pub mask: &'a Mask,
    pub downloads: &'a Downloads,
    pub disk: &'a DiskWatch,
}

impl Executor<'_> {
    pub fn image(&self) -> &ImageInfo {
        match self {
            Self::Engine(engine) => engine.image(),
            Self::Orchestrator(orchestrator) => orchestrator.image(),
        }
    }

    fn engine(&self) -> Option<&dyn Engine> {
        match self {
            Self::Engine(engine) => Some(&**engine),
            Self::Orchestrator(_) => None,
        }
    }

    /// Whether calls are staged from this machine, and so cached and checked here.
    pub fn stages_inputs(&self) -> bool {
        self.engine().is_some()
    }

    /// The reason why none of its results can be told to be the same as another, if there is one.
    pub fn identify(&self) -> Result<Option<String>> {
        self.engine().map_or(Ok(None), Engine::identify)
    }

    pub fn secrets(&self) -> Option<&SecretValues> {
        self.engine()?.secrets()
    }

    pub fn argv(&self, plan: &Plan) -> Result<Vec<String>> {
        self.engine().map_or(Ok(()), |engine| engine.check_command(plan))?;
        plan.argv_after(&self.image().entrypoint)
    }

    pub fn capacity(&self) -> Capacity {
        self.engine().map_or(Capacity { machine: None, calls: ORCHESTRATED_RUNS_AT_ONCE }, Engine::capacity)
    }

    /// Waits for clean-up, once all lanes are dropped. Gives false if something was left behind.
    pub fn finish(&self) -> bool {
        self.engine().is_none_or(Engine::finish)
    }
}

impl<'a> Lane<'a> {
    /// No two lanes that are in use may share a `folder`.
    pub fn new(shared: LaneShared<'a>, folder: PathBuf) -> Self {
        Self { shared, slot: Slot::new(folder), worker: None, downloads: Vec::new() }
    }

    /// The files of the results stay in the lane's folder until its next call.
    pub fn run(&mut self, call: &mut Call) -> Result<Results> {
        match self.shared.executor {
            Executor::Engine(engine) => self.attempts(&**engine, call),
            Executor::Orchestrator(orchestrator) => self.recorded(call, None, |_, call, logs, _| {
                let values = orchestrator.call(call.plan.inputs(), logs, call.cancel)?;
                logs.close(call.cancel)?;
                Ok(Results { values: values.into(), files: Folder::default() })
            }),
        }
    }

    /// Does `attempt` with logs of its own, and adds it to the call's attempts. It may set an exit code.
    fn recorded(
        &mut self,
        call: &mut Call,
        memory_bytes: Option<u64>,
        attempt: impl FnOnce(&mut Self, &Call, &Logs, &mut Option<i64>) -> Result<Results>,
    ) -> Result<Results> {
        let number = call.attempts.len() as u32 + 1;
        let _span = tracing::info_span!("attempt", number).entered();
        let logs = Logs::new(Stream::BOTH.map(|stream| (call.log_file)(number, stream)), self.shared.mask);
        if call.shows_logs {
            logs.follow(call.observer.clone())?;
        }
        let (started, mut exit_code) = (Utc::now(), None);
        let results = attempt(self, call, &logs, &mut exit_code).map_err(|error| {
            let _ = logs.close(call.cancel);
            let hint = error.failure().and_then(|_| {
                unmade_folder::hint_from_log(call.plan, &self.slot, &logs.tail(Stream::Stderr))
            });
            self.shared.mask.error(self.with_evidence(error, &logs).maybe_hint(hint))
        });
        let error = results.as_ref().err().map(|error| error.message().to_owned());
        call.attempts.push(AttemptRecord { started, finished: Utc::now(), exit_code, memory_bytes, error });
        results
    }

    /// What the last attempt left where it ran.
    pub fn remainder(&self) -> Option<&dyn Remainder> {
        self.worker.as_ref()?.remainder()
    }

    pub fn release(&mut self) {
        if let Some(worker) = &mut self.worker {
            worker.release();
        }
    }

    /// Moves what a failed call wrote to `kept`, and says whether there was anything.
    pub fn keep_outputs(&self, kept: &Path) -> bool {
        let written = self.slot.outputs.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        let streams = self.shared.setup.task.file_streams().map(|stream| self.slot.capture(stream));
        let streams = streams.filter(|path| path.metadata().is_ok_and(|file| file.len() > 0));
        let keep = |path: &PathBuf| {
            let to = kept.join(path.file_name().unwrap_or_default());
            private_folder(kept).is_ok() && crate::files::rename_new(path, &to).is_ok()
        };
        written.chain(streams).filter(keep).count() > 0
    }
}
