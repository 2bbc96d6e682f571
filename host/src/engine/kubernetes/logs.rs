//! Follows a container's log, and takes it up again where a connection dropped.

use std::time::Duration;

use futures_util::AsyncBufReadExt;
use kube::api::LogParams;
use tokio::time::timeout;

use super::client::code;
use super::log_position::Place;
use super::pod::PodHandle;
use super::{Stop, status};
use crate::engine::Logs;
use crate::error::Result;
use crate::event::Stream;

/// A log whose container has ended is sent at once, so this much silence is a dead connection.
const SILENCE: Duration = Duration::from_secs(30);
/// How long a pod's status may take to show that a log ended with its container.
const STATUS_LAG: Duration = Duration::from_secs(2);
const MAX_FRUITLESS_TRIES: u32 = 4;

/// Writes all that `container` prints to `logs`, and returns once it has ended.
pub(super) async fn follow(
    pod: &PodHandle<'_>,
    container: &str,
    logs: &Logs,
    stream: Stream,
) -> Result<(), Stop> {
    let cluster = &pod.engine.cluster;
    let has_ended = || pod.now().map(|pod| pod.is_some_and(|pod| status::ending(&pod, container).is_some()));
    let (mut place, mut fruitless) = (Place::default(), 0);
    loop {
        // Only a log that was asked for after the end is known to be whole.
        let is_last = has_ended()?;
        let request = LogParams {
            container: Some(container.to_owned()),
            follow: !is_last,
            timestamps: true,
            since_time: place.rewind().and_then(|second| second.parse().ok()),
            ..LogParams::default()
        };
        let why = match cluster.call(|| cluster.pods.log_stream(&pod.name, &request)).await {
            Err(cause) if code(&cause) == Some(403) => {
                return Err(cluster.failure("read the task's log", &cause).into());
            }
            Err(cause) => cluster.failure("read it", &cause).message().to_owned(),
            Ok(body) => {
                let mut body = std::pin::pin!(body);
                loop {
                    match timeout(SILENCE, body.fill_buf()).await {
                        Ok(Ok([])) if is_last => return Ok(()),
                        Ok(Ok(bytes @ [_, ..])) => {
                            let count = bytes.len();
                            logs.write(stream, &place.take(bytes))?;
                            body.consume_unpin(count);
                        }
                        Err(_) if !has_ended()? => {}
                        _ => break "its connection keeps dropping".to_owned(),
                    }
                }
            }
        };
        fruitless += u32::from(is_last);
        if fruitless == MAX_FRUITLESS_TRIES {
            cluster.notice_once("log", format!("the end of the task's log is missing: {why}"));
            return Ok(());
        }
        let ended = pod.until(|pod| status::ending(pod, container).filter(|_| !is_last).map(drop));
        timeout(STATUS_LAG, ended).await.unwrap_or(Ok(()))?;
    }
}
