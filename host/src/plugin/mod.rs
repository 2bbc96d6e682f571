//! Plugins: finding them, and calling them in the sandbox.

mod bundled;
mod call;
mod catalog;
mod converter;
mod folder;
mod format;
mod imports;
mod manifest;
mod renderer;
mod reply;

pub(crate) use call::Plugin;
pub use catalog::{Listing, PluginInfo, Plugins};
pub use converter::Converter;
pub(crate) use converter::Given;
pub use format::Format;
pub use manifest::{FormatOffer, Manifest, TypeOffer};
pub(crate) use renderer::{Renderer, Template};
pub use stevo_plugin::Purpose;
pub(crate) use stevo_plugin::{Piece, Problem};

mod bindings {
    wasmtime::component::bindgen!({
        path: "wit",
        world: "plugin",
        imports: { default: trappable },
        with: { "stevo:plugin/host.source": super::imports::Source },
    });

    pub(super) use self::exports::stevo::plugin::{converter, format, manifest, renderer};
    pub(super) use self::stevo::plugin::{host, types};
}

fn field((name, ty): (&String, &stevo_plugin::value::Type)) -> bindings::types::Field {
    bindings::types::Field { name: name.clone(), type_: ty.to_string() }
}
