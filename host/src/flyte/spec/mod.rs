//! A task as Flyte's `TaskSpec`, and back.

mod accelerator;
mod export;
mod import;
mod patch;
mod pod;
mod registration;

pub(super) use export::{check_shape, has_local_default};
pub(super) use import::{defaults, import, variables};
use indexmap::IndexMap;
use prost_reflect::Value as Field;
pub use registration::Registration;
use serde_json::{Value as Json, json};

use super::check::{Findings, as_one};
use super::message::Message;
use super::settings::Scope;
use crate::Task;
use crate::error::{Error, Result};
use crate::files::Digests;
use crate::task::{Allowance, CacheBehavior, Resources};

/// Flyte's name for the type of task that stevo's are.
pub const RAW_CONTAINER: &str = "raw-container";
pub(super) const SECRETS_FOLDER: &str = "/etc/flyte/secrets";
const NAME_CHARS: usize = 255;
const LABEL_CHARS: usize = 63;
const VERSION_HASH_CHARS: usize = 32;

/// A task as Flyte's `TaskSpec`, from [`Client::export`](super::Client::export).
#[derive(Clone, Debug)]
pub struct Spec {
    pub(super) message: Message,
    warnings: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    /// Others will call it, so its defaults go with it.
    Registry,
    /// It is sent along with a value for every input.
    Run,
}

/// What a task asks a cluster for, by Kubernetes' names for resources.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Amounts {
    /// What is set aside for it.
    pub requests: IndexMap<String, String>,
    /// The most that it may use.
    pub limits: IndexMap<String, String>,
}

impl Amounts {
    /// Those that a cluster would get for `task`.
    pub fn of(task: &Task) -> Self {
        let now = Self::stated(&task.resources);
        let Some(registration) = task.registration() else { return now };
        let (before, mut amounts) =
            (Self::stated(&registration.original.resources), registration.amounts.clone());
        for name in now.changed_from(&before) {
            for (all, new) in [(&mut amounts.requests, &now.requests), (&mut amounts.limits, &now.limits)] {
                match new.get(&name) {
                    Some(amount) => all.insert(name.clone(), amount.clone()),
                    None => all.shift_remove(&name),
                };
            }
        }
        amounts
    }

    fn stated(resources: &Resources) -> Self {
        let pair = |allowance: &Option<Allowance>| {
            allowance.as_ref().map(|it| (it.request.to_string(), it.limit.as_ref().map(ToString::to_string)))
        };
        let mut amounts = Self::default();
        for (name, pair) in [
            ("cpu", pair(&resources.cpu)),
            ("memory", pair(&resources.memory)),
            ("gpu", resources.gpu.as_ref().map(|gpu| (gpu.count.to_string(), None))),
            ("ephemeral-storage", pair(&resources.disk)),
        ] {
            let Some((request, limit)) = pair else { continue };
            amounts.requests.insert(name.to_owned(), request);
            amounts.limits.extend(limit.map(|limit| (name.to_owned(), limit)));
        }
        amounts
    }

    fn changed_from(&self, before: &Self) -> Vec<String> {
        let differs = |name: &&String| {
            (self.requests.get(*name), self.limits.get(*name))
                != (before.requests.get(*name), before.limits.get(*name))
        };
        self.requests.keys().chain(before.requests.keys()).filter(differs).cloned().collect()
    }
}

impl Spec {
    pub(super) fn new(task: &Task, scope: &Scope, version: Option<&str>, purpose: Purpose) -> Result<Self> {
        let Findings { inexpressible, failures, .. } = Findings::of(task);
        as_one(inexpressible).map_or(Ok(()), Err)?;
        let mut message = match task.registration() {
            Some(registration) => patch::overridden(registration, task)?,
            None => export::spec(task, purpose)?,
        };
        separate_cache(&mut message, task, purpose);

        let digest = content_digest(&message);
        // A run with overrides is still a run of that version, as in the SDK.
        let same =
            task.registration().filter(|it| purpose == Purpose::Run || content_digest(&it.spec) == digest);
        let version = version.or(same.map(Registration::version)).unwrap_or(&digest[..VERSION_HASH_CHARS]);
        check_label("version", version)?;
        check_label("project", &scope.project)?;
        check_label("domain", &scope.domain)?;
        let mut id = scope.id(&task.name, Some(version));
        id["resourceType"] = json!("TASK");
        message.set("task_template.id", Message::new("TaskTemplate.Identifier", id)?);
        Ok(Self { message, warnings: failures.iter().map(|error| error.message().to_owned()).collect() })
    }

    /// The version that it would be registered as.
    pub fn version(&self) -> String {
        self.message.text("task_template.id.version")
    }

    /// Why it would fail on a cluster, though Flyte can express it.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// As protobuf JSON, which has no room for fields of a fetched task that stevo does not know.
    pub fn to_json(&self) -> Result<Json> {
        self.message.json()
    }

    /// As binary protobuf.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.message.encode()
    }

    /// Whether [`to_json`](Self::to_json) says all that [`to_bytes`](Self::to_bytes) does.
    pub fn is_whole_in_json(&self) -> bool {
        let read_back = self.to_json().and_then(|json| Message::new("TaskSpec", json));
        read_back.is_ok_and(|message| message.digest() == self.message.digest())
    }
}

/// Leaves out where a spec is registered, and which release of which tool wrote it.
pub(super) fn content_digest(spec: &Message) -> String {
    let mut content = spec.clone();
    content.clear("task_template.id");
    content.clear("task_template.metadata.runtime");
    content.digest()
}

/// A cluster's cache knows a task by its cache version alone, so a changed image, environment or
/// pod would be answered with the old one's result.
fn separate_cache(spec: &mut Message, task: &Task, purpose: Purpose) {
    const VERSION: &str = "task_template.metadata.discovery_version";
    let surroundings = |task: &Task| json!([task.image, task.env_vars, task.secrets, task.pod_template]);
    let is_changed = match task.registration() {
        Some(registration) => surroundings(&registration.original) != surroundings(task),
        // What is deployed keeps the SDK's version, and `check` says what that misses.
        None => {
            purpose == Purpose::Run
                && !(task.env_vars.is_empty() && task.secrets.is_empty() && task.pod_template.is_none())
        }
    };
    if is_changed && task.cache.behavior != CacheBehavior::Disable {
        spec.set(VERSION, Field::String(Digests::of_json(&(spec.text(VERSION), surroundings(task)))));
    }
}

fn check_label(what: &str, text: &str) -> Result<()> {
    if !(1..=LABEL_CHARS).contains(&text.chars().count()) {
        Err(Error::request(format!(
            "a Flyte {what} has 1 to {LABEL_CHARS} characters, and `{text}` does not"
        )))
    } else if what == "version" && matches!(text, "latest" | "current") {
        Err(Error::request(format!("`{text}` cannot be a version, since `flyte:NAME@{text}` means another")))
    } else {
        Ok(())
    }
}
