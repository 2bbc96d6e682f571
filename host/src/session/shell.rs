//! A shell in a past run's image, with its inputs and environment.

use super::{Drivers, RunOptions};
use crate::engine::{Attempt, Logs, OpenShell, Setup, Slot};
use crate::error::{Error, Result};
use crate::files::private_folder;
use crate::remote::{Downloads, UrlFiles};
use crate::store::{Record, Workspace};
use crate::task::{EngineKind, Image};
use crate::{Plan, Store, Syntax, Task};

impl Record {
    /// The task as it ran on Docker, with its image pinned to the one that it ran in.
    pub fn pinned_task(&self) -> Result<Task> {
        shell_of(self.engine)?;
        let mut task = Task::parse(&self.task.to_string(), Syntax::Json, &self.task_folder)?;
        task.image = Image::Reference(self.image_id.clone());
        Ok(task)
    }
}

/// What Docker has under the same name as a cluster may be another image.
fn shell_of(engine: EngineKind) -> Result<OpenShell> {
    Drivers::default().get(engine)?.shell().ok_or_else(|| {
        Error::request(format!(
            "only a run on Docker has an image to open a shell in, and this is on {engine}"
        ))
    })
}

impl Plan<'_> {
    /// Runs `command` in place of the task's own, joined to this process's stdin and stdout, and
    /// gives its exit code. Nothing is recorded, and what it writes is thrown away.
    pub fn shell(&self, command: &[String], options: &RunOptions) -> Result<i64> {
        let (task, config) = (self.runner.container_task(), self.runner.config());
        let open_shell = shell_of(self.runner.engine())?;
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
            task_index: 0,
        };

        let slot = Slot::new(workspace.folder().join("0"));
        let logs = Logs::new(Default::default(), &mask);
        let scratch = workspace.folder();
        let inputs = private_folder(&slot.root).and_then(|()| {
            let (plan, urls) = self.clone().with_urls_fetched(&UrlFiles::default(), scratch, cancel)?;
            Ok((plan.fetched_input_folder(&Downloads::default(), scratch, cancel)?, urls))
        });
        let (code, is_clean) = match &inputs {
            Ok(((inputs, _), _)) => {
                let attempt = Attempt {
                    plan: self,
                    inputs,
                    argv: command,
                    logs: &logs,
                    time_limit: None,
                    memory_bytes: task.resources.memory_bytes(),
                    cancel,
                };
                open_shell(setup, slot, &attempt)
            }
            Err(error) => (Err(error.clone()), true),
        };
        workspace.close(is_clean);
        code
    }
}
