//! Calls to a renderer.

use std::sync::Arc;

use stevo_plugin::value::{Type, Value};
use stevo_plugin::{Piece, Problem};

use super::bindings::{field, renderer};
use super::call::{Call, exported};
use super::{Plugin, reply};
use crate::error::Result;
use crate::event::Cancel;

pub(crate) struct Renderer {
    pub plugin: Arc<Plugin>,
    name: String,
}

/// The part of a task that a renderer sees.
pub(crate) struct Template(renderer::Template);

impl Template {
    /// `outputs` are names with their paths in the container.
    pub fn new<'a>(
        arguments: Vec<String>,
        inputs: impl Iterator<Item = (&'a String, &'a Type)>,
        outputs: impl Iterator<Item = (String, String)>,
        input_dir: String,
    ) -> Self {
        let outputs = outputs.map(|(name, path)| renderer::Output { name, path }).collect();
        Self(renderer::Template { arguments, inputs: inputs.map(field).collect(), outputs, input_dir })
    }
}

impl Renderer {
    pub(super) fn new(plugin: Arc<Plugin>, name: String) -> Self {
        Self { plugin, name }
    }

    pub fn check(&self, template: &Template) -> Result<Result<(), Problem>> {
        self.plugin.call("check", 0, &Cancel::default(), |call| {
            Ok(load(call)?.call_check(&mut call.store, &self.name, &template.0)?.map_err(problem))
        })
    }

    pub fn render<'a>(
        &self,
        template: &Template,
        values: impl Iterator<Item = &'a Value>,
        cancel: &Cancel,
    ) -> Result<Result<Vec<Vec<Piece>>, Problem>> {
        let values: Vec<_> = values.map(Value::to_msgpack).collect();
        let rendered = self.plugin.call("render", values.iter().map(Vec::len).sum(), cancel, |call| {
            load(call)?.call_render(&mut call.store, &self.name, &template.0, &values)
        })?;
        let argument = |pieces: Vec<renderer::Piece>| pieces.into_iter().map(piece).collect();
        Ok(rendered.map(|arguments| arguments.into_iter().map(argument).collect()).map_err(problem))
    }
}

fn piece(piece: renderer::Piece) -> Piece {
    use renderer::{Piece as Raw, Substitution, WordList};
    match piece {
        Raw::Text(text) => Piece::Text(text),
        Raw::Value(Substitution { name, text }) => Piece::Value { name, text },
        Raw::Quoted(Substitution { name, text }) => Piece::Quoted { name, text },
        Raw::Words(WordList { name, items }) => Piece::Words { name, items },
    }
}

fn problem(renderer::Problem { message, argument }: renderer::Problem) -> Problem {
    Problem { message: reply::message(&message), argument: argument.map(|index| index as usize) }
}

fn load(call: &mut Call) -> wasmtime::Result<renderer::Guest> {
    exported(&call.exports.renderer)?.load(&mut call.store, &call.instance)
}
