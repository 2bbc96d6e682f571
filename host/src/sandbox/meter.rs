//! The time and memory that a guest may use.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use wasmtime::ResourceLimiter;

use super::ENGINE;
use crate::error::Result;
use crate::event::Cancel;
use crate::runtime::{lock, spawn_thread};

const TICK: Duration = Duration::from_millis(10);

static RUNNING_GUESTS: AtomicUsize = AtomicUsize::new(0);

/// Makes running guests look at their meters, and sleeps while there are none.
static TICKER: Mutex<Option<Thread>> = Mutex::new(None);

fn wake_ticker() -> Result<()> {
    let tick = || {
        loop {
            thread::sleep(TICK);
            ENGINE.increment_epoch();
            if RUNNING_GUESTS.load(Ordering::SeqCst) == 0 {
                thread::park();
            }
        }
    };
    match &mut *lock(&TICKER) {
        Some(ticker) => ticker.unpark(),
        none => *none = Some(spawn_thread(tick)?.thread().clone()),
    }
    Ok(())
}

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
    /// Of all the guest's memories and tables together.
    pub used_bytes: u64,
    max_bytes: u64,
    /// How far the clock is accounted for, if time spent waiting for the machine is given back.
    charged_until: Option<Instant>,
}

/// Keeps the ticker going while a guest runs.
#[must_use]
pub(crate) struct Running(());

impl Drop for Running {
    fn drop(&mut self) {
        RUNNING_GUESTS.fetch_sub(1, Ordering::SeqCst);
    }
}

impl Meter {
    pub(super) fn new(memory_bytes: Option<u64>) -> Self {
        Self {
            deadline: None,
            cancel: Cancel::default(),
            used_bytes: 0,
            max_bytes: memory_bytes.unwrap_or(u64::MAX),
            charged_until: None,
        }
    }

    /// Starts the clock.
    pub fn start(&mut self, time: Option<Duration>, cancel: &Cancel) -> Result<Running> {
        self.deadline = time.and_then(|time| Instant::now().checked_add(time));
        self.cancel = cancel.clone();
        RUNNING_GUESTS.fetch_add(1, Ordering::SeqCst);
        let running = Running(());
        wake_ticker()?;
        Ok(running)
    }

    /// From now on only the ticks in which the guest ran or chose to sleep count as its time.
    pub fn excuse_stalls(&mut self) {
        self.charged_until = Some(Instant::now());
    }

    pub(super) fn charge_until(&mut self, until: Instant) {
        self.charged_until = self.charged_until.map(|charged| charged.max(until));
    }

    /// Checks a guest that is running now.
    pub fn tick(&mut self) -> Result<(), Stop> {
        if let Some(charged) = self.charged_until {
            let now = Instant::now();
            let stall = now.saturating_duration_since(charged + TICK);
            self.deadline = self.deadline.map(|deadline| deadline + stall);
            self.charge_until(now);
        }
        self.check()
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
        let used = self.used_bytes.checked_add(bytes as u64).filter(|used| *used <= self.max_bytes);
        self.used_bytes = used.ok_or(Stop::Memory)?;
        Ok(true)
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
