//! What the rest of stevo knows of a kind of engine.

use std::path::Path;

use super::{Attempt, Engine, ImageInfo, Logs, Setup, Slot};
use crate::error::Result;
use crate::event::Cancel;
use crate::plan::Backend;
use crate::store::{Leftover, Store};
use crate::{Map, Plan, Task};

/// A session has one driver of each kind, which keeps the connection that all its tasks share.
/// Making a driver costs nothing and reaches nothing.
pub(crate) trait Driver: Send + Sync {
    fn capabilities(&self) -> Capabilities;

    /// Refuses the settings that it cannot enforce, and gives a line for each that means nothing on it.
    fn check(&self, task: &Task) -> Result<Vec<String>>;

    /// The task as it is planned, and how it is rendered if stevo does not do that.
    fn adapt(&self, task: Task) -> Result<(Task, Option<Backend>)> {
        Ok((task, None))
    }

    /// Reaches the engine, unless an earlier task has, and makes the task's image ready.
    fn connect<'a>(&'a self, setup: Setup<'a>) -> Result<Executor<'a>>;

    /// The document that the engine would be given, for `--dry-run`.
    fn preview(&self, _plan: &Plan, _out: Option<&Path>) -> Result<Option<serde_json::Value>> {
        Ok(None)
    }

    fn shell(&self) -> Option<OpenShell> {
        None
    }

    /// Removes what a dead command left on the engine, and says whether that command used it.
    fn sweep(&self, _leftover: &Leftover, _store: &Store) -> Result<bool> {
        Ok(false)
    }

    /// A line for `stevo doctor`, unless there is nothing that could be wrong.
    fn doctor(&self) -> Option<Result<String>> {
        None
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Capabilities {
    /// Whether tasks use this machine's folders and the caller's secrets. A cluster has its own.
    pub is_local: bool,
    /// Whether a large input is mounted where it is.
    pub mounts_inputs: bool,
    /// Whether stevo lays out the inputs and sets the variables.
    pub stages_inputs: bool,
    /// Whether it can tell which image a task has without starting anything.
    pub has_dry_run: bool,
}

impl Capabilities {
    pub const LOCAL: Self =
        Self { is_local: true, mounts_inputs: true, stages_inputs: true, has_dry_run: true };
    pub const CLUSTER: Self =
        Self { is_local: false, mounts_inputs: false, has_dry_run: false, ..Self::LOCAL };
}

/// Runs `attempt.argv` on this process's own streams. Gives its exit code, and whether all was cleaned up.
pub(crate) type OpenShell = fn(Setup, Slot, &Attempt) -> (Result<i64>, bool);

/// Runs the calls of one task.
pub(crate) enum Executor<'a> {
    Engine(Box<dyn Engine + 'a>),
    Orchestrator(Box<dyn Orchestrator + 'a>),
}

/// A service such as Flyte, which renders, stages, retries and caches for itself.
pub(crate) trait Orchestrator: Sync {
    fn image(&self) -> &ImageInfo;

    /// Gives the results, typed and in declared order. Files are URIs.
    fn call(&self, inputs: &Map, logs: &Logs, cancel: &Cancel) -> Result<Map>;
}
