//! The results of one call.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::Serialize;
use stevo_plugin::value::{Map, Type, Value};

use crate::packed::Packed;
use crate::value::move_paths;

/// A call's results by name, in declared order. They serialize as `stevo run` prints them.
///
/// A result of a plugin's type becomes a [`Value`] only when it is asked for, so serializing a large
/// table takes a fraction of the memory that reading it does.
#[derive(Clone, Default, Serialize)]
pub struct Outputs(IndexMap<String, Held>);

#[derive(Clone, Serialize)]
#[serde(untagged)]
enum Held {
    Value(Value),
    Packed(Packed),
}

impl Held {
    fn value(&self) -> &Value {
        match self {
            Self::Value(value) => value,
            Self::Packed(packed) => packed.value(),
        }
    }
}

impl Outputs {
    /// One result, if the task has an output of that name.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.0.get(name).map(Held::value)
    }

    /// Each result with its name.
    pub fn iter(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.0.iter().map(|(name, held)| (name, held.value()))
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &String> {
        self.0.keys()
    }

    pub(crate) fn to_msgpack(&self, name: &str) -> Option<Cow<'_, [u8]>> {
        self.0.get(name).map(|held| match held {
            Held::Value(value) => value.to_msgpack().into(),
            Held::Packed(packed) => packed.bytes().into(),
        })
    }

    pub(crate) fn insert(&mut self, name: &str, value: Value) {
        self.0.insert(name.to_owned(), Held::Value(value));
    }

    pub(crate) fn insert_packed(&mut self, name: &str, value: Packed) {
        self.0.insert(name.to_owned(), Held::Packed(value));
    }

    /// Each result as it is stored, unless one nests too deep for that.
    pub(crate) fn packed(&self) -> Option<IndexMap<String, Packed>> {
        let pack = |held: &Held| match held {
            Held::Value(value) => Packed::new(value.to_msgpack(), usize::MAX).ok(),
            Held::Packed(packed) => Some(packed.clone()),
        };
        self.0.iter().map(|(name, held)| Some((name.clone(), pack(held)?))).collect()
    }

    /// Stored results with their types, unless one is missing.
    pub(crate) fn unpacked<'a>(
        types: impl Iterator<Item = (&'a String, &'a Type)>,
        mut stored: IndexMap<String, Packed>,
    ) -> Option<Self> {
        let held = types.map(|(name, ty)| {
            let (name, packed) = stored.swap_remove_entry(name)?;
            Some(match ty.innermost() {
                Type::Custom(_) | Type::Dict => (name, Held::Packed(packed)),
                _ => (name, Held::Value(packed.to_value().typed(ty))),
            })
        });
        held.collect::<Option<_>>().map(Self)
    }

    /// About how many bytes of memory they take.
    pub(crate) fn size(&self) -> usize {
        let size = |held: &Held| match held {
            Held::Value(value) => value_size(value),
            Held::Packed(packed) => packed.bytes().len(),
        };
        self.0.values().map(size).sum()
    }

    /// Gives each File and Dir that is on this machine a new path.
    pub(crate) fn move_paths(&mut self, moved: &dyn Fn(&Path) -> PathBuf) {
        for held in self.0.values_mut() {
            if let Held::Value(value) = held {
                move_paths(value, moved);
            }
        }
    }
}

/// About how many bytes of memory a value takes.
pub(crate) fn value_size(value: &Value) -> usize {
    size_of::<Value>()
        + match value {
            Value::Str(text) | Value::File(text) | Value::Dir(text) => text.len(),
            Value::List(items) => items.iter().map(value_size).sum(),
            Value::Map(map) => {
                map.iter().map(|(key, item)| size_of::<String>() + key.len() + value_size(item)).sum()
            }
            _ => 0,
        }
}

impl From<Map> for Outputs {
    fn from(values: Map) -> Self {
        Self(values.into_iter().map(|(name, value)| (name, Held::Value(value))).collect())
    }
}

/// Panics if the task has no output of that name.
impl std::ops::Index<&str> for Outputs {
    type Output = Value;

    fn index(&self, name: &str) -> &Value {
        self.0[name].value()
    }
}

impl std::fmt::Debug for Outputs {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}
