//! The runtime behind the blocking API, and threads. Engines speak to sockets through the runtime.

use std::future::Future;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{io, panic};

use backon::{Backoff, BackoffBuilder, ExponentialBuilder};
use tokio::runtime::{Builder, Handle, Runtime};

use crate::error::{Error, ErrorKind, Result};

static RUNTIME: OnceLock<Handle> = OnceLock::new();

/// Starts the runtime, unless it runs already. Each way into the library that leads to
/// [`block_on`] calls this first, since the system may refuse a thread or a descriptor.
pub(crate) fn start() -> Result<&'static Handle> {
    static STARTING: Mutex<()> = Mutex::new(());
    if let Some(handle) = RUNTIME.get() {
        return Ok(handle);
    }
    let _alone = lock(&STARTING);
    if let Some(handle) = RUNTIME.get() {
        return Ok(handle);
    }
    // Callers poll their own futures; this thread only drives sockets, timers and clean-up.
    let (sender, receiver) = mpsc::channel();
    spawn_thread(move || match build() {
        Ok(runtime) => {
            let _ = sender.send(Ok(runtime.handle().clone()));
            runtime.block_on(std::future::pending())
        }
        Err(error) => drop(sender.send(Err(error))),
    })?;
    let handle = receiver.recv().map_err(no_thread)??;
    Ok(RUNTIME.get_or_init(|| handle))
}

/// When tokio is refused a thread for blocking work, it queues the work if it has such a thread
/// already, and else panics. So one is started at once and kept, after a trial that can fail.
fn build() -> Result<Runtime> {
    let _ = spawn_thread(|| ())?.join();
    let runtime = Builder::new_current_thread().enable_all().thread_keep_alive(Duration::MAX).build();
    let runtime = runtime.map_err(|cause: io::Error| {
        Error::new(ErrorKind::System, format!("cannot open the descriptors that stevo needs: {cause}"))
            .hint("raise the limit on open files, as with `ulimit -n 1024`")
    })?;
    runtime.spawn_blocking(|| ());
    Ok(runtime)
}

pub(crate) fn handle() -> &'static Handle {
    start().expect("the way into the library has started the runtime")
}

/// Waits for `future`, also on a thread of an embedder's runtime, where tokio would refuse to.
pub(crate) fn block_on<F: Future>(future: F) -> F::Output {
    if Handle::try_current().is_err() {
        return handle().block_on(future);
    }
    let _ours = handle().enter();
    // The embedder's task cannot yield from here, so it must never run out of its budget.
    pollster::block_on(tokio::task::unconstrained(future))
}

/// Runs a guest, whose calls to WASI block on the current runtime. Without one, WASI starts its
/// own. On a thread of an embedder's runtime it would panic, so there the guest gets another thread.
pub(crate) fn for_guest<T: Send>(work: impl FnOnce() -> T + Send) -> Result<T> {
    let runtime = start()?;
    let entered = || {
        let _ours = runtime.enter();
        work()
    };
    if Handle::try_current().is_err() {
        return Ok(entered());
    }
    thread::scope(|scope| {
        let guest = thread::Builder::new().spawn_scoped(scope, entered).map_err(no_thread)?;
        Ok(guest.join().unwrap_or_else(|payload| panic::resume_unwind(payload)))
    })
}

/// `thread::spawn`, with an error in place of its panic.
pub(crate) fn spawn_thread(work: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>> {
    thread::Builder::new().spawn(work).map_err(no_thread)
}

pub(crate) fn no_thread(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::System, format!("cannot start a thread: {cause}"))
        .hint("raise the limit on processes (`ulimit -u`) or on memory")
}

/// Locks `mutex` even after a panic, which is already on its way to the caller.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Waits that double, up to eight seconds. Their jitter keeps the rows of a `map` from coming back
/// together.
fn delays() -> impl Backoff {
    let delays = ExponentialBuilder::new().with_min_delay(Duration::from_millis(125)).with_jitter();
    delays.with_max_delay(Duration::from_secs(4)).without_max_times().build()
}

/// The waits before each of so many retries, for `backon`.
pub(crate) fn retries(count: u32) -> impl Backoff {
    delays().skip(1).take(count as usize)
}

/// Waits after `failures` in a row, for a loop in which progress starts the count anew.
pub(crate) async fn backoff(failures: u32) {
    tokio::time::sleep(delays().nth(failures.min(5) as usize).unwrap_or_default()).await;
}
