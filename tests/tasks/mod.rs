//! Task files, inputs, rendering and outputs.

mod cases;
mod commands;
mod examples;
mod files;
mod inputs;
mod outputs;
mod quoting;
mod urls;
mod wasi;

use serde_json::Value as Json;

use crate::support::Project;

impl Project {
    /// Writes `task.toml` for the WASI engine. Unlike in [`wasi_task`](Self::wasi_task), an argument
    /// may hold spaces.
    pub fn toolbox(&self, steps: &[&[&str]], rest: &str) -> &Self {
        let arguments = serde_json::json!(steps.join(&";"));
        self.wasi_task("task.toml", "", &format!("arguments = {arguments}\n{rest}"))
    }

    /// What `--dry-run` prints for `task.toml`.
    #[track_caller]
    pub fn preview(&self, arguments: &[&str]) -> Json {
        self.run(&[&["run", "task.toml", "--dry-run"], arguments].concat()).json()
    }
}
