//! The runtime behind the blocking API. Engines speak to sockets through it.

use std::future::Future;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::runtime::{Builder, Handle, Runtime};

// Callers poll their own futures; the one worker only drives sockets, timers and clean-up.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build();
    runtime.expect("the system refused a thread or a file descriptor")
});

pub(crate) fn handle() -> &'static Handle {
    RUNTIME.handle()
}

pub(crate) fn block_on<F: Future>(future: F) -> F::Output {
    RUNTIME.block_on(future)
}

/// Locks `mutex` even after a panic, which is already on its way to the caller.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The wait after `failures` in a row, which doubles up to eight seconds. Its jitter keeps the
/// rows of a `map` from coming back together.
pub(crate) async fn backoff(failures: u32) {
    let longest = Duration::from_millis(250 << failures.min(5));
    tokio::time::sleep(longest.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
}
