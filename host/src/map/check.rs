//! Checks a whole sheet before any row starts.

use std::path::Path;

use indexmap::IndexSet;

use super::MapOptions;
use super::bind::{Binder, Bound};
use super::resume::Earlier;
use crate::error::{Error, ErrorKind, Result};
use crate::remote::uri_in;
use crate::run::{check_overlap, first_clash};
use crate::sheet::Rows;
use crate::{Plan, Runner};

const MOST_FAULTS_SHOWN: usize = 10;

#[derive(Default)]
pub(super) struct Checked {
    pub rows: u64,
    pub extra_columns: IndexSet<String>,
}

/// Plans each row and gives it to `each`. The error is the first fault, with the next few as notes.
pub(super) fn check(
    runner: &Runner,
    rows: Rows,
    binder: &Binder,
    options: &MapOptions,
    earlier: &Earlier,
    each: &mut dyn FnMut(u64, &Plan) -> Result<()>,
) -> Result<Checked> {
    let (task, cancel) = (runner.task(), &options.run.cancel);
    let out = options.run.out.as_deref().filter(|out| out.exists() || uri_in(out).is_some());
    let check_folder = |out: &Path, plan: &Plan, number: u64| {
        check_overlap(plan, out, Some(number), options.run.force)?;
        if options.run.force {
            return Ok(());
        }
        let folder = out.join(number.to_string());
        let clash = first_clash(task, &folder).filter(|_| !earlier.made(task, number, &folder));
        clash.map_or(Ok(()), |clash| {
            Err(if options.resume { clash } else { clash.hint("or pass --resume to go on from there") })
        })
    };
    let mut checked = Checked::default();
    let mut faults: Vec<Error> = Vec::new();
    for row in rows {
        cancel.check()?;
        let row = match row {
            Ok(row) => row,
            Err(error) => {
                faults.push(error);
                break;
            }
        };
        checked.rows += 1;
        let Bound { inputs, extra, error } = binder.bind(&row);
        let hint = missing_column(runner, &inputs, &extra);
        checked.extra_columns.extend(extra.into_keys());
        if row.failure.is_some() {
            continue;
        }
        let plan = error
            .map_or_else(|| Plan::new(runner, &inputs, cancel).map_err(|error| error.maybe_hint(hint)), Err);
        match plan
            .and_then(|plan| out.map_or(Ok(()), |out| check_folder(out, &plan, checked.rows)).map(|()| plan))
        {
            Ok(plan) if faults.is_empty() => each(checked.rows, &plan)?,
            Ok(_) => {}
            Err(error) if error.kind() != ErrorKind::Request => {
                return Err(error.about(format_args!("row {}", checked.rows)));
            }
            Err(error) => faults.push(error.about(format_args!("row {} (line {})", checked.rows, row.line))),
        }
        if faults.len() == MOST_FAULTS_SHOWN {
            break;
        }
    }
    let mut faults = faults.into_iter();
    faults.next().map_or(Ok(checked), |first| {
        Err(faults.fold(first, |first, next| first.note(format!("also {}", next.message()))))
    })
}

/// A hint, if a required input has no column and one of the carried ones may be meant for it.
fn missing_column(
    runner: &Runner,
    inputs: &crate::Inputs,
    extra: &stevo_plugin::value::Map,
) -> Option<String> {
    let (name, _) =
        runner.task().inputs.iter().find(|(name, input)| input.is_required() && !inputs.has(name))?;
    Some(match crate::wording::closest(name, extra.keys()) {
        Some(column) => format!("or rename the column `{column}` to `{name}`"),
        None => format!("or add a column `{name}`"),
    })
}
