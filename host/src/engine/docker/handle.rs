//! The requests that act on one container.

use std::future::Future;
use std::time::Duration;

use bollard::container::{AttachContainerResults, LogOutput};
use bollard::errors::Error as ApiError;
use bollard::models::{ContainerState, EventMessage};
use bollard::query_parameters::{AttachContainerOptions, EventsOptions, RemoveContainerOptions};
use futures_util::StreamExt;

use super::client::{Client, refusal};
use crate::error::{Error, Result};
use crate::event::Stream;

const MAX_REFUSED_REMOVALS: u32 = 50;

/// Names a container. It does not own it.
#[derive(Clone)]
pub(super) struct Handle {
    pub client: Client,
    pub name: String,
}

impl Handle {
    /// Runs `work`, unless the engine stops answering first.
    pub async fn while_alive<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            biased;
            result = work => result,
            error = self.client.death() => Err(error),
        }
    }

    /// Attaches and then starts, so that no output is missed. The inner error is why the program
    /// itself could not be run.
    pub async fn start(&self, stdin: bool) -> Result<Result<AttachContainerResults, String>> {
        let client = &self.client;
        let options =
            AttachContainerOptions { stream: true, stdin, stdout: true, stderr: true, ..Default::default() };
        // Podman makes the process when it is attached to, so either request may meet these faults.
        let started = async {
            let streams = client.docker.attach_container(&self.name, Some(options)).await?;
            client.docker.start_container(&self.name, None).await.map(|_| streams)
        };
        let cause = match started.await {
            Ok(streams) => return Ok(Ok(streams)),
            Err(cause) => cause,
        };
        let why = refusal(&cause).map_or("", |(_, why)| why);
        match why.split_once("exec: ").or_else(|| why.split_once("crun: ")) {
            Some((_, why)) => Ok(Err(why.trim_end_matches(": unknown").to_owned())),
            None if why.contains("could not select device driver") || why.contains("CDI devices") => {
                Err(client
                    .failure("give the task a GPU", &cause)
                    .hint("the engine needs a GPU and its container toolkit"))
            }
            None if names_what_is_missing(why) => Err(refused_task(why)),
            None => Err(client.failure("start the container", &cause)),
        }
    }

    pub fn frame(&self, frame: Result<LogOutput, ApiError>) -> Result<(Stream, bytes::Bytes)> {
        match frame.map_err(|cause| self.client.failure("read the task's output", &cause))? {
            LogOutput::StdOut { message } => Ok((Stream::Stdout, message)),
            LogOutput::StdErr { message } => Ok((Stream::Stderr, message)),
            _ => Err(Error::engine("the engine cut off the task's output in the middle of a frame")),
        }
    }

    pub async fn wait(&self) -> Result<i64> {
        match self.client.unhurried().wait_container(&self.name, None).next().await {
            Some(Ok(ended)) => Ok(ended.status_code),
            Some(Err(ApiError::DockerContainerWaitError { code, .. })) => Ok(code),
            Some(Err(cause)) => Err(self.client.failure("wait for the task", &cause)),
            None => Err(Error::engine("the engine stopped before it said how the task ended")),
        }
    }

    /// Gives nothing if the answer cannot be read: Podman has states that the API's models lack.
    pub async fn state(&self) -> Result<Option<ContainerState>> {
        match self.client.docker.inspect_container(&self.name, None).await {
            Ok(container) => Ok(container.state),
            Err(ApiError::JsonDataError { .. }) => Ok(None),
            Err(cause) => Err(self.client.failure("ask how the task ended", &cause)),
        }
    }

    /// True also if only a child was killed, and the task went on to exit with 0.
    pub async fn ran_out_of_memory(&self) -> Result<Option<bool>> {
        Ok(self.state().await?.and_then(|state| state.oom_killed))
    }

    /// Ends only if the engine announces that it has killed a process for its memory.
    pub async fn memory_kill(self) {
        if self.event("oom", None).await.is_none() {
            std::future::pending().await
        }
    }

    /// Waits for the engine to announce `action`, now or at a Unix time `since` which it did.
    pub async fn event(&self, action: &str, since: Option<i64>) -> Option<EventMessage> {
        let filters = [("container", self.name.as_str()), ("event", action)];
        let filters = Some(filters.map(|(name, value)| (name.to_owned(), vec![value.to_owned()])).into());
        let options = EventsOptions { filters, since: since.map(|time| time.to_string()), until: None };
        let event = self.client.unhurried().events(Some(options)).next().await?.ok()?;
        (event.action.as_deref() == Some(action)).then_some(event)
    }

    /// Kills every process at once, since nothing that the task does from here on will count.
    pub async fn stop(&self) -> Result<()> {
        // It fails if the container has just ended, and then the wait is short.
        let _ = self.client.docker.kill_container(&self.name, None).await;
        self.while_alive(self.wait()).await.map(drop)
    }

    /// Ends when the container is gone, also if it is removing itself.
    pub async fn remove(&self) -> Result<()> {
        let mut refusals = 0;
        loop {
            let options = RemoveContainerOptions { force: true, v: true, link: false };
            let Err(cause) = self.client.impatient().remove_container(&self.name, Some(options)).await else {
                return Ok(());
            };
            match refusal(&cause) {
                Some((404, _)) => return Ok(()),
                Some((409, why)) if why.contains("in progress") => {}
                // The kill fails if the container ends by itself at that moment, as an idle shell does.
                Some(_) if refusals < MAX_REFUSED_REMOVALS => refusals += 1,
                _ => return Err(self.client.failure("remove a container", &cause)),
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }
}

/// Whether the engine says that the task's `user` or `network` does not exist.
pub(super) fn names_what_is_missing(why: &str) -> bool {
    ["unable to find user", "unable to find group"].iter().any(|words| why.contains(words))
        || (why.contains("network ") && why.contains("not found"))
}

pub(super) fn refused_task(why: &str) -> Error {
    Error::request(format!("the engine refuses the task: {why}"))
}
