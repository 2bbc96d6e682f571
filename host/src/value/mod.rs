//! From text and documents to typed values.

mod coerce;
mod inputs;

pub(crate) use coerce::{bare_value, coerce, from_text, is_uri, map_leaves, move_paths, plain};
pub use inputs::Inputs;
