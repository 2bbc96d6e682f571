//! What goes into a cache key: all that can change a result, and nothing else.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use super::{Session, as_json};
use crate::Plan;
use crate::error::Result;
use crate::event::Cancel;
use crate::files::{Digest, Digests, fingerprint};
use crate::store::Key;
use crate::task::CacheBehavior;

/// Every other key of a task file counts, so that one added later is safe by default.
const IRRELEVANT: [&str; 7] =
    ["description", "local_logs", "retries", "timeout", "cache", "reusable", "interruptible"];
/// What `version_override` stands in for.
const CODE: [&str; 4] = ["image", "entrypoint", "command", "arguments"];

/// Each by the words that name it when it changes.
pub(super) type Parts = BTreeMap<String, Digest>;

/// The half of a key that needs no engine, taken before the task can run.
pub(crate) struct InputDigests {
    parts: Parts,
    sighting: String,
}

/// What all calls of the task share.
pub(super) fn task_parts(session: &Session) -> Result<Parts> {
    let task = session.runner.task();
    let mut settings = as_json(task);
    // An input's declaration counts with its value, and an image by its id.
    settings["inputs"] = Json::Null;
    settings["image"] = session.image().id.clone().into();
    for output in settings["outputs"].as_object_mut().into_iter().flat_map(|outputs| outputs.values_mut()) {
        output.as_object_mut().map(|output| output.shift_remove("help"));
    }
    settings["version_override"] = as_json(&task.cache.version_override);

    // Every cached task that is fetched from a backend says so, whatever was overridden since.
    let is_overridden = task.cache.behavior == CacheBehavior::Override && !session.is_backend();
    let counts = |name: &str| !(IRRELEVANT.contains(&name) || (is_overridden && CODE.contains(&name)));
    let settings = settings.as_object().into_iter().flatten().filter(|(name, _)| counts(name));
    let mut parts: BTreeMap<_, _> =
        settings.map(|(name, value)| (format!("`{name}`"), Digests::of_json(value))).collect();
    if is_overridden {
        // Two unrelated tasks may well both be called `align`, at version 1.
        parts.insert(
            "the task's folder".to_owned(),
            Digests::of_bytes(task.folder().as_os_str().as_encoded_bytes()),
        );
    }
    for plugin in session.runner.used_plugins() {
        let digests = parts.entry(format!("plugin `{}`", plugin.info().manifest.name)).or_default();
        digests.push_str(&plugin.digest()?);
    }
    if !task.secrets.is_empty() {
        // Salted, so that a key tells nothing of a secret to anyone without this store.
        let secrets = session.setup.secrets;
        parts.insert(
            "a secret".to_owned(),
            Digests::of_json(&(session.store.salt()?, &secrets.variables, &secrets.files)),
        );
    }
    Ok(parts)
}

impl InputDigests {
    pub(super) fn of(plan: &Plan, digests: &Digests, cancel: &Cancel) -> Result<Self> {
        let task = plan.runner.task();
        let (mut parts, mut sighting) = (Parts::new(), String::new());
        for (position, ((name, input), seen)) in task.inputs.iter().zip(&plan.seen).enumerate() {
            if !task.cache.ignored_inputs.contains(name) {
                let content = digests.of_tree(&plan.staged[name], cancel)?;
                sighting += &fingerprint(&plan.staged[name]);
                let described = (position, &input.ty, input.writable, &input.options, seen, content);
                parts.insert(format!("input `{name}`"), Digests::of_json(&described));
            }
        }
        Ok(Self { parts, sighting })
    }

    pub(super) fn key(&self, task_parts: &Parts) -> Key {
        let mut parts = task_parts.clone();
        parts.extend(self.parts.clone());
        Key::new(parts, self.sighting.clone())
    }
}
