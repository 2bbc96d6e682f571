//! A task: an image, a command, a typed interface and settings.

mod cache;
mod engine;
mod flytekit;
mod image;
mod image_name;
mod interface;
mod overrides;
mod pod_spec;
mod reach;
mod read;
mod resources;
mod retries;
mod script;
mod secret;
mod shell_command;
mod side_file;
mod timing;
mod type_spelling;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use cache::{CacheBehavior, CachePolicy};
pub use engine::EngineKind;
pub(crate) use flytekit::type_hint;
pub use image::Image;
pub(crate) use image_name::ImageName;
use indexmap::IndexMap;
pub use interface::{Input, Output};
pub use overrides::Overrides;
pub(crate) use reach::HOST_NETWORK;
pub(crate) use read::flag;
pub use resources::{Allowance, Gpu, Quantity, Resources};
pub use retries::{Backoff, Retries};
pub use secret::Secret;
use serde::Serialize;
pub(crate) use shell_command::has_short_option;
pub use side_file::SideFile;
use stevo_plugin::value::Map;
pub use timing::Timeout;
pub(crate) use timing::{duration, positive_duration};

use crate::document::{Document, Syntax};
use crate::error::{Error, Location, OnPath, Result};
use crate::event::Stream;
use crate::files::Access;

/// A containerised tool as a typed function. The fields are the keys of `docs/task-file.md`, and a
/// task serializes to a task file that reads back the same.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Task {
    /// What records and registries call it.
    pub name: String,
    /// What it is for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// What it runs in.
    pub image: Image,
    /// Replaces the image's ENTRYPOINT.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub entrypoint: Option<Vec<String>>,
    /// Shell code that runs strictly, in place of `command` and `arguments`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub script: Option<String>,
    /// The first part of the argument list, before rendering.
    pub command: Vec<String>,
    /// The rest of it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub arguments: Vec<String>,
    /// Its parameters.
    pub inputs: IndexMap<String, Input>,
    /// Its results, in order.
    pub outputs: IndexMap<String, Output>,
    /// Where the task finds its inputs.
    pub input_data_dir: String,
    /// Where the task writes its outputs.
    pub output_data_dir: String,
    /// The format of `inputs.<ext>` and `outputs.<ext>`, in lower case.
    pub metadata_format: String,
    /// Whether File inputs keep their names.
    pub file_input_layout: Layout,
    /// Whether logs are shown as they are written.
    pub local_logs: bool,
    /// The renderer's name, in lower case.
    pub renderer: String,
    /// What it may use.
    pub resources: Resources,
    /// The exit codes that are no failure; only 0 if unset.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub success_codes: Option<Vec<i64>>,
    /// How often a failure is tried again.
    pub retries: Retries,
    /// How long it may take.
    pub timeout: Timeout,
    /// Its environment.
    pub env_vars: IndexMap<String, String>,
    /// The secrets that the caller must give.
    pub secrets: Vec<Secret>,
    /// When a result is reused.
    pub cache: CachePolicy,
    /// Whether the rows of a `map` share containers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reusable: Option<Reusable>,
    /// Replaces the image's USER.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    /// Replaces the image's WORKDIR.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workdir: Option<String>,
    /// Such as `linux/arm64`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub platform: Option<String>,
    /// `none` or a network's name; the engine's default if unset. The host's network, or another
    /// container's, is refused unless it comes from [`Overrides::network`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub network: Option<String>,
    /// Changes to the pod, on a cluster.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_template: Option<PodTemplate>,
    /// Whether a cluster may run it on machines that can be taken back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub interruptible: Option<bool>,
    /// The name to show in lists, which only an override sets.
    #[serde(skip)]
    pub short_name: Option<String>,
    /// What only the registry that it was fetched from can read.
    #[serde(skip)]
    pub(crate) registration: Option<Arc<dyn std::any::Any + Send + Sync>>,
    #[serde(skip)]
    grants: reach::Grants,
    /// Where its relative paths start.
    #[serde(skip)]
    folder: PathBuf,
    #[serde(skip)]
    file: Option<PathBuf>,
    #[serde(skip)]
    source: Arc<Document>,
}

/// Where a File input is put.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Layout {
    /// At `<in>/<name>`.
    #[default]
    Direct,
    /// At `<in>/<name>/<file name>`.
    NamedDir,
}

/// Warm containers for the rows of a `map`.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Reusable {
    /// How many, at most.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replicas: Option<u32>,
}

/// Flyte's pod template.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PodTemplate {
    /// A Kubernetes `PodSpec`.
    pub pod_spec: Map,
    /// Which of its containers is the task.
    pub primary_container_name: String,
    /// The pod's labels.
    pub labels: IndexMap<String, String>,
    /// The pod's annotations.
    pub annotations: IndexMap<String, String>,
}

impl Task {
    /// Reads a task file, in the syntax that its extension names.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let syntax = Syntax::of(path).ok_or_else(|| {
            Error::request(format!("`{}` is not a task file", path.display()))
                .hint("a task file's name ends in .toml, .yaml, .yml or .json")
        })?;
        let document = Document::load(path, syntax)?;
        let file = std::path::absolute(path).on_given_path("find", path)?;
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let task = read::task(document, &stem, file.parent().unwrap_or(&file))?;
        Ok(Self { file: Some(file), ..task })
    }

    /// Reads a task from text. Its relative paths, and its `plugins/`, start at `folder`.
    pub fn parse(text: &str, syntax: Syntax, folder: impl AsRef<Path>) -> Result<Self> {
        let folder = std::path::absolute(&folder).on_given_path("find", folder.as_ref())?;
        read::task(Document::parse(text.to_owned(), "<task>".to_owned(), syntax)?, "task", &folder)
    }

    /// The folder of the task file.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The task file, if it was read from one.
    pub fn file(&self) -> Option<&Path> {
        self.file.as_deref()
    }

    /// Whether it was fetched from a Flyte deployment.
    pub fn is_registered(&self) -> bool {
        self.registration.is_some()
    }

    /// Reads keys that no one wrote, so that errors point at no line.
    pub(crate) fn from_keys(keys: &serde_json::Value, folder: &Path) -> Result<Self> {
        let task = Self::parse(&keys.to_string(), Syntax::Json, folder);
        let task = task.map_err(|error| Error::request(error.message()))?;
        Ok(Self { source: Document::parse("{}".to_owned(), String::new(), Syntax::Json)?.into(), ..task })
    }

    /// `command` and `arguments`, joined.
    pub(crate) fn template(&self) -> impl Iterator<Item = &String> {
        self.command.iter().chain(&self.arguments)
    }

    /// The entrypoint that its author chose, or else the image's, which a script does without.
    pub(crate) fn entrypoint_over<'a>(&'a self, image_entrypoint: &'a [String]) -> &'a [String] {
        self.entrypoint.as_deref().unwrap_or(if self.script.is_some() { &[] } else { image_entrypoint })
    }

    /// The entry of the input folder in which an input's Files have their own names. No input can have that name.
    pub(crate) fn named_entry(input: &str) -> String {
        format!(".{input}")
    }

    /// Whether the task may change this entry of its input folder.
    pub(crate) fn is_writable(&self, entry: impl AsRef<OsStr>) -> bool {
        let name = entry.as_ref().to_str().map(|entry| entry.strip_prefix('.').unwrap_or(entry));
        name.and_then(|name| self.inputs.get(name)).is_some_and(|input| input.writable)
    }

    pub(crate) fn access_to(&self, entry: &OsStr) -> Access {
        if self.is_writable(entry) { Access::AnyWrites } else { Access::AnyReads }
    }

    /// The streams that outputs are read from.
    pub(crate) fn captured_streams(&self) -> impl Iterator<Item = Stream> {
        Stream::BOTH
            .into_iter()
            .filter(|stream| self.outputs.values().any(|output| output.from == Some(*stream)))
    }

    /// The streams that are File outputs.
    pub(crate) fn file_streams(&self) -> impl Iterator<Item = Stream> {
        self.outputs.values().filter(|output| output.ty.holds_paths()).filter_map(|output| output.from)
    }

    pub(crate) fn output_types(&self) -> impl Iterator<Item = (&String, &stevo_plugin::value::Type)> {
        self.outputs.iter().map(|(name, output)| (name, &output.ty))
    }

    /// The outputs whose results hold files.
    pub(crate) fn file_outputs(&self) -> impl Iterator<Item = &String> {
        self.output_types().filter(|(_, ty)| ty.holds_paths()).map(|(name, _)| name)
    }

    pub(crate) fn takes_files(&self) -> bool {
        self.inputs.values().any(|input| interface::is_file_like(input.ty.innermost()))
    }

    pub(crate) fn has_writable_input(&self) -> bool {
        self.inputs.values().any(|input| input.writable)
    }

    /// The place in the task file of the value under these keys.
    pub(crate) fn locate(&self, path: &[&str]) -> Option<Location> {
        self.source.find(path)
    }

    /// The place of `script` or `command`.
    pub(crate) fn locate_command(&self) -> Option<Location> {
        self.locate(&["script"]).or_else(|| self.locate(&["command"]))
    }

    /// The place of an item of [`template`](Self::template).
    pub(crate) fn locate_argument(&self, index: usize) -> Option<Location> {
        self.locate(&["script"]).or_else(|| match index.checked_sub(self.command.len()) {
            None => self.locate(&["command", &index.to_string()]),
            Some(index) => self.locate(&["arguments", &index.to_string()]),
        })
    }
}
