//! Reads a container's log exactly once, over any number of connections.

/// The length of `2006-01-02T15:04:05`.
const SECOND_BYTES: usize = 19;
const MAX_STAMP_BYTES: usize = 40;

/// How much of a log has been read. Each line comes with its time, and a log can be asked for from
/// a whole second, so the place is that second and a number of bytes.
#[derive(Default)]
pub(super) struct Place {
    /// The time of the first line of the latest second.
    first: Vec<u8>,
    /// The bytes of that second's lines.
    bytes: usize,
    /// How many of those are still to come again.
    repeats: usize,
    is_resuming: bool,
    /// The first word of the line that is being read.
    stamp: Vec<u8>,
    line: Line,
}

#[derive(Default, PartialEq)]
enum Line {
    #[default]
    Starting,
    Stamped,
    /// The end of a long line from before the second that was asked for, or an error of the node's.
    Unstamped,
}

fn second(stamp: &[u8]) -> &[u8] {
    &stamp[..stamp.len().min(SECOND_BYTES)]
}

impl Place {
    /// Starts on a new connection, and gives the time to ask it for.
    pub fn rewind(&mut self) -> Option<String> {
        self.end_line();
        self.is_resuming = !self.first.is_empty();
        let zone =
            self.first.iter().skip(SECOND_BYTES).skip_while(|byte| byte.is_ascii_digit() || **byte == b'.');
        let time = second(&self.first).iter().chain(zone).copied().collect();
        String::from_utf8(time).ok().filter(|_| self.is_resuming)
    }

    /// The part of `chunk` that the container wrote, and that has not been seen before.
    pub fn take(&mut self, chunk: &[u8]) -> Vec<u8> {
        let mut fresh = Vec::with_capacity(chunk.len());
        for mut line in chunk.split_inclusive(|byte| *byte == b'\n') {
            let ends_line = line.ends_with(b"\n");
            if self.line == Line::Starting {
                let end = memchr::memchr(b' ', line);
                self.stamp.extend(
                    line[..end.unwrap_or(line.len())].iter().take(MAX_STAMP_BYTES - self.stamp.len()),
                );
                if let Some(end) = end {
                    line = &line[end + 1..];
                    self.begin_line();
                }
            }
            if self.line == Line::Stamped {
                // Two streams are merged, so a line may be older than one before it. It never comes again.
                if second(&self.stamp) == second(&self.first) {
                    let repeated = self.repeats.min(line.len());
                    (self.repeats, line) = (self.repeats - repeated, &line[repeated..]);
                    self.bytes += line.len();
                }
                fresh.extend(line);
            }
            if ends_line {
                self.end_line();
            }
        }
        fresh
    }

    fn end_line(&mut self) {
        self.stamp.clear();
        self.line = Line::Starting;
    }

    fn begin_line(&mut self) {
        if !str::from_utf8(&self.stamp).is_ok_and(|stamp| chrono::DateTime::parse_from_rfc3339(stamp).is_ok())
        {
            self.line = Line::Unstamped;
            return;
        }
        self.line = Line::Stamped;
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
    fn text_with_no_time_is_not_the_tasks_and_moves_no_place() {
        let (mut place, line) = (Place::default(), "2025-01-01T00:00:07.5Z one\n");
        assert_eq!(place.take(format!("{line}failed to create fsnotify watcher").as_bytes()), b"one\n");
        assert_eq!(place.rewind().as_deref(), Some("2025-01-01T00:00:07Z"));
        let again = format!("the end of a long line\n{line}2025-01-01T00:00:07.6Z two\n");
        assert_eq!(place.take(again.as_bytes()), b"two\n");
    }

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
