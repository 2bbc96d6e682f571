//! Checks on what a plugin sends back.

use std::cell::Cell;

use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use stevo_plugin::value::{MAX_DEPTH, Value};

use crate::wording;

pub(super) const MOST_BYTES: usize = 512 << 20;
/// One byte can stand for a value that takes seventy here, so values are counted too.
const MOST_VALUES: usize = 30_000_000;
const MOST_MESSAGE_BYTES: usize = 4096;

pub(super) fn value(bytes: &[u8]) -> wasmtime::Result<Value> {
    let malformed = |error| wasmtime::format_err!("it returned malformed data: {error}");
    if bytes.len() > MOST_VALUES {
        let mut deserializer = rmp_serde::Deserializer::from_read_ref(bytes);
        deserializer.set_max_depth(MAX_DEPTH + 1);
        let count = Cell::new(0);
        if Counter(&count).deserialize(&mut deserializer).is_err() && count.get() > MOST_VALUES {
            wasmtime::bail!("it returned more than the limit of {MOST_VALUES} values");
        }
    }
    Value::from_msgpack(bytes).map_err(|error| match error {
        rmp_serde::decode::Error::DepthLimitExceeded => {
            wasmtime::format_err!("it returned data nested deeper than the limit of {MAX_DEPTH}")
        }
        error => malformed(error),
    })
}

/// A plugin's own words, cut short and with nothing in them that a terminal would obey.
pub(super) fn message(text: &str) -> String {
    let kept = &text[..text.floor_char_boundary(MOST_MESSAGE_BYTES)];
    wording::printable(kept) + if kept.len() < text.len() { "…" } else { "" }
}

pub(super) fn explain(trap: &wasmtime::Error) -> String {
    match trap.root_cause().to_string() {
        // wasmtime has no public type for this error.
        cause if cause.contains("fuel allocated for hostcalls") => {
            format!("it returned more than the limit of {}", wording::size(MOST_BYTES as u64))
        }
        cause => cause,
    }
}

/// Walks data without keeping it, and fails once it has seen too many values.
#[derive(Clone, Copy)]
struct Counter<'a>(&'a Cell<usize>);

impl<'de> DeserializeSeed<'de> for Counter<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        self.0.set(self.0.get() + 1);
        if self.0.get() > MOST_VALUES {
            return Err(de::Error::custom("too many values"));
        }
        deserializer.deserialize_any(self)
    }
}

macro_rules! pass_over {
    ($($visit:ident($($scalar:ty)?)),*) => {
        $(fn $visit<E>(self $(, _: $scalar)?) -> Result<(), E> {
            Ok(())
        })*
    };
}

impl<'de> Visitor<'de> for Counter<'_> {
    type Value = ();

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("plain data")
    }

    pass_over!(
        visit_unit(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<(), A::Error> {
        while access.next_element_seed(self)?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<(), A::Error> {
        while access.next_key::<IgnoredAny>()?.is_some() {
            access.next_value_seed(self)?;
        }
        Ok(())
    }
}
