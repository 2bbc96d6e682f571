//! A task as the spec that Flyte's SDK would write for it.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::time::Duration;

use indexmap::IndexMap;
use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};
use stevo_flyte_literals::{Literal, LiteralType, Offsets};
use stevo_plugin::value::{Type, Value};

use super::amounts::Amounts;
use super::{accelerator, pod};
use crate::error::{Error, Result};
use crate::flyte::message::{Message, list_of};
use crate::flyte::render::{command_and_args, for_cluster};
use crate::task::{CacheBehavior, Input, Secret, Task};
use crate::value::is_uri;

/// Flyte's name for the type of task that stevo's are.
pub const RAW_CONTAINER: &str = "raw-container";
pub(super) const SECRETS_FOLDER: &str = "/etc/flyte/secrets";
const NAME_CHARS: usize = 255;
pub(super) const LABEL_CHARS: usize = 63;

#[derive(Clone, Copy, PartialEq)]
pub(in crate::flyte) enum Purpose {
    /// Others will call it, so its defaults go with it.
    Registry,
    /// It is sent along with a value for every input.
    Run,
}

/// A deployment cuts descriptions to these, and what it holds would then differ from what was sent.
const SHORT_DESCRIPTION_BYTES: usize = 255;
const LONG_DESCRIPTION_BYTES: usize = 2048;

/// All but its identifier.
pub(super) fn spec(task: &Task, purpose: Purpose) -> Result<Message> {
    let mut spec = settings(task)?;
    let inputs = task.inputs.iter().map(|(name, input)| (name, (&input.ty, &input.help)));
    let outputs = task.outputs.iter().map(|(name, output)| (name, (&output.ty, &output.help)));
    spec.set("task_template.interface.inputs", variables(inputs.collect())?);
    spec.set("task_template.interface.outputs", variables(outputs.collect())?);
    if purpose == Purpose::Registry {
        let defaulted = task.inputs.iter().filter(|(_, input)| !input.is_required());
        let defaults = defaulted.map(|(name, input)| parameter(task, name, input));
        spec.set("default_inputs", list_of(defaults.collect::<Result<Vec<_>>>()?));
    }
    Ok(spec)
}

/// The spec without its interface.
pub(super) fn settings(task: &Task) -> Result<Message> {
    let secrets: Vec<_> = task.secrets.iter().flat_map(secret).collect();
    let mut template = json!({
        "type": RAW_CONTAINER,
        "metadata": metadata(task),
        "securityContext": (!secrets.is_empty()).then(|| json!({"secrets": secrets})),
        "extendedResources": extended_resources(task),
    });
    match &task.pod_template {
        None => template["container"] = container(task),
        Some(pod) => {
            template["config"] = json!({"primary_container_name": pod.primary_container_name});
            template["k8sPod"] = json!({
                "metadata": {"labels": pod.labels, "annotations": pod.annotations},
                "podSpec": pod::with_task(pod, task)?,
                // The SDK leaves this out, and a cluster then brings no input and reads no output.
                "dataConfig": (!task.inputs.is_empty() || !task.outputs.is_empty()).then(|| data_config(task)),
            });
        }
    }
    let documentation = task.description.as_ref().map(|whole| {
        let first_line = whole.lines().next().unwrap_or_default();
        let short = &first_line[..first_line.floor_char_boundary(SHORT_DESCRIPTION_BYTES)];
        let long = &whole[..whole.floor_char_boundary(LONG_DESCRIPTION_BYTES)];
        json!({"shortDescription": short, "longDescription": (short != long).then_some(long)})
    });
    Message::new(
        "TaskSpec",
        json!({
            "taskTemplate": template,
            "shortName": String::from_iter(task.short_name.as_ref().unwrap_or(&task.name).chars().take(LABEL_CHARS)),
            "environment": {"name": "stevo"},
            "documentation": documentation,
        }),
    )
}

/// Refuses a name or a pod that no spec can hold.
pub(super) fn check_shape(task: &Task) -> Result<()> {
    if task.name.chars().count() > NAME_CHARS || task.name.contains('@') {
        let message = format!("a Flyte task's name has at most {NAME_CHARS} characters, and no `@`");
        return Err(Error::request(message).at(task.locate(&["name"])));
    }
    task.pod_template.iter().try_for_each(|template| pod::with_task(template, task).map(drop))
}

pub(super) fn has_local_default(input: &Input) -> bool {
    fn is_local(value: &Value, ty: &Type) -> bool {
        match (ty.required(), value) {
            (_, Value::Null) => false,
            (Type::List(inner), Value::List(items)) => items.iter().any(|item| is_local(item, inner)),
            (Type::Map(inner), Value::Map(map)) => map.values().any(|item| is_local(item, inner)),
            (_, Value::Str(path) | Value::File(path) | Value::Dir(path)) => !is_uri(path),
            _ => true,
        }
    }
    input.ty.holds_paths() && input.default.as_ref().is_some_and(|default| is_local(default, &input.ty))
}

fn parameter(task: &Task, name: &str, input: &Input) -> Result<Message> {
    if has_local_default(input) {
        return Err(Error::request(format!("Flyte cannot express the default of `{name}`, which is no URI"))
            .hint("put the file where the cluster can read it, or remove the default")
            .at(task.locate(&["inputs", name, "default"])));
    }
    let default = input.default.clone().unwrap_or_default();
    let default = if input.ty.holds_paths() { default.typed(&input.ty) } else { default };
    let mut parameter = Message::new("NamedParameter", json!({"name": name}))?;
    parameter.set("parameter.var.type", Message::from_struct("LiteralType", &LiteralType::new(&input.ty))?);
    let literal = Literal::new(&default, &input.ty, Offsets::Drop);
    parameter.set("parameter.default", Message::from_struct("Literal", &literal)?);
    Ok(parameter)
}

fn variables(sorted: BTreeMap<&String, (&Type, &Option<String>)>) -> Result<Message> {
    let entries = sorted.into_iter().map(|(name, (ty, help))| {
        let mut entry =
            Message::new("Variables.Entry", json!({"key": name, "value": {"description": help}}))?;
        entry.set("value.type", Message::from_struct("LiteralType", &LiteralType::new(ty))?);
        Ok(entry)
    });
    let mut variables = Message::new("Variables", json!({}))?;
    variables.set("variables", list_of(entries.collect::<Result<Vec<_>>>()?));
    Ok(variables)
}

fn container(task: &Task) -> Json {
    let (command, args) = command_and_args(task);
    json!({
        "image": task.image.to_string(),
        "command": command,
        "args": args,
        "resources": resources(&Amounts::of(task)),
        "env": Json::from_iter(task.env_vars.iter().map(|(key, value)| json!({"key": key, "value": value}))),
        "dataConfig": data_config(task),
    })
}

fn resources(Amounts { requests, limits }: &Amounts) -> Option<Json> {
    let entries = |amounts: &IndexMap<String, String>| {
        let entry = |(name, value): (&String, _)| json!({"name": name.to_uppercase().replace('-', "_"), "value": value});
        Json::from_iter(amounts.iter().map(entry))
    };
    (!requests.is_empty() || !limits.is_empty())
        .then(|| json!({"requests": entries(requests), "limits": entries(limits)}))
}

fn data_config(task: &Task) -> Json {
    json!({
        "enabled": true,
        "inputPath": task.input_data_dir,
        "outputPath": task.output_data_dir,
        "format": task.metadata_format.to_uppercase(),
        "fileInputLayout": task.file_input_layout,
    })
}

fn extended_resources(task: &Task) -> Option<Json> {
    let gpu = task.resources.gpu.as_ref().and_then(|gpu| gpu.device.as_deref()).map(accelerator::of_model);
    let shm = (task.resources.shm.as_ref()).map(
        |shm| json!({"mountName": "flyte-shm", "mountPath": "/dev/shm", "sizeLimit": shm.most().to_string()}),
    );
    (gpu.is_some() || shm.is_some()).then(|| json!({"gpuAccelerator": gpu, "sharedMemory": shm}))
}

/// Flyte's secret is a variable or a file, so one that is both is asked for twice.
fn secret(secret: &Secret) -> impl Iterator<Item = Json> {
    let places = secret.variable().map(|name| ("ENV_VAR", Some(name))).into_iter();
    places.chain(secret.mount.as_ref().map(|_| ("FILE", None))).map(|(mount, variable)| {
        json!({"group": secret.group, "key": secret.key, "mountRequirement": mount, "envVar": variable})
    })
}

fn metadata(task: &Task) -> Json {
    let seconds = |time: Duration| format!("{}.{:09}s", time.as_secs(), time.subsec_nanos());
    let (timeout, cache) = (&task.timeout, &task.cache);
    let backoff = (task.retries.backoff)
        .map(|backoff| json!({"base": seconds(backoff.base), "factor": backoff.factor, "cap": backoff.cap.map(seconds)}));
    let timeouts = timeout.max_queued_time.or(timeout.deadline).map(|_| {
        json!({"queuedTimeout": timeout.max_queued_time.map(seconds), "deadline": timeout.deadline.map(seconds)})
    });
    let is_cached = cache.behavior != CacheBehavior::Disable;
    json!({
        "runtime": {"flavor": "stevo", "version": env!("CARGO_PKG_VERSION")},
        "retries": {"retries": task.retries.count, "backoff": backoff},
        "timeout": timeout.max_runtime.map(seconds),
        "timeouts": timeouts,
        "interruptible": task.interruptible.unwrap_or(false),
        "generatesDeck": false,
        "discoverable": is_cached,
        "discoveryVersion": match cache.behavior {
            CacheBehavior::Disable => sha256(""),
            CacheBehavior::Auto => automatic_cache_version(task),
            CacheBehavior::Override => cache.version_override.clone().unwrap_or_default(),
        },
        "cacheSerializable": cache.serialize,
        "cacheIgnoreInputVars": is_cached.then_some(&cache.ignored_inputs),
    })
}

/// The SDK's, so that both share a cluster's cache. It hashes JSON as Python writes it.
pub(super) fn automatic_cache_version(task: &Task) -> String {
    let list = |words: &[String]| {
        format!(
            "[{}]",
            Vec::from_iter(for_cluster(task, words).iter().map(|it| json!(it).to_string())).join(", ")
        )
    };
    let text = |text: &str| json!(text).to_string();
    let fields = [
        ("args", Some(list(&task.arguments))),
        ("command", Some(list(&task.command))),
        ("entrypoint", task.entrypoint.as_deref().map(list)),
        ("file_input_layout", Some(json!(task.file_input_layout).to_string())),
        ("image", Some(text(&task.image.to_string()))),
        ("input_data_dir", Some(text(&task.input_data_dir))),
        ("metadata_format", Some(text(&task.metadata_format.to_uppercase()))),
        ("output_data_dir", Some(text(&task.output_data_dir))),
    ];
    let pairs: Vec<_> =
        fields.into_iter().filter_map(|(key, value)| Some(format!("\"{key}\": {}", value?))).collect();
    let mut ascii = String::new();
    for unit in format!("{{{}}}", pairs.join(", ")).encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte @ ..0x7f) => ascii.push(byte.into()),
            _ => drop(write!(ascii, "\\u{unit:04x}")),
        }
    }
    sha256(&sha256(&ascii))
}

fn sha256(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}
