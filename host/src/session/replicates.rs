//! Numbers equal calls in the order in which they were made.
//!
//! Equal calls may be replicates of an experiment, which must not share a result. With its number in
//! its key, each gets its own back when it is resumed, wherever its row has moved.

use std::collections::HashMap;
use std::sync::{Condvar, Mutex, PoisonError};

use crate::runtime::lock;

#[derive(Default)]
pub(super) struct Replicates {
    state: Mutex<State>,
    advanced: Condvar,
}

#[derive(Default)]
struct State {
    next_position: u64,
    counts: HashMap<[u8; 16], u32>,
}

/// A call's place in the line. Dropping it lets the next call go on.
pub(super) struct Turn<'a> {
    replicates: &'a Replicates,
    position: Option<u64>,
}

impl Replicates {
    /// Each position from 0 up must be asked for, once.
    pub fn turn(&self, position: u64) -> Turn<'_> {
        Turn { replicates: self, position: Some(position) }
    }
}

impl Turn<'_> {
    /// How many earlier calls had these inputs. It waits until they all know theirs.
    pub fn count_earlier(mut self, inputs: &str) -> u32 {
        let mut short = [0; 16];
        blake3::Hasher::new().update(inputs.as_bytes()).finalize_xof().fill(&mut short);
        let count = |state: &mut State| {
            let count = state.counts.entry(short).or_default();
            std::mem::replace(count, *count + 1)
        };
        self.take(count).unwrap_or_default()
    }

    fn take<T>(&mut self, act: impl FnOnce(&mut State) -> T) -> Option<T> {
        let (position, Replicates { state, advanced }) = (self.position.take()?, self.replicates);
        let state = advanced.wait_while(lock(state), |state| state.next_position < position);
        let mut state = state.unwrap_or_else(PoisonError::into_inner);
        state.next_position += 1;
        advanced.notify_all();
        Some(act(&mut state))
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.take(|_| ());
    }
}
