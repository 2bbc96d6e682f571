//! The time and memory that a guest may use.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use wasmtime::ResourceLimiter;

use super::ENGINE;
use crate::event::Cancel;

const TICK: Duration = Duration::from_millis(10);

static LIVE_METERS: AtomicUsize = AtomicUsize::new(0);

/// Makes running guests look at their meters, and sleeps while there are none.
static TICKER: LazyLock<Thread> = LazyLock::new(|| {
    let tick = || {
        loop {
            thread::sleep(TICK);
            ENGINE.increment_epoch();
            if LIVE_METERS.load(Ordering::SeqCst) == 0 {
                thread::park();
            }
        }
    };
    thread::spawn(tick).thread().clone()
});

/// Why a guest was stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Stop {
    #[error("out of time")]
    Time,
    #[error("out of memory")]
    Memory,
    #[error("interrupted")]
    Cancelled,
}

pub(crate) struct Meter {
    pub deadline: Option<Instant>,
    pub cancel: Cancel,
    /// Shared by all the guest's memories and tables.
    spare_bytes: u64,
}

impl Meter {
    pub fn new(time: Option<Duration>, memory_bytes: Option<u64>, cancel: &Cancel) -> Self {
        if LIVE_METERS.fetch_add(1, Ordering::SeqCst) == 0 {
            TICKER.unpark();
        }
        Self {
            deadline: time.and_then(|time| Instant::now().checked_add(time)),
            cancel: cancel.clone(),
            spare_bytes: memory_bytes.unwrap_or(u64::MAX),
        }
    }

    pub fn check(&self) -> Result<(), Stop> {
        if self.cancel.is_cancelled() {
            Err(Stop::Cancelled)
        } else if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            Err(Stop::Time)
        } else {
            Ok(())
        }
    }

    fn spend(&mut self, bytes: usize) -> wasmtime::Result<bool> {
        self.spare_bytes = self.spare_bytes.checked_sub(bytes as u64).ok_or(Stop::Memory)?;
        Ok(true)
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        LIVE_METERS.fetch_sub(1, Ordering::SeqCst);
    }
}

impl ResourceLimiter for Meter {
    fn memory_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        self.spend(desired.saturating_sub(current))
    }

    fn table_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        self.spend(desired.saturating_sub(current).saturating_mul(size_of::<usize>()))
    }
}
