//! A setting is enforced or refused, never dropped. This decides which, for each engine.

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

/// Refuses what `engine` cannot enforce, and gives a line for each setting that means nothing there.
pub(crate) fn unenforced(engine: EngineKind, task: &Task) -> Result<Vec<String>> {
    let refuse = |path: &[&str], why: &str| Err(refusal(engine, task, path, why));
    match &task.image {
        Image::Wasm(_) if engine != EngineKind::Wasi => return refuse(&["image"], "it is a WASI command"),
        Image::Reference(_) | Image::Dockerfile(_) if engine == EngineKind::Wasi => {
            return refuse(&["image"], "it is no WASI command");
        }
        Image::Wasm(path) | Image::Dockerfile(path) => {
            path.metadata().on_given_path("find", path).map_err(|error| error.at(task.locate(&["image"])))?;
        }
        Image::Reference(_) => {}
    }
    if engine != EngineKind::Wasi {
        task.check_reach()?;
    }
    if let Some(key) = task.pod_template.as_ref().and_then(changes_the_pod) {
        return refuse(
            &["pod_template", "pod_spec", key],
            "it could change the result, and only a cluster has pods",
        );
    }

    let resources = &task.resources;
    let mut idle = vec![
        ("interruptible", task.interruptible == Some(true)),
        ("pod_template", task.pod_template.is_some()),
        ("resources.disk", resources.disk.is_some()),
        ("timeout.max_queued_time", task.timeout.max_queued_time.is_some()),
    ];
    if engine == EngineKind::Wasi {
        let is_data_folder =
            |folder: &String| [&task.input_data_dir, &task.output_data_dir].contains(&folder);
        if resources.gpu.is_some() {
            return refuse(&["resources", "gpu"], "WASI has no GPUs");
        } else if task.network.as_ref().is_some_and(|network| network != "none") {
            return refuse(&["network"], "a WASI task has no network");
        } else if !task.workdir.as_ref().is_none_or(is_data_folder) {
            return refuse(&["workdir"], "a WASI task has only its input and output folders");
        }
        idle.extend([
            ("resources.cpu", resources.cores().is_some_and(|cores| cores < 1.0)),
            ("resources.shm", resources.shm.is_some()),
            ("user", task.user.is_some()),
            ("platform", task.platform.is_some()),
        ]);
    } else {
        idle.push((
            "the model in resources.gpu",
            resources.gpu.as_ref().is_some_and(|gpu| gpu.device.is_some()),
        ));
    }
    Ok(idle_lines(engine, idle))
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
