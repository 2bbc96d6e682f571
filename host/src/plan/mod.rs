//! What one call will run and stage, worked out with no engine.

mod bare_paths;
mod inputs;
mod layout;
mod remote;
mod runner;

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::OnceLock;

pub(crate) use remote::RemoteInput;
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
    /// Each input as it is staged.
    pub(crate) staged: HashMap<String, Tree>,
    /// Each input as the task sees it, in declared order.
    pub(crate) seen: Vec<(Type, Value)>,
    pub(crate) remote: Vec<RemoteInput>,
    listings: OnceLock<Vec<Listing>>,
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
        let Self { runner, values, staged, seen, remote, listings, arguments, argv } = self;
        Plan {
            runner: Cow::Owned(runner.into_owned()),
            values,
            staged,
            seen,
            remote,
            listings,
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
        let mut staged = HashMap::new();
        let (mut seen, mut remote) = (Vec::new(), Vec::new());
        for ((name, input), value) in task.inputs.iter().zip(values.values()) {
            let (tree, ty, value) = layout::lay_out(&runner, name, input, value, &mut remote, cancel)
                .map_err(|error| error.about(format_args!("input `{name}`")))?;
            staged.insert(name.clone(), tree);
            seen.push((ty, value));
        }
        for input in &mut remote {
            input.is_default = defaults.contains(&input.name);
        }
        let mut arguments = runner.render(&values, &seen, cancel)?;
        arguments.iter_mut().flatten().for_each(|piece| trust_own_path(task, piece));
        let entrypoint = runner.container_task().entrypoint.as_deref().unwrap_or_default();
        let argv = quote::join(entrypoint, &arguments).map_err(|error| error.at(task.locate_command()))?;
        Ok(Self { runner, values, staged, seen, remote, listings: OnceLock::new(), arguments, argv })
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
