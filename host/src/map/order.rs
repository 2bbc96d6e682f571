//! Puts rows that end in any order back into the sheet's.

use std::collections::BTreeMap;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use super::{Row, Summary};
use crate::error::{ErrorKind, Result};
use crate::event::Cancel;
use crate::runtime::lock;

/// How far work may run ahead of a slow row. It bounds the results held in memory.
const MOST_ROWS_AHEAD: u64 = 20_000;
pub(super) const CANCEL_POLL: Duration = Duration::from_millis(50);

pub(super) type Sink<'a> = dyn FnMut(Row) -> Result<()> + Send + 'a;

pub(super) struct InOrder<'a> {
    state: Mutex<State<'a>>,
    advanced: Condvar,
}

struct State<'a> {
    next: u64,
    waiting: BTreeMap<u64, Row>,
    sink: &'a mut Sink<'a>,
    summary: Summary,
}

impl<'a> InOrder<'a> {
    pub fn new(sink: &'a mut Sink<'a>, summary: Summary) -> Self {
        Self {
            state: Mutex::new(State { next: 1, waiting: BTreeMap::new(), sink, summary }),
            advanced: Condvar::new(),
        }
    }

    /// Waits until there is room for this row's result.
    pub fn admit(&self, row: u64, cancel: &Cancel) -> Result<()> {
        let mut state = lock(&self.state);
        while row >= state.next + MOST_ROWS_AHEAD {
            cancel.check()?;
            state = self.advanced.wait_timeout(state, CANCEL_POLL).unwrap_or_else(PoisonError::into_inner).0;
        }
        cancel.check()
    }

    pub fn push(&self, row: Row) -> Result<()> {
        let state = &mut *lock(&self.state);
        let was_full =
            row.number + MOST_ROWS_AHEAD / 2 < state.waiting.last_key_value().map_or(0, |(last, _)| *last);
        state.summary.count(&row);
        state.waiting.insert(row.number, row);
        while let Some(row) = state.waiting.remove(&state.next) {
            state.next += 1;
            (state.sink)(row)?;
        }
        if was_full {
            self.advanced.notify_all();
        }
        Ok(())
    }

    /// Passes on the rows that wait behind one that was stopped.
    pub fn finish(self) -> (Summary, Result<()>) {
        let State { waiting, sink, mut summary, .. } =
            self.state.into_inner().unwrap_or_else(PoisonError::into_inner);
        summary.failed_rows.sort_unstable();
        (summary, waiting.into_values().try_for_each(sink))
    }
}

impl Summary {
    fn count(&mut self, row: &Row) {
        match &row.outputs {
            Ok(_) => {
                self.rows.succeeded += 1;
                self.rows.reused += u64::from(row.reused);
            }
            Err(error) => {
                self.rows.failed += 1;
                self.failed_rows.push(row.number);
                self.plugin_broke |= error.kind() == ErrorKind::Plugin;
            }
        }
    }
}
