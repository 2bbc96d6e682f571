//! Runs rows side by side, a bounded number at a time.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Mutex, OnceLock};
use std::thread;

use super::MapOptions;
use super::order::{CANCEL_POLL, InOrder};
use super::row::RowRunner;
use crate::error::{Error, ErrorKind, Result};
use crate::event::Event;
use crate::run::Session;
use crate::runtime::lock;
use crate::sheet::{Rows, SheetRow};

const ROWS_READ_AHEAD: usize = 256;

type Feed = Mutex<Receiver<(u64, Result<SheetRow>)>>;

/// As many as the engine's cores and memory hold, by what the task asks for.
pub(super) fn parallelism(session: &Session, jobs: Option<usize>) -> usize {
    let task = session.runner.task();
    let replicas = task.reusable.and_then(|reusable| reusable.replicas).map(|replicas| replicas as usize);
    if let Some(stated) = jobs.into_iter().chain(replicas).min() {
        return stated.max(1);
    }
    let (cores, memory) = session.engine.capacity();
    let busy = session.engine.default_parallelism(cores);
    let by_cpu = task.resources.cpu.as_ref().map(|cpu| (cores as f64 / cpu.request.amount()) as usize);
    let by_memory =
        memory.zip(task.resources.memory.as_ref()).map(|(all, each)| (all / each.request.whole()) as usize);
    // Docker gives every container the same GPUs.
    let by_gpu = task.resources.gpu.as_ref().filter(|_| !session.runner.engine().is_cluster()).map(|_| 1);
    by_cpu
        .map_or(busy, |rows| rows.min(busy * 4))
        .min(by_memory.into_iter().chain(by_gpu).min().unwrap_or(usize::MAX))
        .max(1)
}

/// Runs every row, and says whether it reached the end of the sheet. The session's `cancel` must be
/// its own: it is used to stop the other rows when one of them stops the `map`.
pub(super) fn run_all(
    runner: &RowRunner,
    open: impl FnOnce() -> Result<Rows> + Send + 'static,
    lanes: usize,
    options: &MapOptions,
    order: &InOrder,
) -> Result<bool> {
    let session = runner.session;
    let stop = &session.options.cancel;
    let feed = start_reading(open)?;
    let (fatal, unreadable) = (OnceLock::new(), OnceLock::new());
    let work = |number| {
        let mut lane = session.lane(number);
        while let Some((number, cells)) = next_row(&feed, session)? {
            // Rows that are running still end well if the sheet breaks further down.
            let Ok(cells) = cells.map_err(|error| unreadable.set(error)) else { break };
            order.admit(number, stop)?;
            let row = runner.run(&mut lane, number, cells)?;
            options.run.observer.notify(Event::RowEnded {
                row: number,
                extra: &row.extra,
                error: row.outputs.as_ref().err(),
            });
            if options.fail_fast && row.outputs.is_err() {
                stop.cancel();
            }
            order.push(row)?;
        }
        Ok::<_, Error>(())
    };
    let fail = |error: Error| {
        if error.kind() != ErrorKind::Cancelled {
            let _ = fatal.set(error);
        }
        stop.cancel();
    };
    thread::scope(|scope| {
        for number in 0..lanes {
            let (work, fail) = (&work, &fail);
            let spawned =
                thread::Builder::new().spawn_scoped(scope, move || work(number).unwrap_or_else(fail));
            if let Err(cause) = spawned {
                return fail(Error::new(
                    ErrorKind::System,
                    format!("cannot run {lanes} rows at once: {cause}"),
                ));
            }
        }
    });
    options.run.cancel.check()?;
    fatal.into_inner().or(unreadable.into_inner()).map_or(Ok(!stop.is_cancelled()), Err)
}

/// A read of a pipe cannot be cancelled, so it has a thread of its own that nothing waits for.
fn start_reading(open: impl FnOnce() -> Result<Rows> + Send + 'static) -> Result<Feed> {
    let (sender, receiver) = mpsc::sync_channel(ROWS_READ_AHEAD);
    crate::runtime::spawn_thread(move || {
        let rows = open().unwrap_or_else(|error| Box::new(std::iter::once(Err(error))));
        for (number, row) in (1..).zip(rows) {
            let is_last = row.is_err();
            if sender.send((number, row)).is_err() || is_last {
                break;
            }
        }
    })?;
    Ok(Mutex::new(receiver))
}

fn next_row(feed: &Feed, session: &Session) -> Result<Option<(u64, Result<SheetRow>)>> {
    let feed = lock(feed);
    loop {
        session.options.cancel.check()?;
        match feed.recv_timeout(CANCEL_POLL) {
            Ok(row) => return Ok(Some(row)),
            Err(RecvTimeoutError::Disconnected) => return Ok(None),
            Err(RecvTimeoutError::Timeout) => {}
        }
    }
}
