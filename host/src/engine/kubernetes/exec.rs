//! Scripts in a staging container, with their stdin and stdout as blocking streams.

use std::io::{self, Read, Write};
use std::pin::Pin;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Status;
use kube::api::{AttachParams, AttachedProcess};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use super::client::{Cluster, code};
use super::pod::PodHandle;
use super::{Stop, status};
use crate::error::{Error, ErrorKind};
use crate::runtime::block_on;
use crate::wording::Tail;

pub(super) const BUFFER_BYTES: usize = 256 << 10;
const MAX_TRIES: u32 = 5;
/// How long a pod's status may take to show why a script was cut off.
const STATUS_LAG: Duration = Duration::from_secs(4);
/// What a script exits with when its container ends under it.
const KILLED: [&str; 2] = ["137", "143"];

/// A script that is safe to run again.
pub(super) struct Script<'a> {
    /// Follows "cannot".
    pub purpose: &'a str,
    pub container: &'a str,
    pub text: &'a str,
    pub arguments: &'a [&'a str],
}

pub(super) struct Channel<'a> {
    pod: &'a PodHandle<'a>,
    container: &'a str,
    stdin: Pin<Box<dyn AsyncWrite>>,
    stdout: Pin<Box<dyn AsyncRead>>,
    stderr: AbortOnDropHandle<String>,
    /// Nothing, if the connection broke first.
    status: BoxFuture<'static, Option<Status>>,
    /// Whether the other end stopped talking.
    is_cut: bool,
    _process: AttachedProcess,
}

enum Outcome<T> {
    Done(T),
    Dropped,
}

/// Refuses a caller who could start a task and then not fetch its outputs. A server asks who may do a
/// thing before it looks for the pod, so `no_pod` need not exist.
pub(super) async fn check_permission(cluster: &Cluster, no_pod: &str) -> Result<(), Error> {
    let streams = AttachParams::default();
    match cluster.call(|| cluster.pods.exec(no_pod, ["true"], &streams)).await {
        Err(cause) if code(&cause) == Some(403) => {
            Err(cluster.failure("move data in and out of pods", &cause))
        }
        _ => Ok(()),
    }
}

impl PodHandle<'_> {
    /// Runs `script` with `talk` at this end, again if the connection drops. Gives nothing if the
    /// container ends with success first.
    pub fn exec<T>(
        &self,
        script: &Script,
        mut talk: impl FnMut(&mut Channel) -> io::Result<T>,
    ) -> Result<Option<T>, Stop> {
        for _ in 0..MAX_TRIES {
            if let Some(mut channel) = block_on(self.open(script))? {
                let talked = talk(&mut channel);
                if let Outcome::Done(value) = block_on(channel.close(script, talked))? {
                    return Ok(Some(value));
                }
            }
            if let Ok(ended) =
                block_on(async { timeout(STATUS_LAG, self.success_of(script.container)).await })
            {
                return ended.map(|()| None);
            }
        }
        Err(Error::engine(format!(
            "cannot {}: the connection to the pod broke {MAX_TRIES} times",
            script.purpose
        ))
        .into())
    }

    /// Waits until a staging container has ended well, or the pod has ended in any other way.
    async fn success_of(&self, container: &str) -> Result<(), Stop> {
        let is_done = |pod: &_| status::ending(pod, container).is_some_and(|ending| ending.exit_code == 0);
        self.until(|pod| (is_done(pod) && container != super::sidecars::STAGE_OUT).then_some(())).await
    }

    async fn open<'a>(&'a self, script: &Script<'a>) -> Result<Option<Channel<'a>>, Stop> {
        let cluster = &self.engine.cluster;
        let streams = AttachParams::default()
            .container(script.container)
            .stdin(true)
            .max_stdin_buf_size(BUFFER_BYTES)
            .max_stdout_buf_size(BUFFER_BYTES);
        let command = [&["sh", "-c", script.text, "sh"], script.arguments].concat();
        let opened = tokio::select! {
            opened = cluster.call(|| cluster.pods.exec(&self.name, command.clone(), &streams)) => opened,
            ended = self.success_of(script.container) => return ended.map(|()| None),
        };
        let mut process = match opened {
            Ok(process) => process,
            // The pod or its container is gone, and its status will say why.
            Err(cause) if matches!(code(&cause), Some(400 | 404)) => return Ok(None),
            Err(cause) => return Err(cluster.failure(script.purpose, &cause).into()),
        };
        let parts = (process.stdin(), process.stdout(), process.stderr(), process.take_status());
        let (Some(stdin), Some(stdout), Some(stderr), Some(status)) = parts else {
            unreachable!("all were asked for");
        };
        Ok(Some(Channel {
            pod: self,
            container: script.container,
            stdin: Box::pin(stdin),
            stdout: Box::pin(stdout),
            stderr: AbortOnDropHandle::new(tokio::spawn(tail(stderr))),
            status: status.boxed(),
            is_cut: false,
            _process: process,
        }))
    }
}

async fn tail(mut stream: impl AsyncRead + Unpin) -> String {
    let (mut tail, mut buffer) = (Tail::default(), [0; 1024]);
    while let Ok(count @ 1..) = stream.read(&mut buffer).await {
        tail.push(&buffer[..count]);
    }
    tail.text()
}

impl Channel<'_> {
    /// Tells the script that nothing more will come.
    pub fn end_input(&mut self) -> io::Result<()> {
        block_on(self.stdin.shutdown())
    }

    async fn close<T>(mut self, script: &Script<'_>, talked: io::Result<T>) -> Result<Outcome<T>, Stop> {
        let failure =
            |kind, why: String| Err(Error::new(kind, format!("cannot {}: {why}", script.purpose)).into());
        if let (Err(cause), false) = (&talked, self.is_cut) {
            return failure(ErrorKind::System, cause.to_string());
        }
        let _ = self.stdin.shutdown().await;
        let rest = async {
            let _ = tokio::io::copy(&mut self.stdout, &mut tokio::io::sink()).await;
            self.status.await
        };
        let status = tokio::select! {
            biased;
            status = rest => status,
            ended = self.pod.success_of(self.container) => return ended.map(|()| Outcome::Dropped),
        };
        let Some(status) = status else { return Ok(Outcome::Dropped) };
        if status.status.as_deref() == Some("Success") {
            return Ok(talked.map_or(Outcome::Dropped, Outcome::Done));
        }
        let causes = status.details.iter().flat_map(|details| details.causes.iter().flatten());
        let mut codes = causes.filter(|cause| cause.reason.as_deref() == Some("ExitCode"));
        match codes.next().and_then(|cause| cause.message.as_deref()) {
            Some(code) if !KILLED.contains(&code) => {
                // A pod that is being deleted loses its volumes.
                let _ = timeout(STATUS_LAG / 4, self.pod.success_of(self.container)).await;
                self.pod.now()?;
                failure(ErrorKind::Engine, self.stderr.await.unwrap_or_default())
            }
            _ => Ok(Outcome::Dropped),
        }
    }
}

/// Waits for `step`, unless `cut` comes first.
fn step(step: impl Future<Output = io::Result<usize>>, cut: impl Future) -> io::Result<usize> {
    block_on(async {
        tokio::select! {
            biased;
            done = step => done,
            _ = cut => Err(io::ErrorKind::ConnectionAborted.into()),
        }
    })
}

impl Read for Channel<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = match self.pod.cancel.check() {
            Ok(()) => step(self.stdout.read(buffer), self.pod.success_of(self.container)),
            Err(error) => Err(io::Error::other(error)),
        };
        self.is_cut |= !matches!(read, Ok(1..)) && !buffer.is_empty();
        read
    }
}

impl Write for Channel<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // A script that prints before it has all its input has given up on it.
        let cut = async {
            tokio::select! {
                _ = self.stdout.read_u8() => {}
                _ = self.pod.success_of(self.container) => {}
            }
        };
        let written = match self.pod.cancel.check() {
            Ok(()) => step(self.stdin.write(bytes), cut),
            Err(error) => Err(io::Error::other(error)),
        };
        self.is_cut |= written.is_err();
        written
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
