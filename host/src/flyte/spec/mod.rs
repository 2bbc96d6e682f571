//! A task as Flyte's `TaskSpec`, and back.

mod accelerator;
mod amounts;
mod check;
mod export;
mod import;
mod patch;
mod pod;
mod registration;

pub use amounts::Amounts;
pub(crate) use check::check;
use check::{Findings, as_one};
use export::LABEL_CHARS;
pub(super) use export::Purpose;
pub use export::RAW_CONTAINER;
pub(super) use import::{defaults, import, variables};
use prost_reflect::Value as Field;
pub use registration::Registration;
use serde_json::{Value as Json, json};

use super::message::Message;
use super::script::without_script;
use super::settings::Scope;
use crate::Task;
use crate::error::{Error, Result};
use crate::files::Digests;
use crate::task::CacheBehavior;

const VERSION_HASH_CHARS: usize = 32;

/// A task as Flyte's `TaskSpec`, from [`Client::export`](super::Client::export).
#[derive(Clone, Debug)]
pub struct Spec {
    pub(super) message: Message,
    warnings: Vec<String>,
}

impl Spec {
    pub(super) fn new(task: &Task, scope: &Scope, version: Option<&str>, purpose: Purpose) -> Result<Self> {
        let Findings { inexpressible, failures, losses, .. } = Findings::of(task);
        as_one(inexpressible).map_or(Ok(()), Err)?;
        let task = &*without_script(task);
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
        let failures = failures.iter().map(|error| error.message().to_owned());
        Ok(Self { message, warnings: failures.chain(losses).collect() })
    }

    /// The version that it would be registered as.
    pub fn version(&self) -> String {
        self.message.text("task_template.id.version")
    }

    /// Why it would fail on a cluster, though Flyte can express it, and what of the task the spec leaves out.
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
