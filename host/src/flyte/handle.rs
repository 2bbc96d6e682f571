//! A registered task that is fetched when it is first used.

use std::sync::{Mutex, OnceLock};

use super::Client;
use super::settings::variable;
use crate::Task;
use crate::error::{Error, Result};
use crate::runtime::lock;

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
    pub(super) fn of_enclosing_task() -> Result<String> {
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
    pub(super) fn new(client: Client, name: &str, version: Version) -> Self {
        Self { client, name: name.to_owned(), version, task: OnceLock::new(), fetching: Mutex::default() }
    }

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
