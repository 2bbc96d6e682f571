//! Keeps results from replacing the inputs of the command that makes them.

use std::path::Path;

use stevo_plugin::value::{Type, Value};

use crate::error::{Error, Result};
use crate::remote::uri_in;
use crate::value::leaves;
use crate::{Plan, Task};

/// Refuses an input that is, or lies in, a result in `out` that this call or another row would replace.
/// With `force`, a call may update its own input: that is read whole before it gives way to a successor.
pub(crate) fn check_overlap(plan: &Plan, out: &Path, row: Option<u64>, force: bool) -> Result<()> {
    let task = plan.runner.task();
    let given = if uri_in(out).is_some() { Ok(out.to_owned()) } else { std::path::absolute(out) };
    let (given, real) = (given.ok(), out.canonicalize().ok());
    let is_lost = |path: &Path, out: Option<&Path>| {
        let place = path.strip_prefix(out?).ok().and_then(|rest| Place::of(task, rest, row.is_some()))?;
        (!(force && place.row == row && place.gets_successor)).then_some(())
    };
    for (name, value) in plan.inputs() {
        for leaf in leaves(value) {
            let (Value::File(path) | Value::Dir(path)) = leaf else { continue };
            let path = Path::new(path);
            let by_links = || is_lost(&path.canonicalize().ok()?, real.as_deref());
            if is_lost(path, given.as_deref()).or_else(by_links).is_some() {
                let message = format!("input `{name}`: a result would replace `{}`", path.display());
                return Err(Error::request(message).hint("choose another --out"));
            }
        }
    }
    Ok(())
}

/// A path that a result takes.
struct Place {
    row: Option<u64>,
    /// Whether it is a whole result, and one that cannot be null or an empty list.
    gets_successor: bool,
}

impl Place {
    fn of(task: &Task, below_out: &Path, has_rows: bool) -> Option<Self> {
        let mut names = below_out.iter().filter_map(|name| name.to_str());
        let row = if has_rows { Some(names.next()?.parse().ok()?) } else { None };
        let output = task.outputs.get(names.next()?).filter(|output| output.ty.holds_paths())?;
        Some(Self {
            row,
            gets_successor: names.next().is_none() && matches!(output.ty, Type::File | Type::Dir),
        })
    }
}
