//! One plugin: loaded on first use and, unless it is bundled, called in a fresh instance each time.

use std::fmt;
use std::path::PathBuf;
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use wasmtime::component::{Component, Instance, InstancePre};
use wasmtime::{Store, Trap};
use wasmtime_wasi::WasiCtxBuilder;

use super::bindings::{converter, format, manifest, renderer};
use super::imports::{self, Imports, State};
use super::manifest::Role;
use super::{Manifest, PluginInfo, reply};
use crate::config::PluginLimits;
use crate::error::{Error, ErrorKind, Result};
use crate::event::Cancel;
use crate::files::Digest;
use crate::runtime::{self, lock};
use crate::sandbox::{self, Compiler, ENGINE, Stop, Wasm};
use crate::wording;

const MANIFEST_EXPORT: &str = "stevo:plugin/manifest";
const API_VERSION: &str = "0.1";
/// Every file in a folder is asked what it offers, so one that loops must not hold up the rest for long.
const DESCRIBE_TIME: Duration = Duration::from_secs(3);
/// An instance that has grown past this is dropped, to give the memory back.
const MAX_IDLE_BYTES: u64 = 4 << 20;

pub(crate) struct Plugin {
    pub(super) manifest: Manifest,
    wasm: Wasm,
    compiler: Compiler,
    limits: PluginLimits,
    loaded: OnceLock<Result<Loaded>>,
    digest: OnceLock<Result<Digest>>,
    /// Instances of a bundled plugin between calls. Those keep no state, and making and unmapping
    /// an instance would be a third of what a `map` spends on each row.
    idle: Mutex<Vec<(Store<State>, Instance)>>,
}

/// Where a plugin's functions are. An interface that it lacks keeps the reason.
pub(super) struct Loaded {
    instance: InstancePre<State>,
    manifest: manifest::GuestIndices,
    pub converter: Result<converter::GuestIndices, String>,
    pub format: Result<format::GuestIndices, String>,
    pub renderer: Result<renderer::GuestIndices, String>,
}

/// A live instance.
pub(super) struct Call<'a> {
    pub store: Store<State>,
    pub instance: Instance,
    pub exports: &'a Loaded,
}

impl Plugin {
    pub(super) fn new(manifest: Manifest, wasm: Wasm, compiler: &Compiler, limits: PluginLimits) -> Self {
        let compiler = compiler.clone();
        Self {
            manifest,
            wasm,
            compiler,
            limits,
            loaded: OnceLock::new(),
            digest: OnceLock::new(),
            idle: Mutex::default(),
        }
    }

    /// Asks a file what it offers. The error says what the file is, if it is no plugin, and is an
    /// [`ErrorKind::System`] if the file is not to blame.
    pub(super) fn describe(compiler: &Compiler, wasm: Wasm) -> Result<Manifest> {
        let limits = PluginLimits { time: DESCRIBE_TIME, ..PluginLimits::default() };
        let plugin = Self::new(Manifest::default(), wasm, compiler, limits);
        let loaded = plugin.load()?;
        let mut store = plugin.new_store();
        // A failure is remembered, so a busy machine must not cause one.
        store.data_mut().meter.excuse_stalls();
        let description = plugin
            .enter(&loaded, (store, None), 0, &Cancel::default(), |Call { store, instance, exports }| {
                exports.manifest.load(&mut *store, instance)?.call_describe(store)
            })
            .map_err(|error| {
                Error::new(error.kind(), format!("its `describe` failed: {}", error.message()))
                    .recast(ErrorKind::Plugin, ErrorKind::Request)
            })?;
        let manifest = Manifest::checked(description).map_err(Error::request)?;
        let lacks = [
            (Role::Type, loaded.converter.err()),
            (Role::Format, loaded.format.err()),
            (Role::Renderer, loaded.renderer.err()),
        ];
        match lacks.into_iter().find_map(|(role, why)| why.filter(|_| !manifest.offers(role).is_empty())) {
            Some(why) => Err(Error::request(format!("it does not export all that it offers: {why}"))),
            None => Ok(manifest),
        }
    }

    pub(super) fn offers(&self, role: Role, name: &str) -> bool {
        self.manifest.offers(role).iter().any(|offer| *offer == name)
    }

    pub(super) fn file(&self) -> Option<&PathBuf> {
        match &self.wasm {
            Wasm::File(path) => Some(path),
            Wasm::Embedded(_) => None,
        }
    }

    pub fn info(&self) -> PluginInfo {
        PluginInfo { manifest: self.manifest.clone(), file: self.file().cloned() }
    }

    /// The digest of its bytes. If the file changes after this, the plugin refuses to load.
    pub fn digest(&self) -> Result<Digest> {
        self.digest.get_or_init(|| self.compiler.digest(&self.wasm)).clone()
    }

    /// Runs `work` in an instance. `given_bytes` is the size of what it hands to the plugin.
    pub(super) fn call<T: Send>(
        &self,
        function: &str,
        given_bytes: usize,
        cancel: &Cancel,
        work: impl FnOnce(&mut Call) -> wasmtime::Result<T> + Send,
    ) -> Result<T> {
        let loaded = self.loaded.get_or_init(|| self.load()).as_ref().map_err(|error| {
            error
                .clone()
                .about(format_args!("cannot load {self}"))
                .recast(ErrorKind::Request, ErrorKind::Plugin)
                .recast(ErrorKind::System, ErrorKind::Plugin)
        })?;
        let idle = lock(&self.idle).pop();
        let guest =
            idle.map_or_else(|| (self.new_store(), None), |(store, instance)| (store, Some(instance)));
        self.enter(loaded, guest, given_bytes, cancel, work)
            .map_err(|error| error.about(format_args!("{self} failed in `{function}`")))
    }

    fn load(&self) -> Result<Loaded> {
        let (component, digest) = self.compiler.try_load(&self.wasm)?;
        if self.digest.get_or_init(|| Ok(digest.clone())).as_ref().is_ok_and(|known| *known != digest) {
            return Err(Error::plugin("its file changed during the run"));
        }
        check_api(&component)?;
        let refuse = |error: wasmtime::Error| {
            Error::request(format!("it does not fit plugin API {API_VERSION}: {error:#}"))
        };
        let instance = imports::linker(&component).instantiate_pre(&component).map_err(refuse)?;
        Ok(Loaded {
            manifest: manifest::GuestIndices::new(&instance).map_err(refuse)?,
            converter: converter::GuestIndices::new(&instance).map_err(|error| error.to_string()),
            format: format::GuestIndices::new(&instance).map_err(|error| error.to_string()),
            renderer: renderer::GuestIndices::new(&instance).map_err(|error| error.to_string()),
            instance,
        })
    }

    fn enter<T: Send>(
        &self,
        exports: &Loaded,
        (mut store, instance): (Store<State>, Option<Instance>),
        given_bytes: usize,
        cancel: &Cancel,
        work: impl FnOnce(&mut Call) -> wasmtime::Result<T> + Send,
    ) -> Result<T> {
        let log = store.data().extra.log.clone();
        let _running = store.data_mut().meter.start(Some(self.limits.time), cancel)?;
        store.data_mut().earn_time(given_bytes as u64);

        let outcome = runtime::for_guest(|| {
            let instance = instance.map_or_else(|| exports.instance.instantiate(&mut store), Ok)?;
            let mut call = Call { store, instance, exports };
            let value = work(&mut call)?;
            let meter = &mut call.store.data_mut().meter;
            // A guest that was woken early from a sleep may have run on to its end.
            meter.tick()?;
            if matches!(self.wasm, Wasm::Embedded(_)) && meter.used_bytes <= MAX_IDLE_BYTES {
                call.store.data_mut().extra.end_call();
                lock(&self.idle).push((call.store, instance));
            }
            Ok(value)
        })?;
        let said = log.take();
        said.lines().for_each(|line| tracing::debug!("{}: {line}", self.manifest.name));
        outcome.map_err(|trap| {
            let error = self.explain(&trap, log.panic());
            if said.trim().is_empty() {
                error
            } else {
                error.note(format!("its log ends:\n{}", said.trim_end()))
            }
        })
    }

    fn new_store(&self) -> Store<State> {
        let imports = Imports::new(self.limits.time);
        let mut wasi = WasiCtxBuilder::new();
        wasi.stdout(imports.log.pipe()).stderr(imports.log.pipe());
        let mut store = sandbox::store(&mut wasi, Some(self.limits.memory_bytes), imports);
        store.set_hostcall_fuel(reply::MAX_BYTES);
        store
    }

    fn explain(&self, trap: &wasmtime::Error, panic: Option<String>) -> Error {
        let PluginLimits { time, memory_bytes } = self.limits;
        let raise =
            |flag| format!("raise it with --plugin-{flag}, or with `{flag}` under [plugins] in config.toml");
        match (trap.downcast_ref(), trap.downcast_ref(), panic) {
            (Some(Stop::Cancelled), ..) => Error::cancelled(),
            (Some(Stop::Time), ..) => {
                Error::plugin(format!("it passed the time limit of {}", wording::duration(time)))
                    .hint(raise("timeout"))
            }
            (Some(Stop::Memory), ..) => {
                let limit = wording::size(memory_bytes);
                Error::plugin(format!("it passed the memory limit of {limit}")).hint(raise("memory"))
            }
            (_, _, Some(panic)) => Error::plugin(format!("it panicked: {panic}")),
            (_, Some(Trap::StackOverflow), _) => Error::plugin("it overflowed its stack"),
            (_, Some(Trap::MemoryOutOfBounds), _) => {
                Error::plugin("it overflowed its stack, or reached outside its memory")
            }
            _ if sandbox::is_machines_fault(trap) => Error::new(ErrorKind::System, format!("{trap:#}")),
            _ => Error::plugin(reply::explain(trap)),
        }
    }
}

impl fmt::Display for Plugin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Manifest { name, version, .. } = &self.manifest;
        let source = self.file().map_or("bundled".into(), |path| path.to_string_lossy());
        write!(f, "plugin `{name}` {version} ({source})")
    }
}

fn check_api(component: &Component) -> Result<()> {
    let component_type = component.component_type();
    let version = component_type.exports(&ENGINE).find_map(|(name, _)| name.strip_prefix(MANIFEST_EXPORT));
    match version.map(|version| version.trim_start_matches('@')) {
        Some(version) if version.strip_prefix(API_VERSION).is_some_and(|rest| rest.starts_with('.')) => {
            Ok(())
        }
        Some(version) => Err(Error::request(format!(
            "it is a plugin for API version {version}, and this stevo speaks {API_VERSION}: rebuild it, or use \
             the stevo that it was built for"
        ))),
        None => Err(Error::request(format!(
            "it is WebAssembly, but no stevo plugin: it exports no `{MANIFEST_EXPORT}`"
        ))),
    }
}

/// An interface that the manifest promised.
pub(super) fn exported<T>(indices: &Result<T, String>) -> wasmtime::Result<&T> {
    indices.as_ref().map_err(|why| wasmtime::format_err!("{why}"))
}
