//! WASI's timers, made to end when the guest's time does.
//!
//! Epochs stop only running code. Sleeping is the one way in which a guest can block: it has no
//! sockets, its stdin is empty and its output never waits.

use std::time::{Duration, Instant};

use wasmtime::component::{HasSelf, Linker, Resource};
use wasmtime_wasi::clocks::WasiClocksView;
use wasmtime_wasi::p2::bindings::clocks::monotonic_clock::{self, Host};
use wasmtime_wasi::p2::{DynPollable, Pollable, subscribe};

use super::Guest;
use crate::event::Cancel;

pub(super) fn link<T: Send>(linker: &mut Linker<Guest<T>>) -> wasmtime::Result<()> {
    monotonic_clock::add_to_linker::<_, HasSelf<_>>(linker.allow_shadowing(true), |guest| guest)
}

struct Sleep {
    until: Instant,
    cancel: Cancel,
}

#[wasmtime_wasi::async_trait]
impl Pollable for Sleep {
    async fn ready(&mut self) {
        if Instant::now() < self.until {
            let _ = tokio::time::timeout_at(self.until.into(), self.cancel.cancelled()).await;
        }
    }
}

impl<T: Send> Host for Guest<T> {
    fn now(&mut self) -> wasmtime::Result<u64> {
        self.clocks().now()
    }

    fn resolution(&mut self) -> wasmtime::Result<u64> {
        self.clocks().resolution()
    }

    fn subscribe_instant(&mut self, when: u64) -> wasmtime::Result<Resource<DynPollable>> {
        let nanos = when.saturating_sub(self.now()?);
        self.subscribe_duration(nanos)
    }

    fn subscribe_duration(&mut self, nanos: u64) -> wasmtime::Result<Resource<DynPollable>> {
        self.meter.tick()?;
        let wanted = Instant::now() + Duration::from_nanos(nanos);
        let until = self.meter.deadline.map_or(wanted, |deadline| deadline.min(wanted));
        self.meter.charge_until(until);
        let sleep = self.table.push(Sleep { until, cancel: self.meter.cancel.clone() })?;
        subscribe(&mut self.table, sleep)
    }
}
