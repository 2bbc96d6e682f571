//! The folders on this machine in which one worker's attempts run.

use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};

use super::Mount;
use crate::Task;
use crate::error::Result;
use crate::event::Stream;
use crate::files::{Access, clear_folder, private_folder, remove};

/// The folders of one worker. Each attempt starts with them empty.
#[derive(Clone, Debug)]
pub(crate) struct Slot {
    pub root: PathBuf,
    /// Holds `inputs`, `outputs` and whatever else an engine mounts for the current attempt.
    pub(super) attempt_folder: PathBuf,
    pub inputs: PathBuf,
    pub outputs: PathBuf,
}

impl Slot {
    pub fn new(root: PathBuf) -> Self {
        Self::numbered(root, 0)
    }

    fn numbered(root: PathBuf, number: u64) -> Self {
        let attempt_folder = root.join(number.to_string());
        let (inputs, outputs) = (attempt_folder.join("inputs"), attempt_folder.join("outputs"));
        Self { root, attempt_folder, inputs, outputs }
    }

    /// Where a stream that an output is read from is kept.
    pub fn capture(&self, stream: Stream) -> PathBuf {
        self.root.join(stream.name())
    }

    /// Leaves both folders empty. Their private parent keeps other users out.
    pub fn reset(&self, task: &Task) -> Result<()> {
        if !self.attempt_folder.exists() {
            private_folder(&self.attempt_folder)?;
        }
        clear_folder(&self.inputs, input_access(task))?;
        clear_folder(&self.outputs, Access::AnyWrites)
    }

    /// Replaces both folders with empty ones, at paths that were never used. An engine in a virtual
    /// machine remembers for some seconds what a path held, and would show that to the next task.
    pub(super) fn renew(&mut self, task: &Task) -> Result<()> {
        static NEXT_NUMBER: AtomicU64 = AtomicU64::new(1);
        remove(&self.attempt_folder)?;
        *self = Self::numbered(self.root.clone(), NEXT_NUMBER.fetch_add(1, Ordering::Relaxed));
        self.reset(task)
    }

    /// The input folder and the output folder.
    pub(super) fn mounts(&self, task: &Task) -> Vec<Mount> {
        let read_only = !task.has_writable_input();
        vec![
            Mount { source: self.inputs.clone(), target: (&task.input_data_dir).into(), read_only },
            Mount { source: self.outputs.clone(), target: (&task.output_data_dir).into(), read_only: false },
        ]
    }
}

/// A tool that may change one input may also write beside it.
pub(super) fn input_access(task: &Task) -> Access {
    if task.has_writable_input() { Access::AnyWrites } else { Access::AnyReads }
}
