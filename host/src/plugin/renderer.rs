//! Calls to a renderer.

use std::sync::Arc;

use stevo_plugin::value::{Type, Value};

use super::bindings::renderer;
use super::call::{Call, exported};
use super::{Plugin, field, reply};
use crate::error::Result;
use crate::event::Cancel;

pub(crate) struct Renderer {
    pub plugin: Arc<Plugin>,
    name: String,
}

/// The part of a task that a renderer sees.
pub(crate) struct Template(renderer::Template);

/// Part of a rendered argument.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Piece {
    /// The author's own.
    Text(String),
    /// Must reach the tool as text.
    Value { name: String, text: String },
    /// Must be shell-quoted.
    Quoted { name: String, text: String },
    /// Must reach the tool one by one.
    Words { name: String, items: Vec<String> },
}

/// Why a renderer refuses a template.
pub(crate) struct Problem {
    pub message: String,
    pub argument: Option<usize>,
}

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
            Ok(load(call)?.call_check(&mut call.store, &self.name, &template.0)?.map_err(Problem::from))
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
        let argument = |pieces: Vec<renderer::Piece>| pieces.into_iter().map(Piece::from).collect();
        Ok(rendered.map(|arguments| arguments.into_iter().map(argument).collect()).map_err(Problem::from))
    }
}

impl From<renderer::Piece> for Piece {
    fn from(piece: renderer::Piece) -> Self {
        use renderer::{Piece as Raw, Substitution, WordList};
        match piece {
            Raw::Text(text) => Self::Text(text),
            Raw::Value(Substitution { name, text }) => Self::Value { name, text },
            Raw::Quoted(Substitution { name, text }) => Self::Quoted { name, text },
            Raw::Words(WordList { name, items }) => Self::Words { name, items },
        }
    }
}

impl From<renderer::Problem> for Problem {
    fn from(problem: renderer::Problem) -> Self {
        Self {
            message: reply::message(&problem.message),
            argument: problem.argument.map(|index| index as usize),
        }
    }
}

fn load(call: &mut Call) -> wasmtime::Result<renderer::Guest> {
    exported(&call.exports.renderer)?.load(&mut call.store, &call.instance)
}
