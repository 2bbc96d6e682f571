//! Keeps results from replacing, or changing, the inputs of the command that makes them.

use std::path::{Path, PathBuf};

use stevo_plugin::value::{Type, Value};

use super::Place;
use crate::error::{Error, Result};
use crate::value::leaves;
use crate::{Plan, Task};

/// Refuses an input that is, or lies in, a result that this call or another would replace. With
/// `force`, a call may update its own input: that is read whole before it is replaced.
///
/// The folder of results comes as it was given and with its links followed. Gives the inputs in it.
pub(super) fn check(
    plan: &Plan,
    [given, real]: [&Path; 2],
    place: Place,
    force: bool,
) -> Result<Vec<PathBuf>> {
    let mut inside = Vec::new();
    for (name, value) in plan.inputs() {
        for leaf in leaves(value) {
            let (Value::File(path) | Value::Dir(path)) = leaf else { continue };
            let refuse = |why: &str| {
                Err(Error::request(format!("input `{name}`: {why}")).hint("choose another --out"))
            };
            let followed = Path::new(path).canonicalize().unwrap_or_else(|_| path.into());
            if place != Place::Top && real.starts_with(&followed) {
                return refuse(&format!(
                    "`{path}` holds --out, so each row's results would change it for the others"
                ));
            }
            for rest in
                [Path::new(path).strip_prefix(given), followed.strip_prefix(real)].into_iter().flatten()
            {
                if is_replaced(plan.runner.task(), rest, place, force) {
                    return refuse(&format!("a result would replace `{path}`"));
                }
                inside.push(real.join(rest));
            }
        }
    }
    Ok(inside)
}

/// `input` is relative to the folder of results.
fn is_replaced(task: &Task, input: &Path, own: Place, force: bool) -> bool {
    let own_folder = own.within("".as_ref());
    let mut names = input.iter();
    let folder: PathBuf = names.by_ref().take(own_folder.iter().count()).collect();
    let is_of_a_call = !matches!(own, Place::Numbered(_)) || folder.to_string_lossy().parse::<u64>().is_ok();
    let output = names.next().and_then(|name| task.outputs.get(name.to_str()?));
    output.filter(|output| is_of_a_call && output.ty.holds_paths()).is_some_and(|output| {
        // Any other result may be null or an empty list, and the input would then be gone.
        let gets_successor = names.next().is_none() && matches!(output.ty, Type::File | Type::Dir);
        !(force && folder == own_folder && gets_successor)
    })
}
