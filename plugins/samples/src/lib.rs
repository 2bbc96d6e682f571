//! Values and checks for the tests of the bundled plugins.

pub mod formats;
pub mod renderers;

use stevo_plugin::value::{Type, Value};
use stevo_plugin::{Entry, Field};

/// Plain data from JSON.
pub fn data(json: &str) -> Value {
    serde_json::from_str(json).unwrap_or_else(|error| panic!("{json}: {error}"))
}

/// An entry whose value is given as JSON, spelt as in a result.
pub fn entry(name: &str, ty: &str, json: &str) -> Entry {
    let ty: Type = ty.parse().unwrap();
    Entry { name: name.to_owned(), value: data(json).typed(&ty), ty }
}

pub fn fields(entries: &[Entry]) -> Vec<Field> {
    entries.iter().map(|entry| Field { name: entry.name.clone(), ty: entry.ty.clone() }).collect()
}
