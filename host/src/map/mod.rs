//! One call for each row of a sheet: a bounded stream of what `run` does once.

mod bind;
mod check;
mod feed;
mod keys;
mod order;
mod row;

use std::sync::Arc;

use bind::Binder;
use feed::Feed;
pub use row::Row;

use crate::deliver::Place;
use crate::error::{Error, Result};
use crate::event::Event;
use crate::session::{Opening, Preview, RunOptions, Summary, with_previewer};
use crate::sheet::{ReadOptions, RunReference, Sheet, Source};
use crate::store::RunKind;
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
    /// The same as `run.resume`.
    pub resume: bool,
    /// The columns whose cells name each row, and its folder of results. Without any, its number does.
    pub key: Vec<String>,
    /// Whether the rows of a table that start with an unquoted `#` are dropped. Otherwise they are an error.
    pub skip_comments: bool,
}

impl MapOptions {
    fn for_rows(&self) -> RunOptions {
        RunOptions { resume: self.resume || self.run.resume, ..self.run.clone() }
    }
}

impl Runner {
    /// Runs the task once for each row, and gives the rows to `sink` in order as they end. `common`
    /// applies to every row. A failed row is no error here: see the [`Summary`].
    pub fn map(
        &self,
        sheet: Sheet,
        common: &Inputs,
        options: &MapOptions,
        sink: impl FnMut(Row) -> Result<()> + Send,
    ) -> Result<Summary> {
        let (task, cancel) = (self.task(), &options.run.cancel);
        self.engine().check(task)?;
        let mut opening = Opening::new(self.config(), &options.for_rows())?;
        let common = &common.for_runner(self)?;
        let (mut source, binder) = self.open_sheet(sheet, common, options)?;
        let check_out = |place: Place, plan: &Plan| {
            opening.out.iter().try_for_each(|out| out.check_call(plan, place, cancel).map(drop))
        };
        let checked = source.preview().map(|rows| {
            let checked = rows.and_then(|rows| {
                check::check(self, rows, &binder, options, &check_out, &mut |_, _, _| Ok(()))
            });
            checked.map_err(|error| error.about(source.name()))
        });
        let checked = checked.transpose()?;
        let total = checked.as_ref().map(|checked| checked.rows);
        opening.has_many_calls =
            total.is_none_or(|rows| rows > if task.reusable.is_some() { 1 } else { FEW_ROWS });
        opening.jobs = options.jobs;

        let session = opening.open(RunKind::Map)?;
        let reached_end = session.prepare(self).and_then(|()| {
            let extra_columns = Vec::from_iter(checked.into_iter().flat_map(|checked| checked.extra_columns));
            options.run.observer.notify(Event::Mapping { rows: total, extra_columns: &extra_columns });
            let store = Store::new(self.config()).home().to_owned();
            let run = Arc::new(RunReference { id: session.id().to_owned(), store });
            let reached_end = Feed { session: &session, runner: self, binder: &binder, options, run }
                .run_all(source, sink)?;
            if let Some(out) = session.out().filter(|_| reached_end && session.drain().rows.failed == 0) {
                let rescued = Store::new(self.config()).run_folder(session.id()).join("removed");
                out.remove_stale(task, &rescued, &options.run.observer, cancel)?;
            }
            Ok(reached_end)
        });
        // The next map in a pipe takes a record with no error for one that reached its last row.
        let stopped = matches!(reached_end, Ok(false)).then(|| Error::task("stopped by --fail-fast"));
        let summary = session.end(None, reached_end.as_ref().err().or(stopped.as_ref()));
        Ok(Summary { stopped_early: !reached_end?, ..summary? })
    }

    /// Checks a sheet and gives each row's plan to `each`, with its number. Nothing is started.
    pub fn plan_rows(
        &self,
        sheet: Sheet,
        common: &Inputs,
        options: &MapOptions,
        mut each: impl FnMut(u64, &Plan) -> Result<()>,
    ) -> Result<()> {
        self.visit_rows(sheet, common, options, &mut |number, _, plan| each(number, plan))
    }

    /// The same with each row's key and [preview](Plan::preview), which says what would be reused.
    pub fn preview_rows(
        &self,
        sheet: Sheet,
        common: &Inputs,
        options: &MapOptions,
        mut each: impl FnMut(u64, Option<&str>, Preview) -> Result<()>,
    ) -> Result<()> {
        with_previewer(self, &options.for_rows(), |previewer| {
            self.visit_rows(sheet, common, options, &mut |number, place, plan| {
                each(number, place.key(), previewer.preview(plan, place)?)
            })
        })
    }

    fn visit_rows(
        &self,
        sheet: Sheet,
        common: &Inputs,
        options: &MapOptions,
        each: &mut check::Visit,
    ) -> Result<()> {
        let common = &common.for_runner(self)?;
        let (source, binder) = self.open_sheet(sheet, common, options)?;
        let name = source.name();
        let checked =
            source.open().and_then(|rows| check::check(self, rows, &binder, options, &|_, _| Ok(()), each));
        checked.map(drop).map_err(|error| error.about(name))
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
