//! What a call is: all that can change its result, and nothing else.

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};

use crate::engine::SecretValues;
use crate::error::Result;
use crate::event::Cancel;
use crate::files::{Digest, Digests};
use crate::store::format1;
use crate::task::CacheBehavior;
use crate::{Plan, Runner, Store, Task};

/// Every other key of a task file counts, so that one added later is safe by default. A result from a
/// `reusable` container is kept apart by its lookup id.
const IRRELEVANT: [&str; 7] =
    ["description", "local_logs", "retries", "timeout", "cache", "reusable", "interruptible"];
/// What `version_override` stands in for.
const CODE: [&str; 5] = ["image", "entrypoint", "script", "command", "arguments"];

/// Label to digest. The label explains a miss.
pub(super) type Parts = BTreeMap<String, Digest>;

/// What all calls of one task share.
pub(super) struct TaskKey {
    pub parts: Parts,
    pub digest: Digest,
    /// The parts as format 1 of the store had them.
    format1: Parts,
}

/// The half of a key that needs no engine.
pub(super) struct InputsKey {
    /// The content of each input that counts.
    pub contents: Parts,
    pub digest: Digest,
}

/// Every cached task that is fetched from Flyte has a `version_override`, whatever was overridden since.
fn has_own_version(task: &Task) -> bool {
    task.cache.behavior == CacheBehavior::Override && !task.is_registered()
}

/// If the rendered command counts, then it does not matter which build of a renderer made it.
fn command_counts(task: &Task) -> bool {
    task.cache.ignored_inputs.is_empty() && !has_own_version(task)
}

impl TaskKey {
    pub fn of(runner: &Runner, image_id: &str, secrets: &SecretValues, store: &Store) -> Result<Self> {
        let task = runner.task();
        let mut settings = json!(task);
        settings["inputs"] = Json::Null;
        settings["image"] = image_id.into();
        settings["version_override"] = json!(task.cache.version_override);
        let outputs =
            settings["outputs"].as_object_mut().into_iter().flat_map(|outputs| outputs.values_mut());
        for output in outputs.filter_map(Json::as_object_mut) {
            output.shift_remove("help");
        }
        let counts =
            |name: &str| !(IRRELEVANT.contains(&name) || (has_own_version(task) && CODE.contains(&name)));
        let settings = settings.as_object().into_iter().flatten().filter(|(name, _)| counts(name));
        let mut parts =
            Parts::from_iter(settings.map(|(name, value)| (format!("`{name}`"), Digests::of_json(value))));
        if has_own_version(task) {
            // Two unrelated tasks may well both be called `align`, at version 1.
            let folder = Digests::of_bytes(task.folder().as_os_str().as_encoded_bytes());
            parts.insert("the task's folder".to_owned(), folder);
        }
        if !task.secrets.is_empty() {
            // Salted, so that a key tells nothing of a secret to anyone without this store.
            let salted = (store.salt()?, &secrets.variables, &secrets.files);
            parts.insert("a secret".to_owned(), Digests::of_json(&salted));
        }

        let mut format1 = parts.clone();
        // More cores, memory or scratch space can only turn a failure into a result.
        parts.insert("`resources`".to_owned(), Digests::of_json(&task.resources.gpu));
        let inputs =
            task.inputs.iter().enumerate().filter(|(_, (name, _))| !task.cache.ignored_inputs.contains(name));
        let inputs = inputs
            .map(|(position, (name, input))| (position, name, &input.ty, input.writable, &input.options));
        parts.insert("`inputs`".to_owned(), Digests::of_json(&Vec::from_iter(inputs)));
        for plugin in runner.used_plugins() {
            let info = plugin.info();
            let (name, version) = (info.manifest.name, info.manifest.version);
            // A bundled plugin gets a new version when its results change, and not when it is only rebuilt.
            let identity = if info.file.is_none() { version } else { plugin.digest()? };
            let counts = runner.reads_results_with(plugin) || !command_counts(task);
            let is_as_released = info.file.is_none() && (identity == "0.1.0" || !counts);
            let released =
                format1::BUNDLED_PLUGINS.iter().find(|(bundled, _)| *bundled == name && is_as_released);
            let label = format!("plugin `{name}`");
            *format1.entry(label.clone()).or_default() += released.map_or(&*identity, |(_, digest)| digest);
            if counts {
                *parts.entry(label).or_default() += &identity;
            }
        }
        Ok(Self { digest: Digests::of_json(&parts), parts, format1 })
    }

    pub fn format1_key(&self, plan: &Plan, inputs: &InputsKey) -> Digest {
        let mut parts = self.format1.clone();
        for (position, ((name, input), seen)) in plan.runner.task().inputs.iter().zip(&plan.seen).enumerate()
        {
            if let Some(content) = inputs.contents.get(name) {
                let described = (position, &input.ty, input.writable, &input.options, seen, content);
                parts.insert(format!("input `{name}`"), Digests::of_json(&described));
            }
        }
        Digests::of_json(&(1, &parts))
    }
}

impl InputsKey {
    pub fn of(plan: &Plan, digests: &Digests, cancel: &Cancel) -> Result<Self> {
        let task = plan.runner.task();
        let (mut contents, mut values) = (Parts::new(), Vec::new());
        for (name, seen) in task.inputs.keys().zip(&plan.seen) {
            if !task.cache.ignored_inputs.contains(name) {
                let manifest = digests.of_input_tree(&plan.staged_input(name), cancel)?;
                contents.insert(name.clone(), manifest.digest());
                values.push(seen);
            }
        }
        let argv = command_counts(task).then(|| plan.argv());
        Ok(Self { digest: Digests::of_json(&(&contents, values, argv, plan.naming())), contents })
    }
}
