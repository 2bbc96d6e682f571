//! What a caller says about how calls are made, and what it is told of how they ended.

use std::path::PathBuf;

use crate::Outputs;
use crate::error::{Error, ErrorKind, Result};
use crate::event::{CallId, Cancel, Observer};
use crate::execute::Secrets;
use crate::store::RowCounts;
use crate::wording::suggest;

/// How to run a task. The default runs it quietly and keeps its files in the run's folder.
#[derive(Clone, Default)]
pub struct RunOptions {
    /// Which cluster, for a runner on Kubernetes.
    #[cfg(feature = "kubernetes")]
    pub kubernetes: crate::kubernetes::Options,
    /// Which deployment, for a runner on Flyte.
    #[cfg(feature = "flyte")]
    pub flyte: crate::flyte::Options,
    /// The folder for File and Dir results, or an `s3://` prefix.
    pub out: Option<PathBuf>,
    /// Whether results may replace what is in `out`.
    pub force: bool,
    /// Whether a call takes the stored result of an equal one, even with the cache off.
    pub resume: bool,
    /// The values of its secrets.
    pub secrets: Secrets,
    /// Who is told what happens.
    pub observer: Observer,
    /// Stops it.
    pub cancel: Cancel,
}

/// A call that succeeded.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// The run's id in the [`Store`](crate::Store).
    pub run: String,
    /// Which of the run's calls it was.
    pub call: CallId,
    /// The results, in declared order. Paths are absolute.
    pub outputs: Outputs,
    /// Whether they came from the cache or from `resume`.
    pub cached: bool,
}

impl Outcome {
    /// One result as any type that serde reads: paths as strings or `PathBuf`s, times as ISO 8601 strings.
    pub fn output<T: serde::de::DeserializeOwned>(&self, name: &str) -> Result<T> {
        // JSON has no NaN.
        let bytes = self.outputs.to_msgpack(name).ok_or_else(|| {
            Error::request(format!("the task has no output `{name}`"))
                .hint(suggest(name, self.outputs.names()))
        })?;
        rmp_serde::from_slice(&bytes).map_err(|cause| {
            Error::request(format!("output `{name}` is not a `{}`: {cause}", std::any::type_name::<T>()))
        })
    }
}

/// How a `map` or a session ended.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Summary {
    /// The run's id in the [`Store`](crate::Store).
    pub run: String,
    /// How many calls ended in each way.
    pub rows: RowCounts,
    /// The numbers of those that failed.
    pub failed_rows: Vec<u64>,
    /// Whether one failed because a plugin broke.
    pub plugin_broke: bool,
    /// Whether `fail_fast` kept rows from ending.
    pub stopped_early: bool,
}

impl Summary {
    pub(super) fn count(&mut self, call: CallId, outcome: &Result<Outcome>) {
        match outcome {
            Ok(outcome) => {
                self.rows.succeeded += 1;
                self.rows.reused += u64::from(outcome.cached);
            }
            Err(error) if error.kind() == ErrorKind::Cancelled => {}
            Err(error) => {
                self.rows.failed += 1;
                self.failed_rows.push(call.0);
                self.plugin_broke |= error.kind() == ErrorKind::Plugin;
            }
        }
    }
}
