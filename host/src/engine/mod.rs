//! Where tasks run. An engine starts one attempt and reports how it ended; retries, the cache,
//! records and results are written once, above it.

pub(crate) mod docker;
mod driver;
#[cfg(feature = "kubernetes")]
pub mod kubernetes;
mod logs;
mod settings;
mod slot;
mod stage;
pub(crate) mod wasi;

use std::path::Path;
use std::time::Duration;

pub(crate) use driver::{Capabilities, Driver, Executor, OpenShell, Orchestrator};
pub(crate) use logs::Logs;
pub(crate) use settings::environment;
pub(crate) use slot::Slot;
pub use stage::Mount;
pub(crate) use stage::preview_mounts;

use crate::error::Result;
use crate::event::{Cancel, Observer};
use crate::files::{DiskFile, Folder};
use crate::mask::Mask;
use crate::remote::Part;
use crate::store::Workspace;
use crate::{Config, Plan, Task};

/// What holds for every attempt of one task.
#[derive(Clone, Copy)]
pub(crate) struct Setup<'a> {
    pub task: &'a Task,
    pub config: &'a Config,
    /// Where File and Dir results go, if the caller has said.
    pub out: Option<&'a Path>,
    pub secrets: &'a SecretValues,
    pub workspace: &'a Workspace,
    pub observer: &'a Observer,
    pub cancel: &'a Cancel,
    /// Whether a worker will run enough attempts to repay a set-up of its own.
    pub many_calls: bool,
    /// Whether it is only asked what its image is, so that nothing may be pulled, built or started.
    pub is_dry_run: bool,
    /// How many tasks the session started before this one.
    pub task_index: usize,
}

/// Separates a name from the number of its task. No run id contains it.
const TASK_SUFFIX: &str = "-task";

impl Setup<'_> {
    /// Makes `name` differ from what the session's other tasks call their containers and files.
    fn unique(&self, name: &str) -> String {
        match self.task_index {
            0 => name.to_owned(),
            index => format!("{name}{TASK_SUFFIX}{index}"),
        }
    }
}

/// The values of a task's secrets, by where the task finds them.
#[derive(Default)]
pub(crate) struct SecretValues {
    pub variables: Vec<(String, String)>,
    pub files: Vec<(String, Vec<u8>)>,
}

impl SecretValues {
    pub fn mask(&self) -> Mask {
        let variables = self.variables.iter().map(|(_, value)| value.as_bytes());
        Mask::new(variables.chain(self.files.iter().map(|(_, value)| value.as_slice())))
    }
}

/// The image that every attempt of one command uses.
#[derive(Clone, Debug, Default)]
pub(crate) struct ImageInfo {
    /// Changes whenever its content does.
    pub id: String,
    pub entrypoint: Vec<String>,
}

/// What calls share while they run.
pub(crate) struct Capacity {
    /// None if the engine is elsewhere, and queues what it has no room for.
    pub machine: Option<Machine>,
    /// How many calls keep it busy, if they state no resources.
    pub calls: usize,
}

pub(crate) struct Machine {
    pub cores: usize,
    pub memory_bytes: Option<u64>,
}

pub(crate) trait Engine: Sync {
    fn image(&self) -> &ImageInfo;

    /// Makes the image's id exact, where that takes work. Gives the reason if no result on this
    /// engine can be told to be the same as another.
    fn identify(&self) -> Result<Option<String>> {
        Ok(None)
    }

    /// The values of the task's secrets, if the engine has its own and may show them.
    fn secrets(&self) -> Option<&SecretValues> {
        None
    }

    /// Refuses a command that it cannot run safely.
    fn check_command(&self, _plan: &Plan) -> Result<()> {
        Ok(())
    }

    /// Whether it reads remote inputs for itself, so that they need not come to this machine.
    fn reads_uris(&self) -> bool {
        false
    }

    /// Something that runs attempts one after another, always with the same [`Slot`].
    fn worker(&self) -> Box<dyn Worker + '_>;

    fn capacity(&self) -> Capacity {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Capacity { machine: Some(Machine { cores, memory_bytes: None }), calls: cores }
    }

    /// Waits for clean-up, once all workers are dropped. Gives false if something was left behind.
    fn finish(&self) -> bool {
        true
    }
}

pub(crate) trait Worker {
    /// Runs the task once. The worker empties the slot's two folders first, and may move them.
    /// When this returns nothing of the task is running, and what it wrote is in the slot, where
    /// the caller can read and delete it.
    fn attempt(&mut self, attempt: &Attempt, slot: &mut Slot) -> Result<Exit>;

    /// What the last attempt left where it ran, if it left anything.
    fn remainder(&self) -> Option<&dyn Remainder> {
        None
    }

    /// Gives up the remainder, and takes its hollow files out of the slot.
    fn release(&mut self) {}
}

/// Files that a task read or wrote, and that never came to this machine. A hollow file stands for
/// each, so that outputs are judged as any others are, and only what must be read is fetched.
pub(crate) trait Remainder {
    /// The input folder as the task saw it.
    fn inputs(&self) -> &Folder;

    /// Gives `file` its content, if it is hollow.
    fn fill(&self, file: &DiskFile) -> Result<()>;

    /// Whether `file` is hollow, and [`send`](Self::send) can take it.
    fn holds(&self, file: &DiskFile) -> bool;

    /// Sends each part from where it is, and gives their ETags.
    fn send(&self, parts: &[(&DiskFile, Part)]) -> Result<Vec<String>>;
}

pub(crate) struct Attempt<'a> {
    pub plan: &'a Plan<'a>,
    /// All that the input folder holds.
    pub inputs: &'a Folder,
    pub argv: &'a [String],
    pub logs: &'a Logs,
    pub time_limit: Option<Duration>,
    /// The memory limit. A retry may have more than the task states.
    pub memory_bytes: Option<u64>,
    pub cancel: &'a Cancel,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Exit {
    Code(i64),
    OutOfMemory,
    TimedOut,
    /// It never ran, or ended with no code of its own.
    Crashed(String),
    /// The engine took it away, through no fault of the task's.
    Lost(String),
}
