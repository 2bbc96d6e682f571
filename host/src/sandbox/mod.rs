//! WebAssembly under limits, for plugins and for WASI tasks.

mod compile;
mod exit_code;
mod meter;
mod pipe;
mod sleep;
mod wrap;

use std::sync::LazyLock;

pub(crate) use compile::{Compiler, Wasm};
use meter::Meter;
pub(crate) use meter::Stop;
pub(crate) use pipe::Pipe;
use rustix::process::{Resource, getrlimit};
use wasmtime::component::{Linker, ResourceTable};
use wasmtime::{Config, Engine, Store, UpdateDeadline};
use wasmtime_wasi::{WasiCtx, WasiCtxBuilder, WasiCtxView, WasiView};

pub(crate) static ENGINE: LazyLock<Engine> = LazyLock::new(|| {
    let mut config = Config::new();
    config.epoch_interruption(true).wasm_backtrace_max_frames(None).native_unwind_info(false);
    // Each memory otherwise reserves 4 GiB of address space, which `ulimit -v` counts.
    if getrlimit(Resource::As).current.is_some() {
        config.memory_reservation(0).memory_reservation_for_growth(16 << 20).memory_guard_size(64 << 10);
    }
    Engine::new(&config).expect("the settings are fixed and valid")
});

/// What one guest can reach. `T` is for imports other than WASI.
pub(crate) struct Guest<T> {
    wasi: WasiCtx,
    pub table: ResourceTable,
    pub meter: Meter,
    pub extra: T,
}

impl<T: Send> WasiView for Guest<T> {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}

/// A store for one guest, which gets what `wasi` grants and never the network.
pub(crate) fn store<T: Send>(
    wasi: &mut WasiCtxBuilder,
    memory_bytes: Option<u64>,
    extra: T,
) -> Store<Guest<T>> {
    let meter = Meter::new(memory_bytes);
    wasi.allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false);
    let mut store =
        Store::new(&ENGINE, Guest { wasi: wasi.build(), table: ResourceTable::new(), meter, extra });
    store.limiter(|guest| &mut guest.meter);
    store.set_epoch_deadline(1);
    store.epoch_deadline_callback(|mut store| {
        store.data_mut().meter.tick()?;
        Ok(UpdateDeadline::Continue(1))
    });
    store
}

/// Whether the system refused something, as it does when it has no memory to map.
pub(crate) fn is_machines_fault(error: &wasmtime::Error) -> bool {
    error.is::<std::io::Error>() || error.is::<rustix::io::Errno>() || error.is::<wasmtime::OutOfMemory>()
}

pub(crate) fn link_wasi<T: Send>(linker: &mut Linker<Guest<T>>) -> wasmtime::Result<()> {
    wasmtime_wasi::p2::add_to_linker_sync(linker)?;
    exit_code::link(linker)?;
    sleep::link(linker)
}
