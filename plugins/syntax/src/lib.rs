//! The notations that both stevo and its bundled plugins read and write, so that the two agree.

pub mod float;
pub mod hints;
pub mod integer;
pub mod placeholder;
pub mod yaml;
