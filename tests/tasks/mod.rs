//! Task files, inputs, rendering and outputs.

mod cases;
mod commands;
mod examples;
mod files;
mod inputs;
mod outputs;
mod quoting;
mod wasi;

use std::path::Path;
use std::process::Command;

use serde_json::Value as Json;

use crate::support::Project;

impl Project {
    /// Writes `task.toml` for the WASI engine. Unlike in [`wasi_task`](Self::wasi_task), an argument
    /// may hold spaces.
    pub fn toolbox(&self, steps: &[&[&str]], rest: &str) -> &Self {
        let arguments = serde_json::json!(steps.join(&";"));
        self.wasi_task("task.toml", "", &format!("arguments = {arguments}\n{rest}"))
    }

    /// `sh`, with the `stevo` that is being tested first on its PATH.
    pub fn shell(&self, script: &str) -> Command {
        let stevo = self.stevo(&[]);
        let folder = Path::new(stevo.get_program()).parent().unwrap();
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).current_dir(self.path(""));
        shell.env("PATH", format!("{}:{}", folder.display(), std::env::var("PATH").unwrap()));
        for (name, value) in stevo.get_envs() {
            match value {
                Some(value) => shell.env(name, value),
                None => shell.env_remove(name),
            };
        }
        shell
    }

    /// What `--dry-run` prints for `task.toml`.
    #[track_caller]
    pub fn preview(&self, arguments: &[&str]) -> Json {
        self.run(&[&["run", "task.toml", "--dry-run"], arguments].concat()).json()
    }
}
