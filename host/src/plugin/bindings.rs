//! The host's bindings to `wit/plugin.wit`.

use stevo_plugin::value::Type;

pub(super) use self::exports::stevo::plugin::{converter, format, manifest, renderer};
pub(super) use self::stevo::plugin::{host, types};
use crate::files::Tree;

wasmtime::component::bindgen!({
    path: "wit",
    world: "plugin",
    imports: { default: trappable },
    with: { "stevo:plugin/host.source": Source },
});

/// A file or folder that a plugin may read.
pub struct Source(pub(super) Tree);

pub(super) fn field((name, ty): (&String, &Type)) -> types::Field {
    types::Field { name: name.clone(), type_: ty.to_string() }
}
