//! Copies the logs of each attempt of a run, with no line twice.

use std::time::Duration;

use tokio::sync::watch::Receiver;

use super::remote_run::{RECONNECTS, Run};
use super::watch::Progress;
use crate::engine::Logs;
use crate::error::Result;
use crate::event::Stream;
use crate::flyte::message::Message;
use crate::flyte::rpc::{Code, Fault, Method, Request};
use crate::runtime::backoff;

/// How long the stream of an attempt that has ended may stay silent before it is left.
const QUIET_TIME: Duration = Duration::from_secs(5);
/// A short attempt can end before its logs are served, but one that never started has none.
const LATE_LOG_TRIES: u32 = 3;

pub(super) async fn copy(run: &Run<'_>, mut progress: Receiver<Progress>, logs: &Logs) -> Result<()> {
    let mut server = None;
    for attempt in 1.. {
        let now = progress.wait_for(|now| now.attempt >= attempt || now.has_ended).await.map(|now| *now);
        if !now.is_ok_and(|now| now.attempt >= attempt) {
            break;
        }
        let server = match &server {
            Some(server) => server,
            None => server.insert(run.connection.data_server(run.action(), "TAIL_LOGS").await?),
        };
        let mut request = run.action();
        request["attempt"] = attempt.into();
        let request = Method::TAIL_LOGS.request(request)?.to(server);
        Tail { run, request, attempt, progress: progress.clone(), logs, written: Position::default() }
            .copy()
            .await?;
    }
    Ok(())
}

struct Tail<'a> {
    run: &'a Run<'a>,
    request: Request,
    attempt: u32,
    progress: Receiver<Progress>,
    logs: &'a Logs,
    written: Position,
}

/// A line's place in a log: the latest time so far, and how many lines have come since it.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
struct Position {
    time: (i64, i32),
    lines: u64,
}

impl Tail<'_> {
    async fn copy(mut self) -> Result<()> {
        let (mut failures, mut pauses) = (0, 0);
        loop {
            let (was_over, before) = (self.is_over(*self.progress.borrow()), self.written);
            let outcome = self.copy_one_stream().await;
            if self.written != before {
                (failures, pauses) = (0, 0);
            }
            match outcome {
                Ok(()) if self.is_over(*self.progress.borrow()) && (was_over || self.written != before) => {
                    return Ok(());
                }
                Err(Fault { code: Code::NotFound, .. }) if was_over => {
                    failures += 1;
                    if failures > LATE_LOG_TRIES {
                        return Ok(());
                    }
                    backoff(failures).await;
                }
                Ok(()) | Err(Fault { code: Code::NotFound, .. }) => {
                    pauses += 1;
                    tokio::select! {
                        () = backoff(pauses) => {}
                        () = self.over() => {}
                    }
                }
                Err(Fault { code: Code::Transient, .. }) if failures < RECONNECTS => {
                    failures += 1;
                    backoff(failures).await;
                }
                Err(fault) => return Err(fault.error),
            }
        }
    }

    /// A new stream starts again from an earlier line.
    async fn copy_one_stream(&mut self) -> Result<(), Fault> {
        let mut stream = self.run.connection.subscribe(&self.request, QUIET_TIME).await?;
        let mut position = Position::default();
        loop {
            let quiet = async {
                self.over().await;
                tokio::time::sleep(QUIET_TIME).await;
            };
            let reply = tokio::select! {
                reply = stream.next() => reply?,
                () = quiet => None,
            };
            let Some(reply) = reply else { return Ok(()) };
            let mut text = String::new();
            for line in reply.list("logs").iter().flat_map(|batch| batch.list("lines")) {
                position.advance(&line)?;
                if position > self.written {
                    self.written = position;
                    let message = line.text("message");
                    text.extend([message.strip_suffix('\n').unwrap_or(&message), "\n"]);
                }
            }
            // A pod's two streams come as one.
            self.logs.write(Stream::Stdout, text.as_bytes())?;
        }
    }

    fn is_over(&self, progress: Progress) -> bool {
        progress.has_ended || progress.attempt > self.attempt
    }

    async fn over(&self) {
        let _ = self.progress.clone().wait_for(|progress| self.is_over(*progress)).await;
    }
}

impl Position {
    fn advance(&mut self, line: &Message) -> Result<()> {
        let stamp: prost_reflect::prost_types::Timestamp = line.get("timestamp").to_struct()?;
        let time = (stamp.seconds, stamp.nanos);
        *self =
            if time > self.time { Self { time, lines: 1 } } else { Self { lines: self.lines + 1, ..*self } };
        Ok(())
    }
}
