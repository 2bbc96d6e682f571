//! A call's result, as the journal holds it.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{Objects, Store};
use crate::error::{OnPath, Result};
use crate::event::Cancel;
use crate::files::{Content, Digests, Entries};
use crate::packed::{Packed, holds_non_finite_float};

/// A larger result is kept once, as an object, and not in each line that reuses it.
pub(super) const MAX_INLINE_BYTES: usize = 8 << 10;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct CallResult {
    /// Their paths are relative to `files`.
    pub outputs: IndexMap<String, Packed>,
    #[serde(default, skip_serializing_if = "Entries::is_empty")]
    pub files: Entries,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum StoredResult {
    Inline(CallResult),
    /// As MessagePack, which unlike JSON can hold NaN and the infinities.
    Object(Content),
}

impl Objects {
    pub fn add_result(&self, result: &CallResult, cancel: &Cancel) -> Result<StoredResult> {
        let bytes = rmp_serde::to_vec_named(result).on_path("store", "a result".as_ref())?;
        if bytes.len() <= MAX_INLINE_BYTES && !holds_non_finite_float(&bytes) {
            return Ok(StoredResult::Inline(result.clone()));
        }
        self.add_bytes(bytes, cancel).map(StoredResult::Object)
    }
}

impl Store {
    /// Gives nothing if its object is missing or damaged.
    pub(crate) fn load_result(&self, stored: &StoredResult) -> Option<CallResult> {
        match stored {
            StoredResult::Inline(result) => Some(result.clone()),
            StoredResult::Object(content) => {
                let bytes = std::fs::read(self.object_file(content)).ok()?;
                rmp_serde::from_slice(&bytes).ok().filter(|_| Digests::of_bytes(&bytes) == content.hash)
            }
        }
    }
}
