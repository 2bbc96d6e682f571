//! Numbers equal calls in the order in which they were made.
//!
//! Equal calls may be replicates of an experiment, which must not share a result. With its number in
//! its key, each gets its own back when it is resumed, wherever its row has moved.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, OnceLock};

use crate::runtime::lock;

type InputsId = [u8; 16];

#[derive(Default)]
pub(super) struct Replicates(Mutex<State>);

#[derive(Default)]
struct State {
    next_position: u64,
    /// The calls that know their inputs before an earlier one does. None stands for a call that has failed.
    early: BTreeMap<u64, Option<(InputsId, Replicate)>>,
    counts: HashMap<InputsId, u32>,
}

/// A call's place in the line.
pub(super) struct Turn<'a> {
    replicates: &'a Replicates,
    position: u64,
    announced: Option<(InputsId, Replicate)>,
}

/// How many earlier calls had the same inputs.
#[derive(Clone, Default)]
pub(super) struct Replicate(Arc<OnceLock<u32>>);

impl Replicates {
    /// Each position from 0 up must be asked for, once.
    pub fn turn(&self, position: u64) -> Turn<'_> {
        Turn { replicates: self, position, announced: None }
    }
}

impl Turn<'_> {
    pub fn announce(mut self, inputs_digest: &str) -> Replicate {
        let mut id = InputsId::default();
        blake3::Hasher::new().update(inputs_digest.as_bytes()).finalize_xof().fill(&mut id);
        self.announced.insert((id, Replicate::default())).1.clone()
    }
}

/// Later calls get their numbers whether or not this one has announced its inputs.
impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let state = &mut *lock(&self.replicates.0);
        state.early.insert(self.position, self.announced.take());
        while let Some(call) = state.early.remove(&state.next_position) {
            state.next_position += 1;
            if let Some((inputs, Replicate(number))) = call {
                let count = state.counts.entry(inputs).or_default();
                let _ = number.set(std::mem::replace(count, *count + 1));
            }
        }
    }
}

impl Replicate {
    /// Waits until every earlier call knows its inputs.
    pub fn number(&self) -> u32 {
        *self.0.wait()
    }
}
