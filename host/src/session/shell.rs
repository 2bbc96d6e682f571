//! A shell in a past run's image, with its inputs and environment.

use super::RunOptions;
use crate::engine::{Attempt, Logs, Setup, Slot, docker};
use crate::error::{Error, Result};
use crate::files::private_folder;
use crate::remote::Downloads;
use crate::store::{Record, Workspace};
use crate::task::{EngineKind, Image};
use crate::{Plan, Store, Syntax, Task};

impl Record {
    /// The task as it ran on Docker, with its image pinned to the one that it ran in.
    pub fn pinned_task(&self) -> Result<Task> {
        require_docker(self.engine)?;
        let mut task = Task::parse(&self.task.to_string(), Syntax::Json, &self.task_folder)?;
        task.image = Image::Reference(self.image_id.clone());
        Ok(task)
    }
}

/// What Docker has under the same name as a cluster may be another image.
fn require_docker(engine: EngineKind) -> Result<()> {
    match engine {
        EngineKind::Docker => Ok(()),
        other => Err(Error::request(format!(
            "only a run on Docker has an image to open a shell in, and this is on {other}"
        ))),
    }
}

impl Plan<'_> {
    /// Runs `command` in place of the task's own, joined to this process's stdin and stdout, and
    /// gives its exit code. Nothing is recorded, and what it writes is thrown away.
    pub fn shell(&self, command: &[String], options: &RunOptions) -> Result<i64> {
        let (task, config) = (self.runner.container_task(), self.runner.config());
        require_docker(self.runner.engine())?;
        let (secrets, mask) = options.secrets.resolve(task)?;
        let workspace = Workspace::open(&Store::new(config))?;
        let (observer, cancel) = (&options.observer, &options.cancel);
        let (secrets, out, many_calls, is_dry_run) = (&secrets, None, false, false);
        let setup = Setup {
            task,
            config,
            out,
            secrets,
            workspace: &workspace,
            observer,
            cancel,
            many_calls,
            is_dry_run,
        };

        let slot = Slot::new(workspace.folder().join("0"));
        let logs = Logs::new(Default::default(), &mask);
        let inputs = private_folder(&slot.root)
            .and_then(|()| self.fetched_input_folder(&Downloads::default(), workspace.folder(), cancel));
        let (code, is_clean) = match &inputs {
            Ok((inputs, _)) => {
                let attempt = Attempt {
                    plan: self,
                    inputs,
                    argv: command,
                    logs: &logs,
                    time_limit: None,
                    memory_bytes: task.resources.memory_bytes(),
                    cancel,
                };
                docker::open_shell(setup, slot, &attempt)
            }
            Err(error) => (Err(error.clone()), true),
        };
        workspace.close(is_clean);
        code
    }
}
