//! Bounds the rows that are in memory, and puts those that have ended back into the sheet's order.

use std::collections::BTreeMap;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::Row;
use crate::error::Result;
use crate::event::Cancel;
use crate::runtime::lock;

/// For rows that have been read, and have not started.
const MAX_QUEUED_BYTES: usize = 512 << 10;
/// For rows that have ended, and wait behind a slower one.
const MAX_WAITING_BYTES: usize = 32 << 20;
pub(super) const CANCEL_POLL: Duration = Duration::from_millis(50);

pub(super) struct InOrder {
    state: Mutex<State>,
    has_queue_room: Condvar,
    has_waiting_room: Condvar,
    has_next_row: Condvar,
    cancel: Cancel,
}

#[derive(Default)]
struct State {
    queued_bytes: usize,
    /// Each by its number, with its size.
    waiting: BTreeMap<u64, (Row, usize)>,
    waiting_bytes: usize,
    passed_on: u64,
    is_closed: bool,
}

impl InOrder {
    pub fn new(cancel: &Cancel) -> Self {
        let (state, has_queue_room, has_waiting_room, has_next_row) = Default::default();
        Self { state, has_queue_room, has_waiting_room, has_next_row, cancel: cancel.clone() }
    }

    /// Counts a row as queued, and waits while the queue is full.
    pub fn queue(&self, bytes: usize) -> Result<()> {
        let is_full = |state: &State| state.queued_bytes > MAX_QUEUED_BYTES;
        self.wait_while(&self.has_queue_room, lock(&self.state), is_full).queued_bytes += bytes;
        self.cancel.check()
    }

    pub fn start(&self, bytes: usize) {
        let mut state = lock(&self.state);
        // Waking the reader for half a queue at once costs less than for each row.
        let was_above_half = state.queued_bytes > MAX_QUEUED_BYTES / 2;
        state.queued_bytes -= bytes;
        if was_above_half && state.queued_bytes <= MAX_QUEUED_BYTES / 2 {
            self.has_queue_room.notify_one();
        }
    }

    /// Takes a row that has ended, and holds its thread back while too much is waiting. Rows start in
    /// order, so the one that they all wait for is never held back before its end.
    pub fn push(&self, row: Row) {
        let (number, bytes) = (row.number, row.size());
        let mut state = lock(&self.state);
        state.waiting.insert(number, (row, bytes));
        state.waiting_bytes += bytes;
        if number == state.passed_on + 1 {
            self.has_next_row.notify_one();
        }
        drop(self.wait_while(&self.has_waiting_room, state, |state| state.waiting_bytes > MAX_WAITING_BYTES));
    }

    /// No row ends after this, so those that wait behind one that was stopped are passed on.
    pub fn close(&self) {
        lock(&self.state).is_closed = true;
        self.has_next_row.notify_one();
    }

    /// Waits for the next row in order.
    pub fn next(&self) -> Option<Row> {
        let is_missing =
            |state: &mut State| !state.is_closed && !state.waiting.contains_key(&(state.passed_on + 1));
        let mut state = self
            .has_next_row
            .wait_while(lock(&self.state), is_missing)
            .unwrap_or_else(PoisonError::into_inner);
        let (number, (row, bytes)) = state.waiting.pop_first()?;
        if state.waiting_bytes > MAX_WAITING_BYTES {
            self.has_waiting_room.notify_all();
        }
        (state.passed_on, state.waiting_bytes) = (number, state.waiting_bytes - bytes);
        Some(row)
    }

    fn wait_while<'a>(
        &self,
        changed: &Condvar,
        mut state: MutexGuard<'a, State>,
        must_wait: impl Fn(&State) -> bool,
    ) -> MutexGuard<'a, State> {
        while must_wait(&state) && !self.cancel.is_cancelled() {
            state = changed.wait_timeout(state, CANCEL_POLL).unwrap_or_else(PoisonError::into_inner).0;
        }
        state
    }
}
