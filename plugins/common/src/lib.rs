//! What the bundled plugins share.

pub mod cluster;
pub mod document;
pub mod float;
pub mod json;
pub mod names;
pub mod python;
