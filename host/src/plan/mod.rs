//! What one call will run and stage, worked out with no engine.

mod bare_paths;
mod inputs;
mod layout;
mod remote;
mod result_names;
mod runner;

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::OnceLock;

pub(crate) use remote::RemoteInput;
pub(crate) use result_names::{OutputPaths, check_distinct};
use stevo_plugin::value::{Map, Type, Value};

use crate::Task;
use crate::error::{Error, Result};
use crate::event::Cancel;
use crate::files::{Folder, Tree};
use crate::plugin::{Piece, Purpose};
use crate::quote;
use crate::remote::Listing;
pub(crate) use bare_paths::replace_placeholders;
pub use inputs::Inputs;
pub(crate) use runner::Backend;
pub use runner::Runner;

/// One call of a task, ready for any engine.
#[derive(Clone)]
pub struct Plan<'a> {
    pub(crate) runner: Cow<'a, Runner>,
    values: Map,
    /// The inputs' entries in the input folder.
    pub(crate) staged: HashMap<String, Tree>,
    /// Each input as the task sees it, in declared order.
    pub(crate) seen: Vec<(Type, Value)>,
    pub(crate) remote: Vec<RemoteInput>,
    listings: OnceLock<Vec<Listing>>,
    pub(crate) output_paths: OutputPaths,
    pub(crate) arguments: Vec<Vec<Piece>>,
    argv: Vec<String>,
}

impl<'a> Plan<'a> {
    pub(crate) fn new(runner: &'a Runner, inputs: &Inputs, cancel: &Cancel) -> Result<Self> {
        let inputs = inputs.for_runner(runner)?;
        let defaults = Vec::from_iter(runner.task().inputs.keys().filter(|name| !inputs.has(name)).cloned());
        Self::of_values(Cow::Borrowed(runner), inputs.complete()?, &defaults, cancel)
    }

    /// The same call, with its files listed again.
    pub(crate) fn refreshed(&self, cancel: &Cancel) -> Result<Self> {
        let defaults =
            self.remote.iter().filter(|remote| remote.is_default).map(|remote| remote.name.clone());
        Self::of_values(self.runner.clone(), self.values.clone(), &Vec::from_iter(defaults), cancel)
    }

    /// The same plan, which can outlive the borrow of its runner and move to another thread.
    pub fn into_owned(self) -> Plan<'static> {
        let Self { runner, values, staged, seen, remote, listings, output_paths, arguments, argv } = self;
        Plan {
            runner: Cow::Owned(runner.into_owned()),
            values,
            staged,
            seen,
            remote,
            listings,
            output_paths,
            arguments,
            argv,
        }
    }

    /// `values` are complete and checked. `defaults` names those that the task file gave.
    pub(crate) fn of_values(
        runner: Cow<'a, Runner>,
        values: Map,
        defaults: &[String],
        cancel: &Cancel,
    ) -> Result<Self> {
        let task = runner.task();
        let (mut staged, mut seen, mut remote) = (Folder::default(), Vec::new(), Vec::new());
        for (name, value) in &values {
            let laid_out = layout::lay_out(&runner, name, value, &mut staged, &mut remote, cancel);
            seen.push(laid_out.map_err(|error| error.about(format_args!("input `{name}`")))?);
        }
        for input in &mut remote {
            input.is_default = defaults.contains(&input.name);
        }
        let output_paths = OutputPaths::render(&runner, &values, cancel)?;
        let mut arguments =
            runner.render(&values, &layout::for_renderer(task, &seen), &output_paths, cancel)?;
        arguments.iter_mut().flatten().for_each(|piece| trust_own_path(task, piece));
        let entrypoint = runner.container_task().entrypoint.as_deref().unwrap_or_default();
        let argv = quote::join(entrypoint, &arguments).map_err(|error| error.at(task.locate_command()))?;
        let (staged, listings) = (by_name(staged), OnceLock::new());
        Ok(Self { runner, values, staged, seen, remote, listings, output_paths, arguments, argv })
    }

    /// The rendered `command` and `arguments`. If the image's own ENTRYPOINT turns out to make one
    /// of them a script, the values in it are quoted again when it runs. For a `script`, it is
    /// `bash -euo pipefail -c` and the rendered script.
    pub fn argv(&self) -> &[String] {
        &self.argv
    }

    /// Every input's value, defaults included.
    pub fn inputs(&self) -> &Map {
        &self.values
    }

    /// The arguments, for an image with this ENTRYPOINT.
    pub(crate) fn argv_after(&self, image_entrypoint: &[String]) -> Result<Vec<String>> {
        if image_entrypoint.is_empty() || self.runner.container_task().entrypoint.is_some() {
            return Ok(self.argv.clone());
        }
        quote::join(image_entrypoint, &self.arguments)
            .map_err(|error| error.note(format!("the image's ENTRYPOINT is {image_entrypoint:?}")))
    }

    /// The first input whose value some ENTRYPOINT could read as code.
    pub(crate) fn first_unplain_value(&self) -> Option<&str> {
        let is_plain = |text: &String| text.is_empty() || quote::shell_quote(text) == **text;
        self.arguments.iter().flatten().find_map(|piece| match piece {
            Piece::Value { name, text } if !is_plain(text) => Some(name.as_str()),
            Piece::Words { name, items } if !items.iter().all(is_plain) => Some(name),
            _ => None,
        })
    }

    /// All that is staged for one input.
    pub(crate) fn staged_input(&self, name: &str) -> Tree {
        match (self.staged.get(name), self.staged.get(&Task::named_entry(name))) {
            (Some(tree), None) => tree.clone(),
            (plain, named) => {
                let entries = [("plain", plain), ("named", named)].into_iter();
                let entries = entries.filter_map(|(key, tree)| Some((key.into(), tree?.clone())));
                Folder { entries: entries.collect(), ..Folder::default() }.into()
            }
        }
    }

    /// All that the input folder holds: the inputs, `inputs.pb` and the metadata document.
    pub(crate) fn input_folder(&self) -> Result<Folder> {
        let mut folder = Folder::default();
        for (name, tree) in &self.staged {
            folder.insert(name, tree.clone());
        }
        for format in self.runner.metadata_formats() {
            let names = self.runner.task().inputs.keys();
            let entries = names.zip(&self.seen).map(|(name, (ty, value))| (name, ty, value));
            let document =
                format.encode(entries, Purpose::Metadata).map_err(|error| error.about("the inputs"))?;
            let name = format!("inputs.{}", format.extensions()[0]);
            if self.staged.contains_key(&name) {
                return Err(Error::request(format!("the input `{name}` has the metadata document's name")));
            }
            folder.insert(name, document);
        }
        Ok(folder)
    }
}

fn by_name(folder: Folder) -> HashMap<String, Tree> {
    folder.entries.into_iter().map(|(name, tree)| (name.to_string_lossy().into_owned(), tree)).collect()
}

/// The path of an input or output is the author's own text, so it may stand wherever theirs may.
fn trust_own_path(task: &Task, piece: &mut Piece) {
    let Piece::Value { name, text } = piece else { return };
    let is_at = |folder: &str, path: &str| {
        text.strip_prefix(folder).and_then(|rest| rest.strip_prefix('/')) == Some(path)
    };
    let is_own = is_at(&task.input_data_dir, name)
        || task.outputs.get(name).is_some_and(|output| is_at(&task.output_data_dir, output.path(name)));
    if is_own && quote::shell_quote(text) == **text {
        *piece = Piece::Text(std::mem::take(text));
    }
}
