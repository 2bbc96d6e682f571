//! A container that this command made, and removes on every path.

use std::future::Future;
use std::ops::Deref;
use std::sync::atomic::Ordering;
use std::time::Duration;

use bollard::models::{ContainerCreateBody, ContainerState};
use bollard::query_parameters::CreateContainerOptions;
use futures_util::StreamExt;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use super::DockerEngine;
use super::client::refusal;
use super::handle::{Handle, names_what_is_missing, refused_task};
use super::limits::Limits;
use crate::engine::{Attempt, Exit};
use crate::error::{Error, Result};
use crate::event::Cancel;

/// How long clean-up may hold up an interrupted command. The next command finishes the job.
const GRACE: Duration = Duration::from_secs(5);
/// Docker may hear of a memory kill just after the exit that followed it, and then never flags it.
const LATE_NEWS: Duration = Duration::from_millis(100);
/// The code of a task that was killed, whose cause is worth a longer wait.
const KILLED: i64 = 137;
/// How long after a container's end Docker waits for its output to be read, before it drops the rest.
const DRAIN_TIME: Duration = Duration::from_secs(2);
/// Docker holds nearly twice this much for a reader that is slow, so a shorter output is never cut.
const BUFFERED_BYTES: usize = 512 << 10;

/// Dropping it removes the container, in the background.
pub(super) struct Container<'a> {
    engine: &'a DockerEngine<'a>,
    handle: Handle,
    /// The containers to remove when this is dropped, in order.
    owned: Vec<Handle>,
}

pub(super) enum NotCreated {
    /// The engine cannot see a path that was to be mounted.
    PathUnseen,
    Failed(Error),
}

impl From<NotCreated> for Error {
    fn from(cause: NotCreated) -> Self {
        match cause {
            NotCreated::PathUnseen => Self::engine("the engine cannot see a path that it was to mount"),
            NotCreated::Failed(error) => error,
        }
    }
}

impl From<Error> for NotCreated {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl<'a> Container<'a> {
    pub async fn create(
        engine: &'a DockerEngine<'a>,
        body: ContainerCreateBody,
        cancel: &Cancel,
    ) -> Result<Self, NotCreated> {
        cancel.check()?;
        engine.setup.workspace.touch();
        let number = engine.containers_made.fetch_add(1, Ordering::Relaxed);
        let name = format!("stevo-{}-{number}", engine.setup.unique(engine.setup.workspace.id()));
        let platform = engine.image.platform.clone().unwrap_or_default();
        let options = CreateContainerOptions { name: Some(name.clone()), platform };
        let handle = Handle { client: engine.client.clone(), name };
        let container = Self { engine, owned: vec![handle.clone()], handle };
        let limits = Limits::of(body.host_config.as_ref());
        // A request that is dropped half-way may still make a container, after we have looked for it.
        let created = with_grace(cancel, engine.client.docker.create_container(Some(options), body)).await;
        let created = created.inspect_err(|_| engine.remover.lose_track())?;
        let created = created.map_err(|cause| match refusal(&cause) {
            Some((_, why)) if is_about_an_unseen_path(why) => NotCreated::PathUnseen,
            Some((status, why)) if status == 400 || names_what_is_missing(why) => refused_task(why).into(),
            _ => engine.client.failure("create a container", &cause).into(),
        })?;
        if let Some(warning) = created.warnings.iter().find(|text| text.to_lowercase().contains("discarded"))
        {
            return Err(Error::request(format!("the engine cannot enforce a limit: {warning}")).into());
        }
        cancel.guard(engine.check_limits(&container, limits)).await?;
        Ok(container)
    }

    /// Takes over the removal of a container whose volume this one uses: a volume goes only with
    /// its own container, and only if no other uses it.
    pub fn remove_before(&mut self, lender: &mut Self) {
        self.owned.append(&mut lender.owned);
    }

    /// Starts the task, saves its output and waits for its end. Afterwards it is not running.
    pub async fn run(&self, attempt: &Attempt<'_>) -> Result<Exit> {
        let exit = attempt.cancel.guard(self.while_alive(self.follow(attempt))).await;
        match exit {
            Ok(Exit::TimedOut) => with_grace(attempt.cancel, self.stop()).await??,
            Ok(_) => {}
            Err(_) => drop(timeout(GRACE, self.stop()).await),
        }
        exit
    }

    async fn follow(&self, attempt: &Attempt<'_>) -> Result<Exit> {
        let is_limited = attempt.memory_bytes.is_some();
        let memory_kill =
            is_limited.then(|| AbortOnDropHandle::new(tokio::spawn(self.handle.clone().memory_kill())));
        let mut output = match self.start(false).await? {
            Ok(streams) => streams.output,
            Err(why) => return Ok(Exit::Crashed(format!("its command cannot be run: {why}"))),
        };
        let (mut state, mut output_bytes) = (None, 0);
        let exit = within(attempt.time_limit, async {
            while let Some(frame) = output.next().await {
                let (stream, bytes) = self.frame(frame)?;
                attempt.logs.write(stream, &bytes)?;
                output_bytes += bytes.len();
            }
            state = self.state().await?;
            match state.as_ref().map(|state| (state.running, state.exit_code)) {
                Some((Some(false), Some(code))) => return Ok(Exit::Code(code)),
                // Docker ends the stream only with the container. Podman does when the task closes it.
                Some((Some(true), _)) if !self.client.is_podman().await => {
                    return Err(Error::engine("the engine cut off the task's output while it was running"));
                }
                _ => {}
            }
            let code = self.wait().await?;
            state = self.state().await?;
            Ok(Exit::Code(code))
        });
        let exit = exit.await?;
        let task = self.engine.setup.task;
        let is_result = matches!(exit, Exit::Code(code) if task.accepts_exit(code))
            && task.captured_streams().next().is_some();
        if is_result && output_bytes > BUFFERED_BYTES && !self.was_drained(state.as_ref()).await {
            return Err(Error::task("the end of the task's output may be missing: it was not read in time")
                .note("Docker drops what is unread two seconds after a task ends, as when stevo is paused")
                .hint("run it again; a result that the task writes to a file cannot be cut"));
        }
        match (state.and_then(|state| state.oom_killed), memory_kill) {
            _ if exit == Exit::TimedOut => Ok(exit),
            (Some(true), _) => Ok(Exit::OutOfMemory),
            (_, None) => Ok(exit),
            (None, Some(_)) => {
                Err(Error::engine("the engine does not say whether the task ran out of memory"))
            }
            (Some(false), Some(news)) => {
                let wait = if exit == Exit::Code(KILLED) { LATE_NEWS * 10 } else { LATE_NEWS };
                Ok(if let Ok(Ok(())) = timeout(wait, news).await { Exit::OutOfMemory } else { exit })
            }
        }
    }

    /// Whether the engine passed on all of the ended task's output. Docker announces an end only
    /// once it has, or has given up, so the delay by its own clock tells which.
    async fn was_drained(&self, state: Option<&ContainerState>) -> bool {
        let delay = async {
            let ended = chrono::DateTime::parse_from_rfc3339(state?.finished_at.as_ref()?).ok()?;
            let announced = timeout(GRACE, self.event("die", Some(ended.timestamp() - 1))).await.ok()??;
            let announced = chrono::DateTime::from_timestamp_nanos(announced.time_nano?);
            Some(announced.signed_duration_since(ended).to_std().unwrap_or_default())
        };
        // Podman waits for its reader however long that takes.
        (!self.engine.ping().is_docker && self.client.is_podman().await)
            || delay.await.is_some_and(|delay| delay < DRAIN_TIME)
    }
}

impl Deref for Container<'_> {
    type Target = Handle;

    fn deref(&self) -> &Handle {
        &self.handle
    }
}

impl Drop for Container<'_> {
    fn drop(&mut self) {
        self.engine.remover.remove(std::mem::take(&mut self.owned));
    }
}

/// The path is not there, or the engine may not look at it: root may not on most NFS shares, and
/// Docker Desktop only in the folders that are shared with it.
fn is_about_an_unseen_path(why: &str) -> bool {
    let why = why.to_lowercase();
    ["source path does not exist", "type \"bind\": stat ", "mounts denied"]
        .iter()
        .any(|words| why.contains(words))
}

/// `work`'s exit, unless it takes longer than `limit`.
pub(super) async fn within(
    limit: Option<Duration>,
    work: impl Future<Output = Result<Exit>>,
) -> Result<Exit> {
    match limit {
        Some(limit) => timeout(limit, work).await.unwrap_or(Ok(Exit::TimedOut)),
        None => work.await,
    }
}

/// Lets `work` finish even after a cancel, but not for long.
pub(super) async fn with_grace<T>(cancel: &Cancel, work: impl Future<Output = T>) -> Result<T> {
    let give_up = async {
        cancel.cancelled().await;
        tokio::time::sleep(GRACE).await;
    };
    tokio::select! {
        done = work => Ok(done),
        () = give_up => Err(Error::cancelled()),
    }
}
