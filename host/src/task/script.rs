//! `script`, and the entrypoint, command, working folder and variables that it stands for.
//!
//! Engines get the task that [`Task::for_container`] gives, so none of them knows of scripts.

use super::Task;
use super::read::word;
use super::shell_command::awaits_script;
use crate::document::{Fields, Mismatch, Node};

/// What comes before the script in its command. Records show it, and it runs as it is wherever there is bash.
const STRICT_BASH: [&str; 4] = ["bash", "-euo", "pipefail", "-c"];

/// Gets the command as its arguments, so the script is `$5`. It starts no process but the shell that
/// replaces it. Without `inherit_errexit`, which bash has had since 4.4, `$(false; true)` would succeed.
const CHOOSE_SHELL: &str = "\
    command -v bash >/dev/null && exec bash -euo pipefail -c \"shopt -s inherit_errexit 2>/dev/null || :; $5\" script; \
    command set -o pipefail 2>/dev/null && exec /bin/sh -euo pipefail -c \"$5\" script; \
    echo 'stevo: this image has no bash, and its sh has no pipefail, so a failure in a pipe would go unseen. \
    Add bash to the image, or use `command` in place of `script`.' >&2; exit 126";

/// Folders that any user may write to, that each container has to itself, and that a warm container
/// clears between rows. The second is there even if the image has no `/tmp`.
const HOMES: [&str; 2] = ["/tmp", "/dev/shm"];

pub(super) fn read(node: &Node) -> Result<String, Mismatch> {
    let script = word(node)?;
    let shebang = script.trim_start().strip_prefix("#!").and_then(|rest| rest.lines().next());
    match shebang {
        Some(line) if !line.split(['/', ' ']).any(|name| matches!(name.trim(), "sh" | "bash")) => Err(node
            .mismatch(format!("always runs in bash or sh, and this one starts with `#!{line}`"))
            .hint("call the other language from the script, as in `python3 - <<'END'`")),
        _ => Ok(script),
    }
}

/// Refuses the keys that cannot stand beside a script.
pub(super) fn check(task: &Task, fields: Fields) -> Result<(), Mismatch> {
    if task.script.is_none() {
        return Ok(());
    }
    for (key, words) in [("command", &task.command), ("arguments", &task.arguments)] {
        if !words.is_empty() {
            return Err(fields.refuse(key, "cannot stand beside `script`").hint("keep one of the two"));
        }
    }
    if task.entrypoint.as_deref().is_some_and(awaits_script) {
        return Err(fields
            .refuse("entrypoint", "would take the shell that runs `script` for its own script")
            .hint("remove it, since `script` starts a shell itself"));
    }
    Ok(())
}

impl Task {
    /// The task with its `script` turned into keys that any container engine takes. None if it has no script.
    pub(crate) fn for_container(&self) -> Option<Self> {
        let mut task = self.clone_with_command(self.script.as_ref()?);
        task.workdir.get_or_insert_with(|| self.output_data_dir.clone());
        let setup = task.set_scratch_home();
        task.entrypoint = Some(self.launcher(&setup));
        Some(task)
    }

    /// A copy whose command is `script` in a strict shell.
    pub(crate) fn clone_with_command(&self, script: &str) -> Self {
        let command = STRICT_BASH.into_iter().chain([script]).map(str::to_owned).collect();
        Self { command, ..self.clone() }
    }

    /// The task's own entrypoint, and then a shell that runs `setup` and the script.
    pub(crate) fn launcher(&self, setup: &str) -> Vec<String> {
        let shell = ["/bin/sh", "-c", &format!("{setup}{CHOOSE_SHELL}"), "stevo"].map(str::to_owned);
        [self.entrypoint.as_deref().unwrap_or_default(), &shell].concat()
    }

    /// Sets HOME, unless the task does. Gives shell code that takes another folder if that one is not writable.
    pub(crate) fn set_scratch_home(&mut self) -> String {
        if self.env_vars.contains_key("HOME") {
            return String::new();
        }
        let [usual, other] = HOMES;
        let home = if self.output_data_dir == usual { other } else { usual };
        self.env_vars.insert("HOME".to_owned(), home.to_owned());
        format!("[ -w \"$HOME\" ] || HOME={other}; ")
    }
}
