//! Calls to a format.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use stevo_plugin::Purpose;
use stevo_plugin::value::{Map, Type, Value};

use super::bindings::{field, format, types};
use super::call::{Call, exported};
use super::{FormatOffer, Plugin, reply};
use crate::document::read_limited;
use crate::error::{Error, OnPath, Result};
use crate::event::Cancel;
use crate::limits::VALUE_BYTES;

/// One format that a plugin offers.
#[derive(Clone)]
pub struct Format {
    pub(crate) plugin: Arc<Plugin>,
    offer: FormatOffer,
}

impl Format {
    pub(super) fn new(plugin: Arc<Plugin>, is_wanted: impl Fn(&FormatOffer) -> bool) -> Self {
        let offer = plugin.manifest.formats.iter().find(|offer| is_wanted(offer));
        Self { offer: offer.expect("the plugin was chosen for this offer").clone(), plugin }
    }

    /// The extensions of its files, without their dots. Its documents are written with the first.
    pub fn extensions(&self) -> &[String] {
        &self.offer.extensions
    }

    /// Writes named, typed values as one document.
    pub fn encode<'a>(
        &self,
        entries: impl IntoIterator<Item = (&'a String, &'a Type, &'a Value)>,
        purpose: Purpose,
    ) -> Result<Vec<u8>> {
        let entry = |(name, ty, value): (&String, &Type, &Value)| types::Entry {
            name: name.clone(),
            type_: ty.to_string(),
            value: value.to_msgpack(),
        };
        let entries: Vec<_> = entries.into_iter().map(entry).collect();
        let purpose = match purpose {
            Purpose::Metadata => format::Purpose::Metadata,
            Purpose::Results => format::Purpose::Results,
        };
        let size = entries.iter().map(|entry| entry.value.len()).sum();
        let outcome = self.plugin.call("encode", size, &Cancel::default(), |call| {
            load(call)?.call_encode(&mut call.store, &self.offer.name, &entries, purpose)
        })?;
        outcome.map_err(|why| {
            Error::request(format!("cannot write {}: {}", self.offer.name, reply::message(&why)))
        })
    }

    /// Reads a file as plain data, with no names expected in it.
    pub fn read_path(&self, path: &Path) -> Result<Map> {
        let document = read_limited(File::open(path).on_given_path("read", path)?, VALUE_BYTES, path)?;
        self.decode(&document, []).map_err(|error| error.about(format_args!("`{}`", path.display())))
    }

    /// Reads a document as plain data. `fields` are the names and types that are expected in it.
    pub fn decode<'a>(
        &self,
        document: &[u8],
        fields: impl IntoIterator<Item = (&'a String, &'a Type)>,
    ) -> Result<Map> {
        let fields: Vec<_> = fields.into_iter().map(field).collect();
        let outcome = self.plugin.call("decode", document.len(), &Cancel::default(), |call| {
            match load(call)?.call_decode(&mut call.store, &self.offer.name, document, &fields)? {
                Ok(bytes) => match reply::value(bytes)? {
                    Value::Map(values) => Ok(Ok(values)),
                    _ => wasmtime::bail!("it returned malformed data: a map of names to values is expected"),
                },
                Err(why) => Ok(Err(why)),
            }
        })?;
        outcome
            .map_err(|why| Error::request(format!("not valid {}: {}", self.offer.name, reply::message(&why))))
    }
}

fn load(call: &mut Call) -> wasmtime::Result<format::Guest> {
    exported(&call.exports.format)?.load(&mut call.store, &call.instance)
}
