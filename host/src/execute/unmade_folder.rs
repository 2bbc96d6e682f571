//! The hint for a task that took its Dir output to be there already.

use stevo_plugin::value::Type;

use super::view::View;
use crate::engine::Slot;
use crate::files::Folder;
use crate::{Plan, shell_quote};

/// Says how to make the output `name`, if it is a Dir and is not there.
pub(super) fn hint(plan: &Plan, view: &View, name: &str) -> Option<String> {
    let output = &view.task.outputs[name];
    let path = format!("{}/{}", view.task.output_data_dir, plan.output_paths.of(name, output));
    let is_dir = *output.ty.required() == Type::Dir && output.glob.is_none();
    (is_dir && matches!(view.load(path.as_ref()), Ok(None))).then(|| {
        format!("the task must make the Dir `{name}` itself: start with `mkdir -p {}`", shell_quote(&path))
    })
}

/// The same for a task that failed, if its `stderr` names a path in such an output.
pub(super) fn hint_from_log(plan: &Plan, slot: &Slot, stderr: &str) -> Option<String> {
    let view = View { task: plan.runner.task(), inputs: &Folder::default(), slot };
    let outputs = view.task.outputs.iter();
    let mut named =
        outputs.filter(|(name, output)| stderr.contains(&format!("{}/", plan.output_paths.of(name, output))));
    named.find_map(|(name, _)| hint(plan, &view, name))
}
