//! Attempts until one succeeds. Only the task's own failures are tried again.

use std::time::{Duration, Instant};

use super::attempt::Limits;
use super::{Call, Lane, Results};
use crate::engine::Engine;
use crate::error::{ErrorKind, Failure, Result};
use crate::event::Event;
use crate::files::Folder;

/// How often a call is started again after an engine took it away. These are not its `retries`.
const MAX_LOSSES: u32 = 3;

impl<'a> Lane<'a> {
    pub(super) fn attempts(&mut self, engine: &'a dyn Engine, call: &mut Call) -> Result<Results> {
        let task = self.shared.setup.task;
        let inputs = self.input_folder(call)?;
        let deadline = task.timeout.deadline.and_then(|time| Instant::now().checked_add(time));
        let (mut failures, mut losses) = (0, 0);
        let mut memory_bytes = task.resources.memory_bytes();
        loop {
            let mut is_lost = false;
            let attempt = self.recorded(call, memory_bytes, |lane, call, logs, exit_code| {
                let time_left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
                let limits = Limits {
                    time: task.timeout.max_runtime.into_iter().chain(time_left).min(),
                    memory_bytes,
                };
                let exit = lane.attempt(engine, call, &inputs, logs, limits)?;
                (*exit_code, is_lost) = (exit.code(), exit.is_lost());
                lane.results(call, &inputs, exit, limits)
            });
            let Err(error) = attempt else { return attempt };
            let is_free = is_lost && losses < MAX_LOSSES;
            let delay = if is_free {
                losses += 1;
                Duration::ZERO
            } else {
                failures += 1;
                task.retries.delay(failures)
            };
            let attempt = failures + losses;
            let has_time = deadline.is_none_or(|deadline| Instant::now() + delay < deadline);
            let is_covered =
                error.kind() == ErrorKind::Task && (is_free || task.retries.covers(error.failure()));
            if !is_covered || failures > task.retries.count || !has_time {
                return Err(if attempt > 1 {
                    error.note(format!("this was attempt {attempt}"))
                } else {
                    error
                });
            }
            if error.failure() == Some(Failure::OutOfMemory) {
                memory_bytes = memory_bytes.map(|bytes| task.retries.raised_memory(bytes));
            }
            self.release();
            match call.label.filter(|_| is_lost) {
                // A row's own failures are too many to show, but this is news about the engine.
                Some(label) => call.observer.notice(format!("{label} starts again: {}", error.message())),
                None => call.observer.notify(Event::Retrying { attempt, delay, error: &error }),
            }
            call.cancel.sleep(delay)?;
        }
    }

    /// With the remote inputs in it, unless the engine fetches those for itself.
    fn input_folder(&mut self, Call { plan, cancel, .. }: &Call) -> Result<Folder> {
        if self.shared.executor.engine().is_some_and(Engine::reads_uris) {
            return plan.listed(cancel).and_then(|_| plan.input_folder());
        }
        let scratch = self.shared.setup.workspace.folder();
        let (folder, downloads) = plan.fetched_input_folder(self.shared.downloads, scratch, cancel)?;
        self.downloads = downloads;
        Ok(folder)
    }
}
