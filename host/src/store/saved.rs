//! Results on their way back from the JSON of a cache entry or of a row.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use stevo_plugin::value::Type;

use crate::packed::{Packed, holds_non_finite_float};
use crate::{Outputs, Task};

/// Results as plain data.
#[derive(Deserialize)]
pub(crate) struct Saved(IndexMap<String, Packed>);

/// The results that hold NaN or an infinity, as MessagePack in base64. JSON makes strings of those,
/// and inside a `dict` or a plugin's type nothing says which strings were numbers.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Exact(IndexMap<String, String>);

impl Exact {
    pub fn of(outputs: &Outputs) -> Self {
        let entry = |name: &String| {
            let bytes = outputs.to_msgpack(name).filter(|bytes| holds_non_finite_float(bytes))?;
            Some((name.clone(), BASE64_STANDARD.encode(bytes)))
        };
        Self(outputs.names().filter_map(entry).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Saved {
    /// The results as they were, unless one is missing or damaged.
    pub fn restore(mut self, task: &Task, exact: &Exact) -> Option<Outputs> {
        let mut outputs = Outputs::default();
        for (name, output) in &task.outputs {
            let packed = match exact.0.get(name) {
                Some(text) => Packed::new(BASE64_STANDARD.decode(text).ok()?, usize::MAX).ok()?,
                None => self.0.swap_remove(name)?,
            };
            match output.ty.innermost() {
                Type::Custom(_) | Type::Dict => outputs.insert_packed(name, packed),
                _ => outputs.insert(name, packed.to_value().typed(&output.ty)),
            }
        }
        Some(outputs)
    }
}
