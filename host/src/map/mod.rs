//! One call for each row of a sheet: a bounded stream of what `run` does once.

mod bind;
mod check;
mod journal;
mod order;
mod pool;
mod resume;
mod row;

use std::sync::Arc;

use bind::Binder;
use journal::Journal;
use order::InOrder;
use resume::{Earlier, Lineage};
pub use row::Row;
use row::RowRunner;

use crate::error::{Error, Result};
use crate::event::Event;
use crate::run::{RunOptions, Session, check_out_folder};
use crate::sheet::{ReadOptions, RunReference, Sheet, Source};
use crate::store::{RowCounts, RunKind};
use crate::{Inputs, Plan, Runner, Store};

/// With no more rows than this, what a worker sets up for itself costs more than it saves.
const FEW_ROWS: u64 = 8;

/// How to run a task over a sheet.
#[derive(Clone, Default)]
pub struct MapOptions {
    /// How to run each row. Its `out` gets a folder for each.
    pub run: RunOptions,
    /// How many rows run at once; by default, what the engine's cores and memory hold.
    pub jobs: Option<usize>,
    /// Whether the first row that fails stops the rest.
    pub fail_fast: bool,
    /// Whether rows that succeeded before, with the same task and inputs, are taken over.
    pub resume: bool,
    /// Whether the rows of a table that start with an unquoted `#` are dropped. Otherwise they are an error.
    pub skip_comments: bool,
}

/// How a `map` ended.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Summary {
    /// The run's id in the [`Store`].
    pub run: String,
    /// How many rows ended in each way.
    pub rows: RowCounts,
    /// The numbers of those that failed.
    pub failed_rows: Vec<u64>,
    /// Whether a row failed because a plugin broke.
    pub plugin_broke: bool,
    /// Whether `fail_fast` kept rows from ending.
    pub stopped_early: bool,
}

impl Runner {
    /// Runs the task once for each row, and gives the rows to `sink` in order as they end. `common`
    /// applies to every row. A failed row is no error here: see the [`Summary`].
    pub fn map(
        &self,
        sheet: Sheet,
        common: &Inputs,
        options: &MapOptions,
        mut sink: impl FnMut(Row) -> Result<()> + Send,
    ) -> Result<Summary> {
        let task = self.task();
        self.engine().check(task)?;
        options.run.out.iter().try_for_each(|out| check_out_folder(self, out))?;
        let (mut source, binder) = self.open_sheet(sheet, common, options)?;
        let store = Store::new(self.config());
        let lineage = Lineage::find(&store, task, source.file(), options.run.out.as_deref());
        let earlier = if options.resume { Earlier::load(&store, &lineage) } else { Earlier::default() };
        let checked = source.preview().map(|rows| {
            let checked = rows
                .and_then(|rows| check::check(self, rows, &binder, options, &earlier, &mut |_, _| Ok(())));
            checked.map_err(|error| error.about(source.name()))
        });
        let checked = checked.transpose()?;
        let total = checked.as_ref().map(|checked| checked.rows);
        let many_calls = total.is_none_or(|rows| rows > if task.reusable.is_some() { 1 } else { FEW_ROWS });

        let own = RunOptions { cancel: options.run.cancel.child(), ..options.run.clone() };
        Session::open(self, &own, many_calls, |session| {
            let mut record = session.new_record(RunKind::Map)?;
            session.begin(&record)?;
            lineage.join(session.id())?;
            let run = Arc::new(RunReference { id: record.id.clone(), store: store.home().to_owned() });
            let runner = RowRunner {
                session,
                binder: &binder,
                journal: Journal::create(session)?,
                earlier: &earlier,
                run,
            };
            let lanes = pool::parallelism(session, options.jobs)
                .min(total.map_or(usize::MAX, |rows| rows.max(1) as usize));
            let extra_columns = Vec::from_iter(checked.into_iter().flat_map(|checked| checked.extra_columns));
            options.run.observer.notify(Event::Mapping { rows: total, extra_columns: &extra_columns });
            tracing::debug!("running {lanes} rows at once");

            let order = InOrder::new(&mut sink, Summary { run: record.id.clone(), ..Summary::default() });
            let reached_end = pool::run_all(&runner, move || source.rows(), lanes, options, &order);
            let (summary, flushed) = order.finish();
            record.rows = Some(summary.rows);
            let reached_end = match reached_end.and_then(|reached| flushed.map(|()| reached)) {
                // The next map in a pipe takes a record with no error for one that reached its last row.
                Ok(false) => {
                    session.end(&mut record, Err(Error::task("stopped by --fail-fast"))).unwrap_or(false)
                }
                ended => session.end(&mut record, ended)?,
            };
            if reached_end && summary.rows.failed == 0 {
                lineage.replace(session.id())?;
            }
            Ok(Summary { stopped_early: !reached_end, ..summary })
        })
    }

    /// Checks a sheet and gives each row's plan to `each`, with its number. Nothing is started.
    pub fn plan_rows(
        &self,
        sheet: Sheet,
        common: &Inputs,
        options: &MapOptions,
        mut each: impl FnMut(u64, &Plan) -> Result<()>,
    ) -> Result<()> {
        let (source, binder) = self.open_sheet(sheet, common, options)?;
        let name = source.name();
        let options = MapOptions { run: RunOptions { out: None, ..options.run.clone() }, ..options.clone() };
        let rows = source.open().map_err(|error| error.about(&name))?;
        check::check(self, rows, &binder, &options, &Earlier::default(), &mut each)
            .map(drop)
            .map_err(|error| error.about(name))
    }

    fn open_sheet<'a>(
        &'a self,
        sheet: Sheet,
        common: &'a Inputs,
        options: &MapOptions,
    ) -> Result<(Source, Binder<'a>)> {
        let (columns, observer) = (self.task().inputs.keys().cloned().collect(), &options.run.observer);
        let reading =
            ReadOptions { columns, skip_comments: options.skip_comments, observer: observer.clone() };
        let source = Source::new(sheet, reading)?;
        let binder = Binder::new(self.task(), common, &source.folder(), observer.clone());
        Ok((source, binder))
    }
}
