//! Calls to a converter.

use std::path::Path;
use std::sync::Arc;

use stevo_plugin::value::{Map, Value};

use super::bindings::converter;
use super::call::{Call, exported};
use super::{Plugin, reply};
use crate::error::{Error, ErrorKind, Result};
use crate::event::Cancel;
use crate::files::Tree;
use crate::packed::Packed;

/// One type that a plugin offers.
#[derive(Clone)]
pub struct Converter {
    pub(crate) plugin: Arc<Plugin>,
    name: String,
}

/// What the caller gave for an input.
pub(crate) enum Given<'a> {
    Path(&'a Tree),
    Value(&'a Value),
}

impl Converter {
    pub(super) fn new(plugin: Arc<Plugin>, name: String) -> Self {
        Self { plugin, name }
    }

    /// Reads a file or folder as a task's output of this type would be read.
    pub fn read_path(&self, path: &Path, options: &Map) -> Result<Value> {
        self.check(options)?;
        let value = self.read(&Tree::scan(path)?, options, &Cancel::default());
        value
            .map(|packed| packed.to_value())
            .map_err(|error| error.about(format_args!("`{}`", path.display())))
    }

    pub(crate) fn takes_path(&self) -> bool {
        self.plugin.manifest.types.iter().any(|offer| offer.name == self.name && offer.takes_path)
    }

    pub(crate) fn check(&self, options: &Map) -> Result<()> {
        let outcome = self.plugin.call("check", 0, &Cancel::default(), |call| {
            load(call)?.call_check(&mut call.store, &self.name, &as_bytes(options))
        })?;
        outcome.map_err(|why| {
            Error::request(format!("wrong options for `{}`: {}", self.name, reply::message(&why)))
        })
    }

    /// What the task gets, and what renderers and formats see in place of its path.
    pub(crate) fn stage(
        &self,
        given: Given,
        options: &Map,
        cancel: &Cancel,
    ) -> Result<(Tree, Option<Value>)> {
        let (tree, bytes) = match given {
            Given::Path(tree) => (Some(tree), Vec::new()),
            Given::Value(value) => (None, value.to_msgpack()),
        };
        let outcome = self.plugin.call("stage", bytes.len(), cancel, |call| {
            let input = match tree {
                Some(tree) => converter::Given::Path(call.store.data_mut().lend(tree)?),
                None => converter::Given::Value(bytes),
            };
            let staged =
                match load(call)?.call_stage(&mut call.store, &self.name, &input, &as_bytes(options))? {
                    Ok(staged) => staged,
                    Err(why) => return Ok(Err(why)),
                };
            let content = staged.content.map(Tree::from).or_else(|| tree.cloned());
            let content = content.ok_or_else(|| wasmtime::format_err!("it staged no content for a value"))?;
            Ok(Ok((content, staged.value.map(reply::value).transpose()?)))
        })?;
        outcome.map_err(|why| self.refusal(ErrorKind::Request, &why))
    }

    pub(crate) fn read(&self, output: &Tree, options: &Map, cancel: &Cancel) -> Result<Packed> {
        let outcome = self.plugin.call("read", 0, cancel, |call| {
            let source = call.store.data_mut().lend(output)?;
            match load(call)?.call_read(&mut call.store, &self.name, source, &as_bytes(options))? {
                Ok(bytes) => reply::packed(bytes).map(Ok),
                Err(why) => Ok(Err(why)),
            }
        })?;
        outcome.map_err(|why| self.refusal(ErrorKind::Task, &why))
    }

    fn refusal(&self, kind: ErrorKind, why: &str) -> Error {
        Error::new(kind, format!("not a valid `{}`: {}", self.name, reply::message(why)))
            .note(format!("said by {}", self.plugin))
    }
}

fn load(call: &mut Call) -> wasmtime::Result<converter::Guest> {
    exported(&call.exports.converter)?.load(&mut call.store, &call.instance)
}

fn as_bytes(options: &Map) -> Vec<u8> {
    Value::Map(options.clone()).to_msgpack()
}
