//! What is worth saying about a task before it runs.

use crate::error::Result;
use crate::quote::{HiddenFailure, hidden_failure};
use crate::{Runner, Task};

impl Runner {
    /// Refuses the settings that its engine cannot enforce. It gives a line for each setting that
    /// means nothing there, and for each likely mistake in the command. No engine need be running.
    pub fn check(&self) -> Result<Vec<String>> {
        let task = self.task();
        let mut lines = self.engine().check(task)?;
        // The caller cannot edit a registered task.
        if !task.is_registered() {
            lines.extend(lenient_shell(task));
            lines.extend(task.flytekit_folders());
        }
        Ok(lines)
    }
}

fn lenient_shell(task: &Task) -> Option<String> {
    let (options, script) = task.shell_command()?;
    let how = match hidden_failure(&options, &script)? {
        HiddenFailure::InPipe => "a pipe without `pipefail`",
        HiddenFailure::BeforeLastCommand => "several commands without `-e`",
    };
    Some(format!("`command` has {how}, which can hide a failure: write it as `script`, which is strict"))
}
