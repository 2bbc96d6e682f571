//! An attempt's stdout and stderr: masked, saved, and shown as they grow.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use crate::error::{OnPath, Result};
use crate::event::{Cancel, Event, Observer, Stream};
use crate::mask::{Mask, MaskedStream};
use crate::runtime::lock;
use crate::wording::Tail;

const SHOWN_BYTES_AT_ONCE: usize = 256 << 10;

/// Clones write to the same logs.
#[derive(Clone)]
pub(crate) struct Logs(Arc<Shared>);

struct Shared {
    paths: [PathBuf; 2],
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    sinks: [Sink; 2],
    is_closed: bool,
    is_followed: bool,
}

struct Sink {
    masked: MaskedStream,
    /// Made on the first write: most rows of a `map` print nothing.
    saved: Option<File>,
    saved_bytes: u64,
    /// The unmasked stream, if an output is read from it.
    capture: Option<(File, PathBuf)>,
    /// False if the stream is a File output, which is neither shown nor kept a second time.
    is_logged: bool,
    tail: Tail,
}

impl Logs {
    /// Saves each stream at its place in `paths`.
    pub fn new(paths: [PathBuf; 2], mask: &Mask) -> Self {
        let sink = |_| Sink {
            masked: mask.stream(),
            saved: None,
            saved_bytes: 0,
            capture: None,
            is_logged: true,
            tail: Tail::default(),
        };
        let state = State { sinks: Stream::BOTH.map(sink), is_closed: false, is_followed: false };
        Self(Arc::new(Shared { paths, state: Mutex::new(state), changed: Condvar::new() }))
    }

    /// Also writes one stream, unmasked, to `path`.
    pub fn capture(&self, stream: Stream, path: PathBuf, is_logged: bool) -> Result<()> {
        // The file of an earlier attempt may now be a result.
        crate::files::remove(&path)?;
        let file = File::create_new(&path).on_path("write", &path)?;
        let sink = &mut lock(&self.0.state).sinks[stream as usize];
        (sink.capture, sink.is_logged) = (Some((file, path)), is_logged);
        Ok(())
    }

    /// Shows the logs from their files, so that a slow terminal never holds up the engine: Docker
    /// drops what is not read soon after a container ends.
    pub fn follow(&self, observer: Observer) -> Result<()> {
        let mut state = lock(&self.0.state);
        let shared = Arc::clone(&self.0);
        crate::runtime::spawn_thread(move || {
            // The saved log is whole even if it cannot be shown.
            let _ = shared.show(&observer);
            lock(&shared.state).is_followed = false;
            shared.changed.notify_all();
        })?;
        state.is_followed = true;
        Ok(())
    }

    pub fn write(&self, stream: Stream, bytes: &[u8]) -> Result<()> {
        let mut state = lock(&self.0.state);
        let sink = &mut state.sinks[stream as usize];
        if let Some((file, path)) = &mut sink.capture {
            file.write_all(bytes).on_path("write", path)?;
        }
        let masked = sink.masked.push(bytes);
        sink.save(&masked, self.path(stream))?;
        if state.is_followed {
            self.0.changed.notify_all();
        }
        Ok(())
    }

    /// Saves what was held back, and waits until all has been shown.
    pub fn close(&self, cancel: &Cancel) -> Result<()> {
        let mut state = lock(&self.0.state);
        let saved = state.sinks.iter_mut().zip(&self.0.paths).try_for_each(|(sink, path)| {
            let rest = sink.masked.finish();
            sink.save(&rest, path)
        });
        state.is_closed = true;
        while state.is_followed && !cancel.is_cancelled() {
            self.0.changed.notify_all();
            let wait = self.0.changed.wait_timeout(state, Duration::from_millis(50));
            state = wait.unwrap_or_else(PoisonError::into_inner).0;
        }
        self.0.changed.notify_all();
        saved
    }

    pub fn path(&self, stream: Stream) -> &Path {
        &self.0.paths[stream as usize]
    }

    pub fn tail(&self, stream: Stream) -> String {
        lock(&self.0.state).sinks[stream as usize].tail.text()
    }
}

impl Sink {
    fn save(&mut self, bytes: &[u8], path: &Path) -> Result<()> {
        self.tail.push(bytes);
        if bytes.is_empty() || !self.is_logged {
            return Ok(());
        }
        let file = match &mut self.saved {
            Some(file) => file,
            none => none.insert(File::create(path).on_path("write", path)?),
        };
        file.write_all(bytes).on_path("write", path)?;
        self.saved_bytes += bytes.len() as u64;
        Ok(())
    }
}

impl Shared {
    fn show(&self, observer: &Observer) -> std::io::Result<()> {
        let mut shown = [0; 2];
        let mut files = [None, None];
        let mut buffer = Vec::new();
        loop {
            let saved = |state: &State| state.sinks.each_ref().map(|sink| sink.saved_bytes);
            let state =
                self.changed.wait_while(lock(&self.state), |state| saved(state) == shown && !state.is_closed);
            let saved = saved(&state.unwrap_or_else(PoisonError::into_inner));
            if saved == shown {
                return Ok(());
            }
            for (at, stream) in Stream::BOTH.into_iter().enumerate() {
                buffer.resize(SHOWN_BYTES_AT_ONCE.min((saved[at] - shown[at]) as usize), 0);
                if !buffer.is_empty() {
                    let file: &File = match &mut files[at] {
                        Some(file) => file,
                        none => none.insert(File::open(&self.paths[at])?),
                    };
                    file.read_exact_at(&mut buffer, shown[at])?;
                    shown[at] += buffer.len() as u64;
                    observer.notify(Event::Log(stream, &buffer));
                }
            }
        }
    }
}
