//! The top level of a task file.

use std::path::{Component, Path};
use std::sync::Arc;

use indexmap::IndexMap;
use stevo_plugin::value::{Origin, Type, Value};

use super::{CachePolicy, Image, Input, Layout, Output, PodTemplate, Resources, Retries, Reusable, Secret};
use super::{Task, Timeout, flytekit, retries, script};
use crate::document::{Document, Fields, Kind, Mismatch, Node};
use crate::error::Result;
use crate::value::{coerce, plain};
use crate::wording::suggest;

pub(super) const KEYS: [&str; 30] = [
    "$schema",
    "name",
    "description",
    "image",
    "entrypoint",
    "script",
    "command",
    "arguments",
    "inputs",
    "outputs",
    "input_data_dir",
    "output_data_dir",
    "metadata_format",
    "file_input_layout",
    "local_logs",
    "renderer",
    "resources",
    "success_codes",
    "retries",
    "timeout",
    "env_vars",
    "secrets",
    "cache",
    "reusable",
    "user",
    "workdir",
    "platform",
    "network",
    "pod_template",
    "interruptible",
];

pub(super) fn task(document: Document, default_name: &str, folder: &Path) -> Result<Task> {
    let source = Arc::new(document);
    let read = || {
        let fields = flytekit::fields(&source.root, &KEYS)?;
        let text_or = |key, read: fn(&Node) -> Result<String, Mismatch>, default: &str| {
            Ok::<_, Mismatch>(fields.optional(key, read)?.unwrap_or_else(|| default.to_owned()))
        };
        let layouts = [("DIRECT", Layout::Direct), ("NAMED_DIR", Layout::NamedDir)];
        let task = Task {
            name: text_or("name", word, default_name)?,
            description: fields.optional("description", Node::text)?,
            image: fields.required("image", |node| Image::read(node, folder))?,
            entrypoint: fields.optional("entrypoint", argument_list)?,
            script: fields.optional("script", script::read)?,
            command: fields.or_default("command", argument_list)?,
            arguments: fields.or_default("arguments", argument_list)?,
            inputs: fields.or_default("inputs", |node| node.entries(Input::read))?,
            outputs: fields.or_default("outputs", |node| node.entries(Output::read))?,
            input_data_dir: text_or("input_data_dir", mount_point, "/var/inputs")?,
            output_data_dir: text_or("output_data_dir", mount_point, "/var/outputs")?,
            metadata_format: text_or("metadata_format", word, "json")?.to_lowercase(),
            file_input_layout: fields.or_default("file_input_layout", |node| node.choice(&layouts))?,
            local_logs: fields.optional("local_logs", flag)?.unwrap_or(true),
            renderer: text_or("renderer", word, "flyte")?.to_lowercase(),
            resources: fields.or_default("resources", Resources::read)?,
            success_codes: fields.optional("success_codes", retries::success_codes)?,
            retries: fields.or_default("retries", Retries::read)?,
            timeout: fields.or_default("timeout", Timeout::read)?,
            env_vars: fields.or_default("env_vars", environment)?,
            secrets: fields.or_default("secrets", Secret::read_list)?,
            cache: fields.or_default("cache", CachePolicy::read)?,
            reusable: fields.optional("reusable", reusable)?.flatten(),
            user: fields.optional("user", word)?,
            workdir: fields.optional("workdir", container_path)?,
            platform: fields.optional("platform", word)?,
            network: fields.or_default("network", network)?,
            pod_template: fields.optional("pod_template", pod_template)?,
            interruptible: fields.optional("interruptible", flag)?,
            short_name: None,
            registration: None,
            grants: Default::default(),
            folder: folder.to_owned(),
            file: None,
            source: Arc::clone(&source),
        };
        script::check(&task, fields)?;
        check_together(&task, fields)?;
        Ok(task)
    };
    read().map_err(|mismatch| source.error(mismatch))
}

fn check_together(task: &Task, fields: Fields) -> Result<(), Mismatch> {
    let (inputs, outputs) = (Path::new(&task.input_data_dir), Path::new(&task.output_data_dir));
    if inputs.starts_with(outputs) || outputs.starts_with(inputs) {
        let key = if fields.get("output_data_dir").is_some() { "output_data_dir" } else { "input_data_dir" };
        return Err(fields.refuse(key, "overlaps the other data folder").hint("keep the two folders apart"));
    }
    let below_inputs = task
        .workdir
        .as_ref()
        .and_then(|folder| Path::new(folder).strip_prefix(inputs).ok()?.iter().next()?.to_str());
    if let Some(name) = below_inputs.filter(|name| !task.inputs.contains_key(*name)) {
        let mismatch = fields.refuse("workdir", format!("is in the input folder, which holds no `{name}`"));
        return Err(mismatch.hint(suggest(name, task.inputs.keys())));
    }
    if let Some(name) = task.cache.ignored_inputs.iter().find(|name| !task.inputs.contains_key(*name)) {
        let mismatch = fields.refuse("cache", format!("ignores `{name}`, which is not an input"));
        return Err(mismatch.hint(suggest(name, task.inputs.keys())));
    }
    task.check_secrets().map_err(|message| fields.refuse("secrets", message))
}

pub(crate) fn flag(node: &Node) -> Result<bool, Mismatch> {
    Ok(coerce(node, &Type::Bool, Origin::Input)? == Value::Bool(true))
}

/// A whole number from `least` up.
pub(super) fn count(node: &Node, least: u32) -> Result<u32, Mismatch> {
    let number = node.as_str().and_then(|text| text.trim().parse().ok()).filter(|number| *number >= least);
    number.ok_or_else(|| node.is_not(&format!("a whole number of {least} or more")))
}

/// Text that is not empty.
pub(super) fn word(node: &Node) -> Result<String, Mismatch> {
    Some(node.text()?).filter(|text| !text.trim().is_empty()).ok_or_else(|| node.mismatch("is empty"))
}

fn argument_list(node: &Node) -> Result<Vec<String>, Mismatch> {
    if matches!(node.kind, Kind::Text(_)) {
        return Err(node.is_not("a list").hint("for shell code, use the key `script`"));
    }
    node.items(Node::text)
}

/// An absolute path in its shortest spelling.
fn container_path(node: &Node) -> Result<String, Mismatch> {
    let text = node.text()?;
    let path = Path::new(&text);
    if !path.is_absolute() || path.components().any(|part| part == Component::ParentDir) {
        return Err(node.is_not("an absolute path with no `..`"));
    }
    Ok(path.components().collect::<std::path::PathBuf>().to_string_lossy().into_owned())
}

pub(super) fn mount_point(node: &Node) -> Result<String, Mismatch> {
    Some(container_path(node)?).filter(|path| path != "/").ok_or_else(|| node.mismatch("cannot be `/`"))
}

/// Gives nothing for the engine's default.
pub(super) fn network(node: &Node) -> Result<Option<String>, Mismatch> {
    let name = word(node)?;
    Ok(match name.to_lowercase().as_str() {
        "default" => None,
        "none" => Some("none".to_owned()),
        _ => Some(name),
    })
}

pub(super) fn is_variable_name(name: &str) -> bool {
    !name.is_empty() && !name.contains(|c: char| c == '=' || c.is_whitespace() || c.is_control())
}

fn environment(node: &Node) -> Result<IndexMap<String, String>, Mismatch> {
    node.entries(|entry| match is_variable_name(&entry.key) {
        true => entry.node.text(),
        false => Err(Mismatch::new(&entry.key_span, "cannot name a variable")),
    })
}

fn reusable(node: &Node) -> Result<Option<Reusable>, Mismatch> {
    if !node.is_table() {
        return Ok(flag(node)?.then(Reusable::default));
    }
    Ok(Some(Reusable { replicas: node.fields(&["replicas"])?.optional("replicas", |node| count(node, 1))? }))
}

fn pod_template(node: &Node) -> Result<PodTemplate, Mismatch> {
    let fields = node.fields(&["pod_spec", "primary_container_name", "labels", "annotations"])?;
    let texts = |node: &Node| node.entries(|entry| entry.node.text());
    Ok(PodTemplate {
        pod_spec: fields.or_default("pod_spec", |node| node.entries(|entry| plain(&entry.node)))?,
        primary_container_name: fields
            .optional("primary_container_name", word)?
            .unwrap_or_else(|| "primary".to_owned()),
        labels: fields.or_default("labels", texts)?,
        annotations: fields.or_default("annotations", texts)?,
    })
}
