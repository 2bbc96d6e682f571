//! A `script` as a command that a cluster can run, with no help from stevo.

use std::borrow::Cow;

use stevo_plugin::value::Type;
use stevo_syntax::placeholder::{Meaning, Placeholder};

use crate::engine::{SecretValues, environment};
use crate::plan::replace_placeholders;
use crate::quote::shell_quote;
use crate::task::{Layout, Task};

/// The task with an entrypoint, a command and variables in place of its script. None if it has no script.
pub(crate) fn lower_script(task: &Task) -> Option<Task> {
    // Kubernetes turns `$$` in an argument into `$`.
    let script = with_paths(task, task.script.as_ref()?).replace("$$", "$$$$");
    let mut lowered = task.clone_with_command(&script);
    lowered.script = None;
    lowered.env_vars =
        environment(task, task.resources.cores(), task.resources.memory_bytes(), &SecretValues::default());
    let home_setup = lowered.set_scratch_home();
    // A spec has no working folder, and a task with no outputs may have no output folder.
    let folder = match lowered.workdir.take() {
        Some(folder) => shell_quote(&folder).into_owned(),
        None if task.outputs.is_empty() => "\"$HOME\"".to_owned(),
        None => shell_quote(&task.output_data_dir).into_owned(),
    };
    lowered.entrypoint = Some(task.launcher(&format!("{home_setup}cd {folder} || exit; ")));
    Some(lowered)
}

pub(super) fn without_script(task: &Task) -> Cow<'_, Task> {
    lower_script(task).map_or(Cow::Borrowed(task), Cow::Owned)
}

/// The input that `placeholder` asks the path of, if it does.
pub(super) fn path_input<'a>(task: &Task, placeholder: &Placeholder<'a>) -> Option<&'a str> {
    let Meaning::Input(name) = placeholder.meaning else { return None };
    let ty = &task.inputs.get(name)?.ty;
    placeholder.filters.map_or(ty.holds_paths(), |filters| filters == "path").then_some(name)
}

/// Where a cluster puts the input, if that is one path, the same in each run, and needs no quoting.
pub(super) fn fixed_path(task: &Task, name: &str) -> Option<String> {
    let ty = &task.inputs[name].ty;
    let is_fixed = match ty.required() {
        Type::File => task.file_input_layout == Layout::Direct,
        Type::Dir => true,
        _ => !ty.holds_paths(),
    };
    Some(format!("{}/{name}", task.input_data_dir)).filter(|path| is_fixed && shell_quote(path) == **path)
}

/// A cluster would put a file's URI in place of its placeholder.
fn with_paths(task: &Task, script: &str) -> String {
    replace_placeholders(script, |placeholder| fixed_path(task, path_input(task, placeholder)?))
}
