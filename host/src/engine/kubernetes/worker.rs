//! One attempt: a pod is made, given its inputs, followed to its end, and emptied.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::time::Duration;

use futures_util::future::try_join;
use k8s_openapi::api::core::v1::ContainerStateTerminated;

use super::exec::BUFFER_BYTES;
use super::object::Pod;
use super::pod::PodHandle;
use super::remote_files::PodRemainder;
use super::sidecars::{self, STAGE_IN, STAGE_OUT, script};
use super::{Kubernetes, Stop, inline_inputs, logs, staging, status};
use crate::engine::{Attempt, Exit, Remainder, Slot, Worker};
use crate::error::{OnPath, Result};
use crate::event::Stream;
use crate::files;
use crate::runtime::block_on;

pub(super) struct PodWorker<'a> {
    engine: &'a Kubernetes<'a>,
    remainder: Option<PodRemainder<'a>>,
}

impl<'a> PodWorker<'a> {
    pub fn new(engine: &'a Kubernetes<'a>) -> Self {
        Self { engine, remainder: None }
    }

    fn run(&self, pod: &PodHandle, attempt: &Attempt, image: &str, has_inputs: bool) -> Result<Exit, Stop> {
        let (engine, container) = (self.engine, self.engine.blueprint.task_container());
        if !has_inputs {
            block_on(pod.until_started(|pod| status::has_started(pod, STAGE_IN).then_some(())))?;
            staging::send_inputs(pod, attempt)?;
        }
        let started = |pod: &Pod| {
            status::container(pod, container).filter(|_| status::has_started(pod, container)).cloned()
        };
        let started = block_on(pod.until_started(started))?;
        engine.confirm(image, &started)?;

        // The cluster has one log for both streams, less those that are kept for outputs.
        let keeps_stderr = engine.setup.task.captured_streams().any(|stream| stream == Stream::Stderr);
        let stream = if keeps_stderr { Stream::Stdout } else { Stream::Stderr };
        let followed = pod.unless_cancelled(logs::follow(pod, container, attempt.logs, stream));
        let (ending, ()) =
            block_on(try_join(Box::pin(ending(pod, container, attempt.time_limit)), followed))?;
        match status::exit(&ending) {
            exit @ (Exit::Code(_) | Exit::OutOfMemory) => Ok(exit),
            exit => Err(Stop::Ended(exit)),
        }
    }

    /// Brings what the task wrote into the slot, but for large files if they are `set_aside`.
    fn retrieve(
        &self,
        pod: &PodHandle,
        attempt: &Attempt,
        slot: &Slot,
        aside: &str,
        sets_aside: bool,
    ) -> Result<(), Stop> {
        let (task, received) = (self.engine.setup.task, slot.root.join("received"));
        block_on(pod.until_started(|pod| status::has_started(pod, STAGE_OUT).then_some(())))?;
        let prelude =
            sidecars::await_streams(task) + &if sets_aside { script!("set-aside") } else { String::new() };
        let streams = task.captured_streams().map(|stream| (stream, format!("{}.part", stream.name())));
        let streams: Vec<_> = streams.collect();
        let names: Vec<_> =
            streams.iter().map(|(_, name)| name.clone()).chain(["outputs".to_owned()]).collect();
        staging::receive(pod, &prelude, &names, aside, &received)?;
        replace_folder(&received.join("outputs"), &slot.outputs)?;
        for (stream, name) in streams {
            replay(&received.join(name), stream, attempt)?;
        }

        // Only a link can lead from the outputs to what the task wrote beside its inputs.
        let is_own_link = |path: &Path| fs::read_link(path).is_ok_and(|target| !target.starts_with(aside));
        let mut outputs = walkdir::WalkDir::new(&slot.outputs).into_iter().flatten();
        if task.has_writable_input() && outputs.any(|entry| is_own_link(entry.path())) {
            staging::receive(pod, "", &["inputs".to_owned()], aside, &received)?;
            replace_folder(&received.join("inputs"), &slot.inputs)?;
        }
        Ok(files::remove(&received)?)
    }
}

impl Worker for PodWorker<'_> {
    fn attempt(&mut self, attempt: &Attempt, slot: &mut Slot) -> Result<Exit> {
        slot.reset(self.engine.setup.task)?;
        let blueprint = &self.engine.blueprint;
        let image = self.engine.image_to_ask_for();
        let inline = inline_inputs::script(attempt.plan, attempt.inputs);
        let manifest =
            blueprint.task_pod(attempt.plan, attempt.argv, attempt.memory_bytes, image, inline.as_deref())?;
        let pod = PodHandle::create(self.engine, manifest, attempt.cancel)?;
        let (aside, sets_aside) = (format!(".stevo-{:032x}", fastrand::u128(..)), blueprint.sends_results());
        let ran = self
            .run(&pod, attempt, image, inline.is_some())
            .and_then(|exit| self.retrieve(&pod, attempt, slot, &aside, sets_aside).map(|()| exit));
        match ran {
            Ok(exit) => {
                if sets_aside || !attempt.plan.remote.is_empty() {
                    self.remainder =
                        Some(PodRemainder::new(pod, attempt, slot, sets_aside.then_some(&aside))?);
                }
                Ok(exit)
            }
            Err(stop) => {
                pod.stop();
                match stop {
                    Stop::Ended(exit) => Ok(exit),
                    Stop::Failed(error) => attempt.cancel.check().and(Err(error)),
                }
            }
        }
    }

    fn remainder(&self) -> Option<&dyn Remainder> {
        self.remainder.as_ref().map(|remainder| remainder as _)
    }

    fn release(&mut self) {
        self.remainder = None;
    }
}

/// Waits for a container that has started to end within `limit`.
async fn ending(
    pod: &PodHandle<'_>,
    container: &str,
    limit: Option<Duration>,
) -> Result<ContainerStateTerminated, Stop> {
    let ended = || pod.until(|pod| status::ending(pod, container).cloned());
    let Some(limit) = limit else { return ended().await };
    let ending = match tokio::time::timeout(limit, ended()).await {
        Ok(ending) => ending?,
        // The watch may be down, and the task long done.
        Err(_) if status::ending(&pod.fetch().await?, container).is_some() => ended().await?,
        Err(_) => return Err(Stop::Ended(Exit::TimedOut)),
    };
    // The node's times are whole seconds, and one that never started has the time zero.
    let [started, finished] =
        [&ending.started_at, &ending.finished_at].map(|at| at.as_ref().map_or(0, |at| at.0.as_second()));
    if started > 0 && (finished - started - 1) as f64 >= limit.as_secs_f64() {
        return Err(Stop::Ended(Exit::TimedOut));
    }
    Ok(ending)
}

/// Moves a received folder over one of the slot's.
fn replace_folder(from: &Path, to: &Path) -> Result<()> {
    let is_folder = from.symlink_metadata().on_path("read", from)?.is_dir();
    is_folder.then_some(()).ok_or_else(|| anyhow::anyhow!("it is no folder")).on_path("read", from)?;
    files::remove(to)?;
    fs::rename(from, to).on_path("write", to)
}

/// Gives the logs a stream that was kept in the pod.
fn replay(path: &Path, stream: Stream, attempt: &Attempt) -> Result<()> {
    let is_file = path.symlink_metadata().on_path("read", path)?.is_file();
    is_file.then_some(()).ok_or_else(|| anyhow::anyhow!("it is no file")).on_path("read", path)?;
    let mut saved = BufReader::with_capacity(BUFFER_BYTES, File::open(path).on_path("read", path)?);
    while let bytes @ [_, ..] = saved.fill_buf().on_path("read", path)? {
        attempt.cancel.check()?;
        attempt.logs.write(stream, bytes)?;
        let count = bytes.len();
        saved.consume(count);
    }
    Ok(())
}
