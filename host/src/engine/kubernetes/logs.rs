//! Follows a container's log, and takes it up again where a connection dropped.

use std::time::Duration;

use futures_util::AsyncBufReadExt;
use kube::api::LogParams;
use tokio::time::timeout;

use super::client::code;
use super::pod::PodHandle;
use super::{Stop, status};
use crate::engine::Logs;
use crate::error::Result;
use crate::event::Stream;

/// A log whose container has ended is sent at once, so this much silence is a dead connection.
const SILENCE: Duration = Duration::from_secs(30);
/// How long a pod's status may take to show that a log ended with its container.
const STATUS_LAG: Duration = Duration::from_secs(2);
const MOST_FRUITLESS_TRIES: u32 = 4;
/// The length of `2006-01-02T15:04:05`.
const SECOND_BYTES: usize = 19;
const MOST_STAMP_BYTES: usize = 40;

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
        if fruitless == MOST_FRUITLESS_TRIES {
            cluster.notice_once("log", format!("the end of the task's log is missing: {why}"));
            return Ok(());
        }
        let ended = pod.until(|pod| status::ending(pod, container).filter(|_| !is_last).map(drop));
        timeout(STATUS_LAG, ended).await.unwrap_or(Ok(()))?;
    }
}

/// How much of a log has been read. Each line comes with its time, and a log can be asked for from
/// a whole second, so the place is that second and a number of bytes.
#[derive(Default)]
struct Place {
    /// The time of the first line of the latest second.
    first: Vec<u8>,
    /// The bytes of that second's lines.
    bytes: usize,
    /// How many of those are still to come again.
    repeats: usize,
    is_resuming: bool,
    /// The time of the line that is being read, with the space after it once it is whole.
    stamp: Vec<u8>,
}

fn second(stamp: &[u8]) -> &[u8] {
    &stamp[..stamp.len().min(SECOND_BYTES)]
}

impl Place {
    /// Starts on a new connection, and gives the time to ask it for.
    fn rewind(&mut self) -> Option<String> {
        self.stamp.clear();
        self.is_resuming = !self.first.is_empty();
        let zone =
            self.first.iter().skip(SECOND_BYTES).skip_while(|byte| byte.is_ascii_digit() || **byte == b'.');
        let time = second(&self.first).iter().chain(zone).copied().collect();
        String::from_utf8(time).ok().filter(|_| self.is_resuming).map(|time| time.trim_end().to_owned())
    }

    /// The part of `chunk` that the container wrote, and that has not been seen before.
    fn take(&mut self, chunk: &[u8]) -> Vec<u8> {
        let mut fresh = Vec::with_capacity(chunk.len());
        for mut line in chunk.split_inclusive(|byte| *byte == b'\n') {
            let ends_line = line.ends_with(b"\n");
            if !self.stamp.ends_with(b" ") {
                let end = line.iter().take(MOST_STAMP_BYTES).position(|byte| *byte == b' ');
                let (stamp, rest) = line.split_at(end.map_or(line.len().min(MOST_STAMP_BYTES), |at| at + 1));
                self.stamp.extend(stamp);
                line = rest;
                if end.is_some() {
                    self.begin_line();
                }
            }
            // Two streams are merged, so a line may be older than one before it. It never comes again.
            if second(&self.stamp) == second(&self.first) {
                let repeated = self.repeats.min(line.len());
                (self.repeats, line) = (self.repeats - repeated, &line[repeated..]);
                self.bytes += line.len();
            }
            fresh.extend(line);
            if ends_line {
                self.stamp.clear();
            }
        }
        fresh
    }

    fn begin_line(&mut self) {
        if std::mem::take(&mut self.is_resuming) {
            // Another first line means that the node has rotated the log.
            self.bytes = if self.stamp == self.first { self.bytes } else { 0 };
            self.repeats = self.bytes;
            self.first.clone_from(&self.stamp);
        } else if second(&self.stamp) > second(&self.first) {
            (self.first, self.bytes, self.repeats) = (self.stamp.clone(), 0, 0);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Place;

    #[test]
    fn a_log_that_is_cut_anywhere_is_read_exactly_once() {
        let mut random = fastrand::Rng::with_seed(11);
        for _ in 0..500 {
            let mut second = 0;
            let lines: Vec<_> = (0..random.usize(1..20))
                .map(|index| {
                    second += random.u8(..3) / 2;
                    let text: String =
                        (0..random.usize(..60)).filter_map(|_| random.choice(['a', ' ', '2'])).collect();
                    (format!("2025-01-01T00:00:{second:02}Z"), index, text + "\n")
                })
                .collect();
            let (mut place, mut read) = (Place::default(), Vec::new());
            for is_last in [false, false, false, true] {
                let since = place.rewind().unwrap_or_default();
                let sent = lines.iter().filter(|(time, ..)| *time >= since);
                let sent: String =
                    sent.map(|(time, index, text)| format!("{}.{index:09}Z {text}", &time[..19])).collect();
                let sent = &sent.as_bytes()[..if is_last { sent.len() } else { random.usize(..=sent.len()) }];
                sent.chunks(random.usize(1..80)).for_each(|chunk| read.extend(place.take(chunk)));
            }
            assert_eq!(
                String::from_utf8(read).unwrap(),
                lines.iter().map(|(.., text)| text.as_str()).collect::<String>()
            );
        }
    }
}
