//! What the bundled plugins share.

pub mod cluster;
pub mod document;
pub mod json;
pub mod names;
pub mod python;
