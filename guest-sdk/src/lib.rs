//! Write converters, formats and renderers for stevo.

pub mod value;
