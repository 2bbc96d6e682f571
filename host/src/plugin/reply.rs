//! Checks on what a plugin sends back.

use stevo_plugin::value::Value;

use crate::limits::REPLY_VALUES;
use crate::packed::Packed;
use crate::wording;

pub(super) const MAX_BYTES: usize = 512 << 20;
const MAX_MESSAGE_BYTES: usize = 4096;

pub(super) fn packed(bytes: Vec<u8>) -> wasmtime::Result<Packed> {
    Packed::new(bytes, REPLY_VALUES).map_err(|what| wasmtime::format_err!("it returned {what}"))
}

pub(super) fn value(bytes: Vec<u8>) -> wasmtime::Result<Value> {
    Ok(packed(bytes)?.to_value())
}

/// A plugin's own words, cut short.
pub(super) fn message(text: &str) -> String {
    let kept = &text[..text.floor_char_boundary(MAX_MESSAGE_BYTES)];
    kept.to_owned() + if kept.len() < text.len() { "…" } else { "" }
}

pub(super) fn explain(trap: &wasmtime::Error) -> String {
    match trap.root_cause().to_string() {
        // wasmtime has no public type for this error.
        cause if cause.contains("fuel allocated for hostcalls") => {
            format!("it returned more than the limit of {}", wording::size(MAX_BYTES as u64))
        }
        cause => cause,
    }
}
