//! One attempt on an engine, and the words for how it failed.

use std::time::Duration;

use super::collect::Collector;
use super::{Call, Lane, Results, exit_code};
use crate::engine::{Attempt, Engine, Exit, Logs};
use crate::error::{Error, ErrorKind, Failure, Result};
use crate::event::Stream;
use crate::files::{Folder, private_folder};
use crate::quote::command_line;
use crate::task::{Allowance, Image};
use crate::wording;

/// What one attempt may use.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub time: Option<Duration>,
    pub memory_bytes: Option<u64>,
}

impl Exit {
    pub(super) fn code(&self) -> Option<i64> {
        if let Self::Code(code) = self { Some(*code) } else { None }
    }

    pub(super) fn is_lost(&self) -> bool {
        matches!(self, Self::Lost(_))
    }
}

impl<'a> Lane<'a> {
    pub(super) fn attempt(
        &mut self,
        engine: &'a dyn Engine,
        &Call { plan, argv, cancel, .. }: &Call,
        inputs: &Folder,
        logs: &Logs,
        Limits { time: time_limit, memory_bytes }: Limits,
    ) -> Result<Exit> {
        let task = self.shared.setup.task;
        if self.worker.is_none() {
            private_folder(&self.slot.root)?;
        }
        for stream in task.captured_streams() {
            logs.capture(stream, self.slot.capture(stream), task.file_streams().all(|file| file != stream))?;
        }
        let check_disk = self.shared.disk.since_now();
        let worker = self.worker.get_or_insert_with(|| engine.worker());
        let exit = worker.attempt(
            &Attempt { plan, inputs, argv, logs, time_limit, memory_bytes, cancel },
            &mut self.slot,
        )?;
        logs.close(cancel)?;
        check_disk().map(|()| exit)
    }

    pub(super) fn results(
        &self,
        call: &Call,
        inputs: &Folder,
        exit: Exit,
        limits: Limits,
    ) -> Result<Results> {
        let collector = Collector::new(call, self.shared.mask, inputs, &self.slot, self.remainder());
        match (self.failure(exit, limits), collector.reported_error()) {
            (None, None) => {
                let hint = self.entrypoint_hint(call).or_else(|| self.workdir_hint(call));
                collector.with_silence_explained(hint).collect()
            }
            (None, Some(report)) => Err(Error::task(format!("the task reported an error: {report}"))),
            (Some(failure), None) => Err(failure),
            (Some(failure), Some(report)) => Err(failure.note(format!("it reported: {report}"))),
        }
    }

    /// An image's ENTRYPOINT gets the command as its arguments, and may never run it.
    fn entrypoint_hint(&self, call: &Call) -> Option<String> {
        let entrypoint = &self.shared.executor.image().entrypoint;
        let applies =
            !entrypoint.is_empty() && !call.argv.is_empty() && self.shared.setup.task.entrypoint.is_none();
        applies.then(|| {
            let entrypoint = command_line(entrypoint);
            format!("the command went to the image's ENTRYPOINT, `{entrypoint}`: set `entrypoint = []` to run it alone")
        })
    }

    /// Most tools write to their working folder, unless the command sends them elsewhere.
    fn workdir_hint(&self, call: &Call) -> Option<String> {
        let task = self.shared.setup.task;
        let folder = &task.output_data_dir;
        let is_named = call.argv.iter().chain(&task.workdir).any(|word| word.contains(folder));
        (!is_named).then(|| format!("it started outside the output folder: set `workdir = {folder:?}`"))
    }

    fn failure(&self, exit: Exit, Limits { time: time_limit, memory_bytes }: Limits) -> Option<Error> {
        let task = self.shared.setup.task;
        let out_of_memory =
            |why: &str| Error::failed(Failure::OutOfMemory, format!("the task ran out of memory: {why}"));
        let timed_out = |when: &str, time| {
            Error::failed(Failure::Timeout, format!("the task timed out {when} {}", wording::duration(time)))
        };
        Some(match exit {
            Exit::Code(code) if task.accepts_exit(code) => return None,
            Exit::Code(code) => exit_code::failure(code),
            Exit::Crashed(why) if task.script.is_some() && why.contains("/bin/sh") => {
                Error::task(format!("the task failed: {why}"))
                    .hint("`script` needs /bin/sh: for an image with no shell, use `command`")
            }
            Exit::Crashed(why) => Error::task(format!("the task failed: {why}")),
            Exit::Lost(why) => Error::task(format!("the task was cut short: {why}")),
            Exit::OutOfMemory => {
                match task.resources.memory.as_ref().map(Allowance::most).zip(memory_bytes) {
                    Some((stated, bytes)) => {
                        let limit = if bytes == stated.whole() {
                            stated.to_string()
                        } else {
                            format!("{}, raised from {stated}", wording::size(bytes))
                        };
                        out_of_memory(&format!("its limit is {limit}"))
                            .hint("raise `resources.memory`, or pass --memory")
                    }
                    None => out_of_memory("it used up the machine's"),
                }
            }
            Exit::TimedOut if time_limit == task.timeout.max_runtime => {
                timed_out("after", time_limit.unwrap_or_default()).hint("raise `timeout`, or pass --timeout")
            }
            Exit::TimedOut => timed_out("at its deadline of", task.timeout.deadline.unwrap_or_default()),
        })
    }

    pub(super) fn with_evidence(&self, mut error: Error, logs: &Logs) -> Error {
        if error.kind() != ErrorKind::Task {
            return error;
        }
        let stderr = logs.tail(Stream::Stderr);
        let stream = if stderr.is_empty() && logs.path(Stream::Stdout).exists() {
            Stream::Stdout
        } else {
            Stream::Stderr
        };
        let (tail, log) = (logs.tail(stream), logs.path(stream));
        if !tail.is_empty() {
            error = error.note(format!("its {} ends:\n{tail}", stream.name()));
        }
        // The path below should lead somewhere even if nothing was logged.
        let _ = std::fs::File::create_new(log);
        let was_refused = |refusal| stderr.to_lowercase().contains(refusal);
        let wrote_input = was_refused("read-only file system") || was_refused("operation not permitted");
        let task = self.shared.setup.task;
        let may_lack_home = !task.env_vars.contains_key("HOME") && !matches!(task.image, Image::Wasm(_));
        if may_lack_home && was_refused("permission denied") {
            error = error.hint(
                r#"if its user may not write to its home or working folder, use `script`, or set `env_vars = { HOME = "/tmp" }` and `workdir`"#,
            );
        }
        error.note(format!("its log is {}", log.display())).maybe_hint(
            (wrote_input && task.takes_files()).then(|| {
                "inputs are read-only: set `writable = true` on one that the tool changes or writes beside"
                    .to_owned()
            }),
        )
    }
}
