//! The messages of `protocol.proto`, written and read as protobuf JSON.
//!
//! They are dynamic because generated structs drop the fields that they do not know, and a fetched
//! spec must go back whole. A path is field names joined by dots, and a wrong one is a bug.

use std::sync::LazyLock;

use prost::Message as _;
use prost_reflect::{
    DescriptorPool, DynamicMessage, FieldDescriptor, MessageDescriptor, ReflectMessage, Value,
};
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use crate::error::{Error, Result};

static PROTOCOL: LazyLock<DescriptorPool> = LazyLock::new(|| {
    DescriptorPool::decode(&include_bytes!(concat!(env!("OUT_DIR"), "/flyte.descriptors"))[..])
        .expect("the build script checked the descriptors")
});

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Message(pub DynamicMessage);

impl Message {
    /// A null leaves its field unset.
    pub fn new(name: &str, json: Json) -> Result<Self> {
        DynamicMessage::deserialize(descriptor(name), without_nulls(json)).map(Self).map_err(inexpressible)
    }

    /// From a struct that has the same fields.
    pub fn from_struct(name: &str, value: &impl prost::Message) -> Result<Self> {
        DynamicMessage::decode(descriptor(name), &*value.encode_to_vec()).map(Self).map_err(inexpressible)
    }

    pub fn decode(name: &str, bytes: &[u8]) -> Result<Self> {
        DynamicMessage::decode(descriptor(name), bytes).map(Self).map_err(malformed)
    }

    pub fn encode(&self) -> Vec<u8> {
        self.0.encode_to_vec()
    }

    pub fn to_struct<T: prost::Message + Default>(&self) -> Result<T> {
        self.0.transcode_to().map_err(malformed)
    }

    /// The fields that are known and set, in a fixed order.
    pub fn json(&self) -> Result<Json> {
        let mut json = serde_json::to_value(&self.0).map_err(malformed)?;
        json.sort_all_objects();
        restore_integers(&mut json);
        Ok(json)
    }

    pub fn read<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_value(self.json()?).map_err(malformed)
    }

    pub fn has(&self, path: &str) -> bool {
        match path.split_once('.') {
            Some((first, rest)) => self.get(first).has(rest),
            None => self.0.has_field(&self.field(path)),
        }
    }

    /// An empty message if it is unset.
    pub fn get(&self, path: &str) -> Self {
        Self(self.value(path).as_message().expect("the path leads to a message").clone())
    }

    pub fn list(&self, path: &str) -> Vec<Self> {
        let value = self.value(path);
        let items = value.as_list().expect("the path leads to a list");
        items.iter().filter_map(Value::as_message).cloned().map(Self).collect()
    }

    pub fn text(&self, path: &str) -> String {
        self.value(path).as_str().expect("the path leads to text").to_owned()
    }

    pub fn set(&mut self, path: &str, value: impl Into<Value>) {
        let (parent, name) = self.parent_of(path);
        parent.set_field_by_name(name, value.into());
    }

    pub fn clear(&mut self, path: &str) {
        if self.has(path) {
            let (parent, name) = self.parent_of(path);
            parent.clear_field_by_name(name);
        }
    }

    /// Equal for equal messages, which their bytes are not: maps come in any order.
    pub fn digest(&self) -> String {
        digest(&self.0).to_string()
    }

    fn value(&self, path: &str) -> Value {
        match path.split_once('.') {
            Some((first, rest)) => self.get(first).value(rest),
            None => self.0.get_field(&self.field(path)).into_owned(),
        }
    }

    fn field(&self, name: &str) -> FieldDescriptor {
        self.0.descriptor().get_field_by_name(name).unwrap_or_else(|| panic!("there is no field `{name}`"))
    }

    fn parent_of<'a>(&mut self, path: &'a str) -> (&mut DynamicMessage, &'a str) {
        let mut steps = path.split('.');
        let name = steps.next_back().unwrap_or(path);
        let parent = steps.fold(&mut self.0, |message, step| {
            let child = message.get_field_by_name_mut(step).and_then(Value::as_message_mut);
            child.expect("the path leads through messages")
        });
        (parent, name)
    }
}

impl From<Message> for Value {
    fn from(message: Message) -> Self {
        Self::Message(message.0)
    }
}

pub(super) fn list_of(messages: impl IntoIterator<Item = Message>) -> Value {
    Value::List(messages.into_iter().map(Value::from).collect())
}

/// The items of a JSON array; none if it is unset.
pub(super) fn items(json: &Json) -> &[Json] {
    json.as_array().map_or(&[], Vec::as_slice)
}

/// JSON text; empty if it is unset.
pub(super) fn text(json: &Json) -> &str {
    json.as_str().unwrap_or_default()
}

pub(super) fn malformed(cause: impl std::fmt::Display) -> Error {
    Error::engine(format!("Flyte's reply is malformed: {cause}"))
}

fn inexpressible(cause: impl std::fmt::Display) -> Error {
    Error::request(format!("Flyte's protocol cannot carry this: {cause}"))
}

fn descriptor(name: &str) -> MessageDescriptor {
    let found = PROTOCOL.get_message_by_name(&format!("flyte.{name}"));
    found.unwrap_or_else(|| panic!("there is no message `{name}`"))
}

pub(super) fn without_nulls(json: Json) -> Json {
    match json {
        Json::Object(map) => {
            let set = map.into_iter().filter(|(_, value)| !value.is_null());
            set.map(|(key, value)| (key, without_nulls(value))).collect()
        }
        Json::Array(items) => items.into_iter().map(without_nulls).collect(),
        scalar => scalar,
    }
}

/// A `Struct` has only doubles, and Kubernetes takes `1000` but not `1000.0`.
fn restore_integers(json: &mut Json) {
    match json {
        Json::Object(map) => map.values_mut().for_each(restore_integers),
        Json::Array(items) => items.iter_mut().for_each(restore_integers),
        Json::Number(number) => {
            let is_whole = |float: &f64| (*float as i64 as f64).to_bits() == float.to_bits();
            if let Some(whole) = number.as_f64().filter(|float| is_whole(float) && float.abs() < 1e15) {
                *number = (whole as i64).into();
            }
        }
        _ => {}
    }
}

fn digest(message: &DynamicMessage) -> blake3::Hash {
    fn of_value(value: &Value) -> String {
        match value {
            Value::Message(message) => digest(message).to_string(),
            Value::List(items) => Json::from_iter(items.iter().map(of_value)).to_string(),
            Value::Map(map) => {
                let mut pairs: Vec<_> =
                    map.iter().map(|(key, item)| (key.as_str(), of_value(item))).collect();
                pairs.sort();
                serde_json::json!(pairs).to_string()
            }
            scalar => scalar.to_string(),
        }
    }
    let known = message.fields().map(|(field, value)| (field.number(), of_value(value)));
    let mut bytes = serde_json::json!(Vec::from_iter(known)).to_string().into_bytes();
    message.unknown_fields().for_each(|field| field.encode(&mut bytes));
    blake3::hash(&bytes)
}
