//! How one row ended, and its line on stdout.

use serde::ser::{Serialize, SerializeMap, Serializer};
use stevo_plugin::value::Map;

use crate::Outputs;
use crate::error::Result;
use crate::outputs::value_size;
use crate::sheet::ResultKeys;
use crate::store::Status;

/// What a row takes beyond its values.
const OVERHEAD_BYTES: usize = 1024;

/// How one row of a sheet ended. It serializes as a line of `stevo map`'s output.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Row {
    /// Its number, from 1. The header and blank lines do not count.
    pub number: u64,
    /// Its cells in the key columns, with `/` between them.
    pub key: Option<String>,
    /// Its inputs.
    pub inputs: Map,
    /// The cells that match no input. In a row with over 64 KiB of JSON lists and objects, those are text.
    pub extra: Map,
    /// Its results, or why it has none.
    pub outputs: Result<Outputs>,
    /// Whether the results came from the cache or from `resume`.
    pub reused: bool,
    pub(super) for_next_map: ResultKeys,
}

impl Serialize for Row {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut line = serializer.serialize_map(None)?;
        line.serialize_entry("row", &self.number)?;
        if let Some(key) = &self.key {
            line.serialize_entry("key", key)?;
        }
        line.serialize_entry(
            "status",
            if self.outputs.is_ok() { &Status::Succeeded } else { &Status::Failed },
        )?;
        line.serialize_entry("inputs", &self.inputs)?;
        self.for_next_map.add_to(&mut line)?;
        match &self.outputs {
            Ok(outputs) => line.serialize_entry("outputs", outputs)?,
            Err(error) => line.serialize_entry("error", &error.to_string())?,
        }
        line.end()
    }
}

impl Row {
    /// Its key, or else its number.
    pub fn name(&self) -> String {
        self.key.clone().unwrap_or_else(|| self.number.to_string())
    }

    /// About how many bytes of memory it takes.
    pub(super) fn size(&self) -> usize {
        let values = self.inputs.values().chain(self.extra.values()).map(value_size).sum::<usize>();
        let outputs = self.outputs.as_ref().map_or_else(|error| error.to_string().len(), Outputs::size);
        // Each cell is held both as a value and as it was spelt.
        OVERHEAD_BYTES + 2 * values + outputs
    }
}
