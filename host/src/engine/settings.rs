//! A setting is enforced or refused, never dropped. These are the parts of that which engines share.

use stevo_plugin::value::Value;

use super::SecretValues;
use crate::error::{Error, OnPath, Result};
use crate::task::{EngineKind, Image, PodTemplate, Task};

/// The parts of a pod that only choose its machine.
const SCHEDULING: [&str; 6] = [
    "nodeSelector",
    "affinity",
    "tolerations",
    "topologySpreadConstraints",
    "priorityClassName",
    "schedulerName",
];

/// The error for the setting under the keys `path`.
pub(super) fn refusal(engine: EngineKind, task: &Task, path: &[&str], why: &str) -> Error {
    Error::request(format!("`{}` cannot be enforced on {engine}: {why}", path.join(".")))
        .at(task.locate(path))
}

/// A line for each of `settings` that is set.
pub(super) fn idle_lines<'a>(
    engine: EngineKind,
    settings: impl IntoIterator<Item = (&'a str, bool)>,
) -> Vec<String> {
    let idle = settings.into_iter().filter(|(_, is_set)| *is_set);
    idle.map(|(setting, _)| format!("{setting} does not apply on {engine}")).collect()
}

/// The checks that all engines on this machine share. `idle` says which other settings are set to no effect.
pub(super) fn check_local(engine: EngineKind, task: &Task, idle: &[(&str, bool)]) -> Result<Vec<String>> {
    if let Image::Wasm(path) | Image::Dockerfile(path) = &task.image {
        path.metadata().on_given_path("find", path).map_err(|error| error.at(task.locate(&["image"])))?;
    }
    if let Some(key) = task.pod_template.as_ref().and_then(changes_the_pod) {
        let why = "it could change the result, and only a cluster has pods";
        return Err(refusal(engine, task, &["pod_template", "pod_spec", key], why));
    }
    let for_clusters = [
        ("interruptible", task.interruptible == Some(true)),
        ("pod_template", task.pod_template.is_some()),
        ("resources.disk", task.resources.disk.is_some()),
        ("timeout.max_queued_time", task.timeout.max_queued_time.is_some()),
    ];
    Ok(idle_lines(engine, for_clusters.into_iter().chain(idle.iter().copied())))
}

/// The first key of the pod's spec that does more than schedule it.
fn changes_the_pod(template: &PodTemplate) -> Option<&str> {
    let only_names_the_task = |containers: &Value| match containers {
        Value::List(containers) => containers.iter().all(|container| {
            let name = Value::Str(template.primary_container_name.clone());
            *container == Value::Map([("name".to_owned(), name)].into())
        }),
        _ => false,
    };
    let is_idle = |key: &str, value| {
        SCHEDULING.iter().any(|name| name.eq_ignore_ascii_case(&key.replace('_', "")))
            || (key == "containers" && only_names_the_task(value))
    };
    template.pod_spec.iter().find(|(key, value)| !is_idle(key, value)).map(|(key, _)| key.as_str())
}

/// The task's variables: its limits, its `env_vars` and its secrets. The limits are those that
/// the engine will enforce.
pub(crate) fn environment(
    task: &Task,
    cores: Option<f64>,
    memory: Option<u64>,
    secrets: &SecretValues,
) -> indexmap::IndexMap<String, String> {
    // Whole cores, since tools take it as a number of threads.
    let limits = [("STEVO_CPUS", cores.map(|cores| cores.ceil() as u64)), ("STEVO_MEMORY_BYTES", memory)];
    let limits = limits.into_iter().filter_map(|(name, limit)| Some((name.to_owned(), limit?.to_string())));
    limits.chain(task.env_vars.clone()).chain(secrets.variables.iter().cloned()).collect()
}
