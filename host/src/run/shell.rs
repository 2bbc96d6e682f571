//! A shell in a past run's image, with its inputs and environment.

use std::io::BufRead;

use stevo_plugin::value::Map;

use super::RunOptions;
use crate::engine::{Attempt, Logs, Slot, docker};
use crate::error::{Error, OnPath, Result};
use crate::files::private_folder;
use crate::remote::Downloads;
use crate::store::{Record, RunKind, Workspace};
use crate::task::EngineKind;
use crate::task::Image;
use crate::{Plan, Store, Syntax, Task};

impl Record {
    /// The task as it ran, with its image pinned to the one that it ran in.
    pub fn pinned_task(&self) -> Result<Task> {
        let mut task = Task::parse(&self.task.to_string(), Syntax::Json, &self.task_folder)?;
        if self.engine == EngineKind::Docker {
            task.image = Image::Reference(self.image_id.clone());
        }
        Ok(task)
    }
}

impl Store {
    /// The inputs of a run, or of one row of a `map`.
    pub fn inputs_of(&self, record: &Record, row: Option<u64>) -> Result<Map> {
        let inputs = match (record.kind, row) {
            (RunKind::Run, None) => record.inputs.clone(),
            (RunKind::Run, Some(_)) => return Err(Error::request(format!("run {} has no rows", record.id))),
            (RunKind::Map, None) => {
                return Err(Error::request(format!("run {} is a map", record.id)).hint("pick a --row"));
            }
            (RunKind::Map, Some(row)) => {
                let path = self.rows_file(&record.id);
                let lines =
                    std::io::BufReader::new(std::fs::File::open(&path).on_path("read", &path)?).lines();
                let mut rows = lines
                    .map_while(Result::ok)
                    .filter_map(|line| serde_json::from_str::<serde_json::Value>(&line).ok());
                let found = rows.find(|entry| entry["row"] == row);
                found.ok_or_else(|| Error::request(format!("run {} has no row {row}", record.id)))?["inputs"]
                    .take()
            }
        };
        serde_json::from_value(inputs).on_path("read", &self.run_folder(&record.id))
    }
}

impl Plan<'_> {
    /// Runs `command` in place of the task's own, joined to this process's stdin and stdout, and
    /// gives its exit code. Nothing is recorded, and what it writes is thrown away.
    pub fn shell(&self, command: &[String], options: &RunOptions) -> Result<i64> {
        let (task, config) = (self.runner.task(), self.runner.config());
        if self.runner.engine() != EngineKind::Docker {
            return Err(Error::request("only a run on Docker has an image to open a shell in"));
        }
        let (secrets, mask) = options.secrets.resolve(task)?;
        let workspace = Workspace::open(&Store::new(config))?;
        let (setup, cancel) = (options.setup(self.runner, &secrets, &workspace), &options.cancel);

        let slot = Slot::new(workspace.folder().join("0"));
        let logs = Logs::new(Default::default(), &mask);
        let inputs = private_folder(&slot.root)
            .and_then(|()| slot.reset(task))
            .and_then(|()| self.fetched_input_folder(&Downloads::default(), workspace.folder(), cancel));
        let (code, is_clean) = match &inputs {
            Ok((inputs, _)) => {
                let attempt =
                    Attempt { plan: self, inputs, argv: command, logs: &logs, time_limit: None, cancel };
                docker::open_shell(setup, slot, &attempt)
            }
            Err(error) => (Err(error.clone()), true),
        };
        workspace.close(is_clean);
        code
    }
}
