//! One attempt, and the words for how it failed.

use std::time::{Duration, Instant};

use chrono::Utc;

use super::collect::Collector;
use super::{Call, Lane, Results};
use crate::engine::{Attempt, Exit, Logs};
use crate::error::{Error, ErrorKind, Result};
use crate::event::Stream;
use crate::files::{Folder, private_folder};
use crate::store::AttemptRecord;
use crate::{Plan, wording};

impl Lane<'_> {
    pub(super) fn attempt(
        &mut self,
        plan: &Plan,
        inputs: &Folder,
        argv: &[String],
        deadline: Option<Instant>,
        call: &mut Call,
    ) -> Result<Results> {
        let session = self.session;
        let (task, cancel) = (session.runner.task(), &session.options.cancel);
        if self.worker.is_none() {
            private_folder(&self.slot.root)?;
        }
        let logs = self.open_logs(call)?;
        let time_left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let time_limit = task.timeout.max_runtime.into_iter().chain(time_left).min();

        let started = Utc::now();
        let worker = self.worker.get_or_insert_with(|| session.engine.worker());
        let exit =
            worker.attempt(&Attempt { plan, inputs, argv, logs: &logs, time_limit, cancel }, &mut self.slot);
        let closed = logs.close(cancel);
        let exit_code = if let Ok(Exit::Code(code)) = exit { Some(code) } else { None };
        call.is_lost = matches!(exit, Ok(Exit::Lost(_)));

        let results = exit.and_then(|exit| {
            closed?;
            if let Exit::Returned(values) = exit {
                return Ok(Results { values: values.into(), files: Folder::default() });
            }
            self.slot.check_room()?;
            let collector = Collector::new(session, inputs, &self.slot, self.remainder());
            let failure = self.failure(exit, time_limit);
            match (failure, collector.reported_error()) {
                (None, None) => collector.collect(),
                (None, Some(report)) => Err(Error::task(format!("the task reported an error: {report}"))),
                (Some(failure), None) => Err(failure),
                (Some(failure), Some(report)) => Err(failure.note(format!("it reported: {report}"))),
            }
        });
        let results = results
            .map_err(|error| self.with_evidence(error, &logs).reworded(|text| session.mask.message(text)));
        let error = results.as_ref().err().map(|error| error.message().to_owned());
        call.attempts.push(AttemptRecord { started, finished: Utc::now(), exit_code, error });
        results
    }

    fn open_logs(&self, call: &Call) -> Result<Logs> {
        let (session, task) = (self.session, self.session.runner.task());
        let number = call.attempts.len() as u32 + 1;
        let paths = Stream::BOTH.map(|stream| session.store.log_file(session.id(), call.row, number, stream));
        let logs = Logs::new(paths, session.mask);
        for stream in task.captured_streams() {
            logs.capture(stream, self.slot.capture(stream))?;
        }
        if task.local_logs && call.row.is_none() {
            logs.follow(session.options.observer.clone())?;
        }
        Ok(logs)
    }

    fn failure(&self, exit: Exit, time_limit: Option<Duration>) -> Option<Error> {
        let task = self.session.runner.task();
        Some(match exit {
            Exit::Code(0) | Exit::Returned(_) => return None,
            Exit::Code(code) => Error::task(format!("the task exited with code {code}")),
            Exit::Crashed(why) => Error::task(format!("the task failed: {why}")),
            Exit::Lost(why) => Error::task(format!("the task was cut short: {why}")),
            Exit::OutOfMemory => match &task.resources.memory {
                Some(memory) => {
                    Error::task(format!("the task ran out of memory: its limit is {}", memory.most()))
                        .hint("raise `resources.memory`, or pass --memory")
                }
                None => Error::task("the task ran out of memory: it used up the machine's"),
            },
            Exit::TimedOut if time_limit == task.timeout.max_runtime => {
                Error::task(format!("the task timed out after {}", wording::duration(time_limit?)))
                    .hint("raise `timeout`, or pass --timeout")
            }
            Exit::TimedOut => Error::task(format!(
                "the task timed out at its deadline of {}",
                wording::duration(task.timeout.deadline?)
            )),
        })
    }

    fn with_evidence(&self, mut error: Error, logs: &Logs) -> Error {
        if error.kind() != ErrorKind::Task {
            return error;
        }
        let task = self.session.runner.task();
        let stderr = logs.tail(Stream::Stderr);
        let stream = if stderr.is_empty() && logs.path(Stream::Stdout).exists() {
            Stream::Stdout
        } else {
            Stream::Stderr
        };
        let (tail, log) = (logs.tail(stream), logs.path(stream));
        if tail.is_empty() {
            // The path below should lead somewhere even if nothing was printed.
            let _ = std::fs::File::create_new(log);
        } else {
            error = error.note(format!("its {} ends:\n{tail}", stream.name()));
        }
        let was_refused = |refusal| stderr.to_lowercase().contains(refusal);
        let wrote_input = was_refused("read-only file system") || was_refused("operation not permitted");
        error
            .note(format!("its log is {}", log.display()))
            .maybe_hint((wrote_input && task.takes_files()).then(|| {
                "inputs are read-only: set `writable = true` on one that the tool changes or writes beside".to_owned()
            }))
            .maybe_hint(self.session.engine.diagnose(&stderr))
    }
}
