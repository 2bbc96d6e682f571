//! Makes a call for each row as it is read, and passes the rows on as they end.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, OnceLock};
use std::thread;

use super::bind::{Binder, Bound};
use super::keys::Keys;
use super::order::{CANCEL_POLL, InOrder};
use super::{MapOptions, Row};
use crate::error::{Error, ErrorKind, Result};
use crate::event::{CallId, Cancel, Event, Observer};
use crate::session::{Outcome, Session};
use crate::sheet::{Rows, RunReference, SheetRow, Source};
use crate::{Outputs, Plan, Runner, runtime};

const ROWS_READ_AHEAD: usize = 8;

pub(super) struct Feed<'a> {
    pub session: &'a Session,
    pub runner: &'a Runner,
    pub binder: &'a Binder<'a>,
    pub options: &'a MapOptions,
    pub run: Arc<RunReference>,
}

/// What the threads that end rows need.
struct Endings {
    order: InOrder,
    observer: Observer,
    fail_fast: bool,
    /// Stops the other rows.
    stop: Cancel,
    /// The first error that is no row's own failure.
    fatal: OnceLock<Error>,
}

impl Feed<'_> {
    /// Runs every row, and says whether it reached the end of the sheet.
    pub fn run_all(&self, source: Source, mut sink: impl FnMut(Row) -> Result<()> + Send) -> Result<bool> {
        let (options, stop) = (self.options, &self.session.options().cancel);
        let endings = Arc::new(Endings {
            order: InOrder::new(stop),
            observer: options.run.observer.clone(),
            fail_fast: options.fail_fast,
            stop: stop.clone(),
            fatal: OnceLock::new(),
        });
        let pass_on = || {
            // A sink that panics must not leave the rows waiting for it.
            let _stop_on_panic = StopOnPanic(stop);
            if let Err(error) = std::iter::from_fn(|| endings.order.next()).try_for_each(&mut sink) {
                endings.stop_all(error);
            }
        };
        let read = thread::scope(|scope| {
            thread::Builder::new().spawn_scoped(scope, pass_on).map_err(runtime::no_thread)?;
            // Rows that are running still end well if the sheet breaks further down.
            let read = self.submit_all(source, &endings);
            self.session.drain();
            endings.order.close();
            read
        });
        options.run.cancel.check()?;
        match endings.fatal.get() {
            Some(fatal) => Err(fatal.clone()),
            None if stop.is_cancelled() => Ok(false),
            None => read.map(|()| true),
        }
    }

    fn submit_all(&self, source: Source, endings: &Arc<Endings>) -> Result<()> {
        let rows =
            if source.file().is_some() { source.rows()? } else { read_aside(source, endings.stop.clone())? };
        let mut keys = Keys::new(&self.options.key);
        for (number, cells) in (1..).zip(rows) {
            let cells = cells?;
            self.submit(number, keys.of(&cells, number), cells, endings)?;
        }
        Ok(())
    }

    fn submit(
        &self,
        number: u64,
        key: Result<Option<String>>,
        cells: SheetRow,
        endings: &Arc<Endings>,
    ) -> Result<()> {
        let Bound { inputs, extra, error } = self.binder.bind(&cells);
        let upstream =
            cells.failure.as_ref().map(|why| Error::task(format!("it failed in an earlier step: {why}")));
        let values = upstream.or(error).or(key.clone().err()).map_or_else(|| inputs.complete(), Err);
        let for_next_map = self.binder.result_keys(cells, &inputs, &extra, Arc::clone(&self.run));
        let defaults = for_next_map.defaults.clone();
        let row = Row {
            number,
            key: key.unwrap_or_default(),
            inputs: values.clone().unwrap_or_else(|_| inputs.into_given()),
            extra,
            outputs: Ok(Outputs::default()),
            reused: false,
            for_next_map,
        };
        let bytes = row.size();
        endings.order.queue(bytes)?;

        let (runner, starting, ending) = (self.runner.clone(), Arc::clone(endings), Arc::clone(endings));
        let plan = move |cancel: &Cancel| {
            starting.order.start(bytes);
            Plan::of_values(std::borrow::Cow::Owned(runner), values?, &defaults, cancel)
        };
        let (inputs, key, extra) = (row.inputs.clone(), row.key.clone(), row.extra.clone());
        let describe = |entry: &mut crate::store::Entry| (entry.key, entry.extra) = (key, extra);
        self.session.submit(
            self.runner,
            inputs,
            describe,
            Box::new(plan),
            Box::new(move |outcome| ending.end(row, outcome)),
        );
        Ok(())
    }
}

impl Endings {
    fn end(&self, mut row: Row, outcome: Result<Outcome>) {
        match outcome {
            Ok(outcome) => (row.outputs, row.reused) = (Ok(outcome.outputs), outcome.cached),
            Err(error)
                if matches!(error.kind(), ErrorKind::Engine | ErrorKind::System | ErrorKind::Cancelled) =>
            {
                return self.stop_all(error.about(format_args!("row {}", row.name())));
            }
            Err(error) => row.outputs = Err(error),
        }
        let error = row.outputs.as_ref().err();
        let ended = Event::RowEnded { row: row.number, key: row.key.as_deref(), extra: &row.extra, error };
        self.observer.for_call(Some(CallId(row.number))).notify(ended);
        if self.fail_fast && error.is_some() {
            self.stop.cancel();
        }
        self.order.push(row);
    }

    fn stop_all(&self, error: Error) {
        if error.kind() != ErrorKind::Cancelled {
            let _ = self.fatal.set(error);
        }
        self.stop.cancel();
    }
}

struct StopOnPanic<'a>(&'a Cancel);

impl Drop for StopOnPanic<'_> {
    fn drop(&mut self) {
        if thread::panicking() {
            self.0.cancel();
        }
    }
}

/// A read of a pipe cannot be cancelled, so it has a thread of its own that nothing waits for.
fn read_aside(source: Source, stop: Cancel) -> Result<Rows> {
    let (sender, receiver) = mpsc::sync_channel(ROWS_READ_AHEAD);
    runtime::spawn_thread(move || {
        let mut rows = source.rows().unwrap_or_else(|error| Box::new(std::iter::once(Err(error))));
        let _ = rows.try_for_each(|row| sender.send(row).ok());
    })?;
    Ok(Box::new(std::iter::from_fn(move || {
        while !stop.is_cancelled() {
            match receiver.recv_timeout(CANCEL_POLL) {
                Err(RecvTimeoutError::Timeout) => {}
                row => return row.ok(),
            }
        }
        Some(Err(Error::cancelled()))
    })))
}
