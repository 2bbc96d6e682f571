//! Follows a run through its phases, across dropped streams.

use std::time::Duration;

use serde_json::Value as Json;
use tokio::sync::watch::Sender;

use super::remote_run::{RECONNECTS, Run};
use crate::error::{Error, Result};
use crate::flyte::message::text;
use crate::flyte::rpc::{Code, Fault, Method, Subscription};
use crate::runtime::backoff;

const CAUSE_LAG: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Default)]
pub(super) struct Progress {
    /// The last attempt that may have logs, from 1.
    pub attempt: u32,
    pub has_ended: bool,
}

/// Gives why the task failed, if it did. An error is a failure to find out.
pub(super) async fn until_ended(
    run: &Run<'_>,
    progress: Sender<Progress>,
    report: &dyn Fn(String),
) -> Result<Option<Error>> {
    let (request, timeout) = (Method::WATCH.request(run.action())?, run.connection.transport.timeout);
    let (mut failures, mut shown) = (0, String::new());
    loop {
        let following = async {
            let mut stream = run.connection.subscribe(&request, timeout).await?;
            // Each subscription starts with the present state, so a new one tells a long phase from
            // a dead connection.
            while let Some(reply) = tokio::time::timeout(timeout, stream.next()).await.unwrap_or(Ok(None))? {
                let details = &reply.json()?["details"];
                let phase = text(&details["status"]["phase"]).trim_start_matches("ACTION_PHASE_");
                let attempt = details["status"]["attempts"].as_u64().unwrap_or(1) as u32;
                let ending = ending(phase, details);
                failures = 0;
                progress.send_modify(|progress| {
                    let is_cached = details["status"]["cacheStatus"] == "CACHE_HIT";
                    let has_started = phase == "RUNNING" || (ending.is_some() && !is_cached);
                    progress.attempt = progress.attempt.max(attempt - u32::from(!has_started && attempt > 0));
                    progress.has_ended = ending.is_some();
                });
                if let Some(ending) = ending {
                    let lacks_cause = phase == "FAILED" && details["errorInfo"].is_null();
                    let later = if lacks_cause { later_failure(&mut stream).await } else { None };
                    return Ok(later.or(ending.err()));
                }
                let again = if attempt > 1 { format!(" (attempt {attempt})") } else { String::new() };
                let line = format!("run {} is {}{again}", run.name, phase.to_lowercase().replace('_', " "));
                if !phase.is_empty() && line != shown {
                    shown.clone_from(&line);
                    report(line);
                }
            }
            Err(Fault::transient("Flyte stopped reporting on the run".to_owned()))
        };
        match following.await {
            Ok(failure) => return Ok(failure),
            // A run that was just created may not be known everywhere yet.
            Err(Fault { code: Code::Transient | Code::NotFound, error }) if failures < RECONNECTS => {
                tracing::debug!("{}; watching again", error.message());
            }
            Err(fault) => return Err(fault.error),
        }
        failures += 1;
        backoff(failures).await;
    }
}

/// A failure's cause is an event of its own, which may come after the phase.
async fn later_failure(stream: &mut Subscription) -> Option<Error> {
    let read = async {
        loop {
            let reply = stream.next().await.ok()??.json().ok()?;
            if !reply["details"]["errorInfo"].is_null() {
                return ending("FAILED", &reply["details"])?.err();
            }
        }
    };
    tokio::time::timeout(CAUSE_LAG, read).await.ok()?
}

fn ending(phase: &str, details: &Json) -> Option<Result<()>> {
    let (what, why) = match phase {
        "SUCCEEDED" | "RECOVERED" => return Some(Ok(())),
        "FAILED" => ("the task failed", &details["errorInfo"]["message"]),
        "TIMED_OUT" => ("the task timed out", &details["errorInfo"]["message"]),
        "ABORTED" => ("the run was aborted", &details["abortInfo"]["reason"]),
        _ => return None,
    };
    let why = why.as_str().map(|why| format!(": {}", why.trim())).unwrap_or_default();
    let code = details["errorInfo"]["code"].as_str().map(|code| format!(" ({code})")).unwrap_or_default();
    Some(Err(Error::task(format!("{what}{code}{why}"))))
}
