//! Plugins: finding them, and calling them in the sandbox.

mod bindings;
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
pub use catalog::{Listing, Plugins};
pub use converter::Converter;
pub(crate) use converter::Given;
pub use format::Format;
pub use manifest::{FormatOffer, Manifest, PluginInfo, TypeOffer};
pub(crate) use renderer::{Renderer, Template};
pub use stevo_plugin::Purpose;
pub(crate) use stevo_plugin::{Piece, Problem};
