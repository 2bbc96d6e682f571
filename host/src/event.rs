//! What the library tells its caller while it works, and how the caller stops it.

use std::future::Future;
use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use crate::error::{Error, Result};

/// One of a task's two output streams.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Stream {
    /// Standard output.
    Stdout,
    /// Standard error.
    Stderr,
}

impl Stream {
    /// Both, in the order of their file descriptors.
    pub const BOTH: [Self; 2] = [Self::Stdout, Self::Stderr];

    /// `stdout` or `stderr`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Stdout => "stdout",
            Self::Stderr => "stderr",
        }
    }
}

/// One call of a run, counted from 1. In a `map` it is the row's number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct CallId(pub u64);

impl std::fmt::Display for CallId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

/// Something that the caller may want to show.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// The command is about to run.
    Command(&'a [String]),
    /// Something worth a line, such as a setting that does not apply on this engine.
    Notice(&'a str),
    /// Progress in fetching an image.
    Pulling {
        /// The image's reference.
        image: &'a str,
        /// Bytes fetched so far.
        done: u64,
        /// Bytes known of so far.
        total: u64,
    },
    /// The pull ended, well or not.
    Pulled,
    /// Output from building an image.
    Building(&'a str),
    /// Output from the task, with secrets masked. It need not be whole lines or UTF-8.
    Log(Stream, &'a [u8]),
    /// An attempt failed and another follows.
    Retrying {
        /// The number of the attempt that failed, from 1.
        attempt: u32,
        /// The wait before the next.
        delay: Duration,
        /// Why it failed.
        error: &'a Error,
    },
    /// The result came from the cache or from `resume`.
    CacheHit {
        /// The run that made it.
        run: &'a str,
    },
    /// The rows of a `map` are about to start.
    Mapping {
        /// How many there are, unless they come from a stream.
        rows: Option<u64>,
        /// The columns that match no input, as far as they are known.
        extra_columns: &'a [String],
    },
    /// A row of a `map` has ended, though rows before it may still be running.
    #[non_exhaustive]
    RowEnded {
        /// Its number, from 1.
        row: u64,
        /// Its name, if the `map` has key columns.
        key: Option<&'a str>,
        /// Its cells that match no input.
        extra: &'a stevo_plugin::value::Map,
        /// Why it failed, if it did.
        error: Option<&'a Error>,
    },
}

/// Receives [`Event`]s, from any thread. The default drops them.
#[derive(Clone, Default)]
pub struct Observer {
    listener: Option<Arc<Listener>>,
    call: Option<CallId>,
}

type Listener = dyn Fn(Option<CallId>, Event<'_>) + Send + Sync;

impl Observer {
    /// Calls `listener` with each event.
    pub fn new(listener: impl Fn(Event<'_>) + Send + Sync + 'static) -> Self {
        Self::with_calls(move |_, event| listener(event))
    }

    /// Calls `listener` with each event, and with its call unless it concerns them all.
    pub fn with_calls(listener: impl Fn(Option<CallId>, Event<'_>) + Send + Sync + 'static) -> Self {
        Self { listener: Some(Arc::new(listener)), call: None }
    }

    pub(crate) fn for_call(&self, call: Option<CallId>) -> Self {
        Self { listener: self.listener.clone(), call }
    }

    pub(crate) fn is_listening(&self) -> bool {
        self.listener.is_some()
    }

    pub(crate) fn notify(&self, event: Event<'_>) {
        if let Some(listener) = &self.listener {
            listener(self.call, event);
        }
    }

    pub(crate) fn notice(&self, text: impl AsRef<str>) {
        self.notify(Event::Notice(text.as_ref()));
    }
}

/// Stops work from another thread. Clones share one state.
#[derive(Clone, Debug, Default)]
pub struct Cancel(CancellationToken);

impl Cancel {
    /// Asks the work to stop. It cleans up and fails with [`ErrorKind::Cancelled`](crate::ErrorKind).
    pub fn cancel(&self) {
        self.0.cancel();
    }

    /// Whether [`cancel`](Self::cancel) was called.
    pub fn is_cancelled(&self) -> bool {
        self.0.is_cancelled()
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.is_cancelled() { Err(Error::cancelled()) } else { Ok(()) }
    }

    /// One that stops with this, and can also be stopped alone.
    pub(crate) fn child(&self) -> Self {
        Self(self.0.child_token())
    }

    pub(crate) async fn cancelled(&self) {
        self.0.cancelled().await;
    }

    /// Runs `work` unless this is cancelled first.
    pub(crate) async fn guard<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.0.run_until_cancelled(work).await.unwrap_or_else(|| Err(Error::cancelled()))
    }

    pub(crate) fn sleep(&self, time: Duration) -> Result<()> {
        crate::runtime::block_on(self.guard(async {
            tokio::time::sleep(time).await;
            Ok(())
        }))
    }
}
