//! Compiles WebAssembly once, and keeps the native code for later runs.

use std::borrow::Cow;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use wasmparser::{Validator, WasmFeatures};
use wasmtime::component::Component;

use super::{ENGINE, is_machines_fault, wrap};
use crate::document::read_limited;
use crate::error::{Error, ErrorKind, OnPath, Result};
use crate::event::Cancel;
use crate::files::{Digest, Digests, write_atomic};
use crate::limits::WASM_BYTES;

#[derive(Clone, Debug)]
pub(crate) enum Wasm {
    Embedded(&'static [u8]),
    File(PathBuf),
}

#[derive(Clone, Debug)]
pub(crate) struct Compiler {
    /// A folder that only the caller can write to, if there is one.
    cache: Option<PathBuf>,
    digests: Digests,
}

impl Compiler {
    pub fn new(cache: Option<PathBuf>, digests: Digests) -> Self {
        Self { cache, digests }
    }

    /// The component, and the digest of the bytes that it was made from.
    pub fn load(&self, wasm: &Wasm) -> Result<(Component, Digest)> {
        self.try_load(wasm).map_err(|error| error.recast(ErrorKind::System, ErrorKind::Request))
    }

    /// The same, but an error that is not due to the file's bytes is an [`ErrorKind::System`].
    pub fn try_load(&self, wasm: &Wasm) -> Result<(Component, Digest)> {
        let unread = |error: Error| error.recast(ErrorKind::Request, ErrorKind::System);
        let digest = self.digest(wasm).map_err(unread)?;
        if let Some(component) = self.path_for(&digest).and_then(|path| self.cached(&path)) {
            return Ok((component, digest));
        }
        let bytes = match wasm {
            Wasm::Embedded(bytes) => Cow::Borrowed(*bytes),
            Wasm::File(path) => read_limited(fs::File::open(path).on_path("read", path)?, WASM_BYTES, path)
                .map_err(unread)?
                .into(),
        };
        // The file may have been replaced since it was hashed.
        let digest = Digests::of_bytes(&bytes);
        tracing::debug!("compiling {} bytes of WebAssembly", bytes.len());
        let refuse = |why: String| Error::request(missing_feature(&bytes).unwrap_or(why));
        let wrapped = wrap::as_component(&bytes).map_err(refuse)?;
        // rayon's global pool, which wasmtime would use, panics if it is refused a thread.
        let pool = rayon::ThreadPoolBuilder::new().build().map_err(crate::runtime::no_thread)?;
        let component = pool.install(|| Component::new(&ENGINE, wrapped)).map_err(|error| {
            if is_machines_fault(&error) {
                Error::new(ErrorKind::System, format!("{error:#}"))
            } else {
                refuse(format!("it is not valid WebAssembly: {}", error.root_cause()))
            }
        })?;
        if let Some(path) = self.path_for(&digest)
            && let Err(error) = keep(&component, &path)
        {
            tracing::debug!("the compiled code is not kept: {error}");
        }
        Ok((component, digest))
    }

    pub fn digest(&self, wasm: &Wasm) -> Result<Digest> {
        match wasm {
            Wasm::Embedded(bytes) => Ok(Digests::of_bytes(bytes)),
            Wasm::File(path) => match path.metadata().on_given_path("read", path)? {
                metadata if !metadata.is_file() => Err(Error::request("it is not a file")),
                metadata if metadata.len() > WASM_BYTES => Err(Error::request(format!(
                    "it is larger than the limit of {}",
                    crate::wording::size(WASM_BYTES)
                ))),
                _ => self.digests.of_file(path, &Cancel::default()),
            },
        }
    }

    fn path_for(&self, digest: &Digest) -> Option<PathBuf> {
        let mut compiler = DefaultHasher::new();
        (ENGINE.precompile_compatibility_hash(), wrap::VERSION).hash(&mut compiler);
        Some(self.cache.as_ref()?.join(format!("{digest}-{:016x}.cwasm", compiler.finish())))
    }

    fn cached(&self, path: &Path) -> Option<Component> {
        let expected = fs::read_to_string(path.with_extension("sum")).ok()?;
        if self.digests.of_file(path, &Cancel::default()).ok()? != expected {
            return None;
        }
        // SAFETY: the file is in a folder that only this user can write to, and its checksum shows
        // that it is what `keep` wrote. It is only ever replaced by a rename, never changed in place.
        #[allow(unsafe_code)]
        unsafe { Component::deserialize_file(&ENGINE, path) }.ok()
    }
}

/// Says which feature keeps valid WebAssembly from running here, if one does.
fn missing_feature(bytes: &[u8]) -> Option<String> {
    let is_valid = |features| Validator::new_with_features(features).validate_all(bytes).is_ok();
    let missing = [
        ("exceptions", WasmFeatures::EXCEPTIONS | WasmFeatures::LEGACY_EXCEPTIONS),
        ("threads", WasmFeatures::THREADS | WasmFeatures::SHARED_EVERYTHING_THREADS),
        ("garbage collection", WasmFeatures::GC | WasmFeatures::GC_TYPES),
    ];
    if !is_valid(WasmFeatures::all()) {
        return None;
    }
    let (name, _) = missing.into_iter().find(|(_, feature)| !is_valid(WasmFeatures::all() - *feature))?;
    Some(format!("it uses WebAssembly's {name}, a feature that stevo does not support"))
}

fn keep(component: &Component, path: &Path) -> Result<()> {
    let code = component.serialize().on_path("write", path)?;
    write_atomic(path, &code)?;
    write_atomic(&path.with_extension("sum"), Digests::of_bytes(&code).as_bytes())
}
