//! Checks a whole sheet before any row starts.

use indexmap::IndexSet;

use super::MapOptions;
use super::bind::{Binder, Bound};
use super::keys::Keys;
use crate::deliver::Place;
use crate::error::{Error, ErrorKind, Result};
use crate::event::CallId;
use crate::sheet::Rows;
use crate::{Plan, Runner};

const MAX_FAULTS_SHOWN: usize = 10;

#[derive(Default)]
pub(super) struct Checked {
    pub rows: u64,
    pub extra_columns: IndexSet<String>,
}

/// Is given each row's number, the place of its results, and its plan.
pub(super) type Visit<'a> = dyn FnMut(u64, Place, &Plan) -> Result<()> + 'a;

/// Plans each row, and has `check_plan` check it further. Until one is at fault, it then gives it to
/// `each`. The error is the first fault, with the next few as notes.
pub(super) fn check(
    runner: &Runner,
    rows: Rows,
    binder: &Binder,
    options: &MapOptions,
    check_plan: &dyn Fn(Place, &Plan) -> Result<()>,
    each: &mut Visit,
) -> Result<Checked> {
    let (cancel, mut keys) = (&options.run.cancel, Keys::new(&options.key));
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
        let key = keys.of(&row, checked.rows);
        if row.failure.is_some() {
            continue;
        }
        let place = match &key {
            Ok(Some(key)) => Place::Named(key),
            _ => Place::Numbered(CallId(checked.rows)),
        };
        let plan = || Plan::new(runner, &inputs, cancel).map_err(|error| error.maybe_hint(hint));
        match error
            .or(key.clone().err())
            .map_or_else(plan, Err)
            .and_then(|plan| check_plan(place, &plan).map(|()| plan))
        {
            Ok(plan) if faults.is_empty() => each(checked.rows, place, &plan)?,
            Ok(_) => {}
            Err(error) if error.kind() != ErrorKind::Request => {
                return Err(error.about(format_args!("row {}", checked.rows)));
            }
            Err(error) => faults.push(error.about(format_args!("row {} (line {})", checked.rows, row.line))),
        }
        if faults.len() == MAX_FAULTS_SHOWN {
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
