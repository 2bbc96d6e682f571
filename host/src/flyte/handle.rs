//! A registered task that is fetched when it is first used.

use std::sync::{Mutex, OnceLock};

use serde_json::json;

use super::client::{Client, PAGE_SIZE};
use super::settings::variable;
use super::spec;
use crate::Task;
use crate::error::{Error, Result};
use crate::runtime::lock;
use crate::wording::did_you_mean;

/// Which version of a registered task.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Version {
    /// The one that was registered last.
    #[default]
    Latest,
    /// That of the Flyte task in which this program is running.
    Current,
    /// This one.
    Exact(String),
}

impl Version {
    fn of_enclosing_task() -> Result<String> {
        variable("FLYTE_INTERNAL_TASK_VERSION").ok_or_else(|| {
            Error::request("the version `current` is only known inside a task that Flyte is running")
                .note("FLYTE_INTERNAL_TASK_VERSION is not set")
                .hint("name a version, or `latest`")
        })
    }
}

impl From<&str> for Version {
    fn from(text: &str) -> Self {
        match text {
            "latest" => Self::Latest,
            "current" => Self::Current,
            exact => Self::Exact(exact.to_owned()),
        }
    }
}

/// A registered task, from [`Client::task`].
#[derive(Debug)]
pub struct TaskHandle {
    client: Client,
    name: String,
    version: Version,
    task: OnceLock<Task>,
    fetching: Mutex<()>,
}

impl TaskHandle {
    /// The task. It is fetched once, however many threads ask; after a failure the next call tries
    /// again.
    pub fn get(&self) -> Result<&Task> {
        let _turn = lock(&self.fetching);
        if let Some(task) = self.task.get() {
            return Ok(task);
        }
        let task = self.client.fetch(&self.name, &self.version)?;
        Ok(self.task.get_or_init(|| task))
    }
}

impl Client {
    /// A registered task, which is fetched when it is first used.
    pub fn task(&self, name: &str, version: Version) -> TaskHandle {
        TaskHandle {
            client: self.clone(),
            name: name.to_owned(),
            version,
            task: OnceLock::new(),
            fetching: Mutex::default(),
        }
    }

    fn fetch(&self, name: &str, version: &Version) -> Result<Task> {
        let version = match version {
            Version::Exact(version) => version.clone(),
            Version::Current => Version::of_enclosing_task()?,
            Version::Latest => self.latest_version(name)?.ok_or_else(|| self.unknown_task(name))?,
        };
        match self.spec_of(name, &version)? {
            Some(spec) => spec::import(self, name, version, spec),
            None => Err(match self.latest_version(name)? {
                Some(latest) => {
                    Error::request(format!("`{name}` has no version `{version}` in {}", self.scope()))
                        .hint(format!("its latest is `{latest}`"))
                }
                None => self.unknown_task(name),
            }),
        }
    }

    fn unknown_task(&self, name: &str) -> Error {
        let (recent, _) = self.page(json!({"limit": PAGE_SIZE})).unwrap_or_default();
        Error::request(format!("there is no task `{name}` in {}", self.scope()))
            .maybe_hint(did_you_mean(name, recent.iter().map(|task| &task.name)))
            .hint("`stevo tasks` lists them")
    }
}
