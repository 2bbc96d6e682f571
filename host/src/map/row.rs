//! One row, from its cells to its line in the journal.

use std::sync::Arc;

use serde::ser::{Serialize, SerializeMap, Serializer};
use stevo_plugin::value::Map;

use super::bind::{Binder, Bound};
use super::journal::{Journal, Receipt};
use super::resume::Earlier;
use crate::error::{Error, ErrorKind, Result};
use crate::files::{Folder, Tree};
use crate::run::{Call, Delivery, Lane, Results, Session, check_overlap, first_clash};
use crate::sheet::{ResultKeys, RunReference, SheetRow};
use crate::store::{Exact, Status};
use crate::{Outputs, Plan};

/// How one row of a sheet ended. It serializes as a line of `stevo map`'s output.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Row {
    /// Its number, from 1. The header and blank lines do not count.
    pub number: u64,
    /// Its inputs.
    pub inputs: Map,
    /// The cells that match no input. In a row with over 64 KiB of JSON lists and objects, those are text.
    pub extra: Map,
    /// Its results, or why it has none.
    pub outputs: Result<Outputs>,
    /// Whether the results came from the cache or an earlier `map`.
    pub reused: bool,
    for_next_map: ResultKeys,
}

impl Serialize for Row {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut line = serializer.serialize_map(None)?;
        line.serialize_entry("row", &self.number)?;
        line.serialize_entry(
            "status",
            if self.outputs.is_ok() { &Status::Succeeded } else { &Status::Failed },
        )?;
        line.serialize_entry("inputs", &self.inputs)?;
        self.for_next_map.add_to(&mut line)?;
        match &self.outputs {
            Ok(outputs) => line.serialize_entry("outputs", outputs)?,
            Err(error) => line.serialize_entry("error", &error.to_string())?,
        }
        line.end()
    }
}

/// What all rows of one `map` share.
pub(super) struct RowRunner<'a> {
    pub session: &'a Session<'a>,
    pub binder: &'a Binder<'a>,
    pub journal: Journal,
    pub earlier: &'a Earlier,
    pub run: Arc<RunReference>,
}

impl RowRunner<'_> {
    /// An error is one that stops the whole `map`; a row's own failure is in the row.
    pub fn run(&self, lane: &mut Lane, number: u64, cells: SheetRow) -> Result<Row> {
        let session = self.session;
        let Bound { inputs, extra, error } = self.binder.bind(&cells);
        let plan = match (&cells.failure, error) {
            (Some(why), _) => Err(Error::task(format!("it failed in an earlier step: {why}"))),
            (None, Some(error)) => Err(error),
            (None, None) => Plan::new(session.runner, &inputs, &session.options.cancel),
        };
        let for_next_map = self.binder.result_keys(cells, &inputs, &extra, Arc::clone(&self.run));
        let inputs = plan.as_ref().map_or_else(|_| inputs.into_given(), |plan| plan.inputs().clone());
        let mut row =
            Row { number, inputs, extra, outputs: Ok(Outputs::default()), reused: false, for_next_map };
        let mut call = Call::new(Some(number), session.options.force);

        if let Err(error) = plan.and_then(|plan| self.call(lane, &plan, &mut row, &mut call)) {
            if matches!(error.kind(), ErrorKind::Engine | ErrorKind::System | ErrorKind::Cancelled) {
                return Err(error.about(format_args!("row {number}")));
            }
            row.outputs = Err(error.reworded(|text| session.mask.message(text)));
            self.journal.add(session, &row, &call, None)?;
        }
        Ok(row)
    }

    /// The journal's line comes before the files appear, so that a kill between the two leaves
    /// nothing in `--out` that `--resume` does not know to be its own.
    fn call(&self, lane: &mut Lane, plan: &Plan, row: &mut Row, call: &mut Call) -> Result<()> {
        let (session, task) = (self.session, self.session.runner.task());
        session.out.iter().try_for_each(|out| check_overlap(plan, out, call.row, call.replaces))?;
        let inputs = session.digest_inputs(plan)?;
        call.key = session.cache()?.map(|_| session.key(&inputs)).transpose()?;
        let target = session.result_folder(call.row);
        let number = row.number;
        let mut witness = |call: &Call, delivery: &Delivery, earlier: Option<Receipt>| {
            (row.outputs, row.reused) =
                (Ok(delivery.values.clone()), earlier.is_some() || call.cached_from.is_some());
            let mut receipt = match earlier {
                Some(receipt) => receipt,
                None => Receipt {
                    key: session.key(&inputs)?.digest,
                    origin: format!("{}/{number}", session.id()),
                    files: None,
                    parts: Vec::new(),
                    exact: Exact::of(&delivery.values),
                },
            };
            if let Some((whole, parts)) = delivery.fingerprints()? {
                (receipt.files, receipt.parts) = (Some((delivery.target.clone(), whole)), parts);
            }
            self.journal.add(session, row, call, Some(&receipt))
        };

        if !self.earlier.is_empty()
            && let Some((Results { values, files }, receipt)) =
                self.earlier.claim(session, &session.key(&inputs)?.digest, number)
        {
            let delivery = match &receipt.files {
                Some((folder, _)) if *folder == target => Delivery::in_place(session, values, call.row),
                _ => Delivery::prepare(session, Results { values, files: shareable(files) }, call.row)?,
            };
            witness(call, &delivery, Some(receipt))?;
            return delivery.commit(call.replaces).map(drop);
        }
        if let Some(clash) =
            session.out.as_ref().filter(|_| !call.replaces).and_then(|_| first_clash(task, &target))
        {
            call.replaces = self.earlier.made(task, number, &target);
            if !call.replaces {
                return Err(clash);
            }
        }
        lane.call(plan, call, &mut |call, delivery| witness(call, delivery, None)).map(drop)
    }
}

/// A resumed run links the earlier one's files, so that `gc` may remove that run.
fn shareable(mut folder: Folder) -> Folder {
    for entry in folder.entries.values_mut() {
        match entry {
            Tree::File(file) => Arc::make_mut(file).disposable = true,
            Tree::Folder(inner) => *inner = Arc::new(shareable(Folder::clone(inner))),
            Tree::Bytes(_) => {}
        }
    }
    folder
}
