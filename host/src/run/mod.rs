//! Performing a plan: attempts, the cache, results and records, once for every engine.

mod attempt;
mod collect;
mod deliver;
mod engines;
mod key;
mod lane;
mod orphans;
mod overlap;
mod preview;
mod publish;
mod secrets;
mod session;
mod shell;
mod view;

use std::path::PathBuf;

pub(crate) use collect::Results;
pub(crate) use deliver::{Delivery, check_out_folder, first_clash, part_fingerprints, results_in};
pub(crate) use lane::{Call, Lane};
pub use orphans::clean_up_orphans;
pub(crate) use overlap::check_overlap;
pub use preview::Preview;
pub use secrets::Secrets;
pub(crate) use session::Session;

use crate::engine::{SecretValues, Setup};
use crate::error::{Error, Result};
use crate::event::{Cancel, Event, Observer};
use crate::store::{Origin, RunKind, Workspace};
use crate::wording::suggest;
use crate::{Outputs, Plan, Runner};

/// How to run a task. The default runs it quietly and keeps its files in the run's folder.
#[derive(Clone, Default)]
pub struct RunOptions {
    /// Which cluster, for a runner on Kubernetes.
    pub kubernetes: crate::kubernetes::Options,
    /// Which deployment, for a runner on Flyte.
    pub flyte: crate::flyte::Options,
    /// The folder for File and Dir results, or an `s3://` prefix.
    pub out: Option<PathBuf>,
    /// Whether results may replace what is in `out`.
    pub force: bool,
    /// The values of its secrets.
    pub secrets: Secrets,
    /// Who is told what happens.
    pub observer: Observer,
    /// Stops it.
    pub cancel: Cancel,
}

impl RunOptions {
    fn setup<'a>(
        &'a self,
        runner: &'a Runner,
        secrets: &'a SecretValues,
        workspace: &'a Workspace,
    ) -> Setup<'a> {
        Setup {
            task: runner.task(),
            config: runner.config(),
            out: self.out.as_deref(),
            secrets,
            workspace,
            observer: &self.observer,
            cancel: &self.cancel,
            many_calls: false,
        }
    }
}

/// A run that succeeded.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// The run's id in the [`Store`](crate::Store).
    pub run: String,
    /// The results, in declared order. Paths are absolute.
    pub outputs: Outputs,
    /// Whether they came from the cache.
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

impl Plan<'_> {
    /// Runs the task and waits for its results.
    pub fn run(&self, options: &RunOptions) -> Result<Outcome> {
        if let Some(out) = &options.out {
            check_out_folder(self.runner, out)?;
            if options.force {
                check_overlap(self, out, None, true)?;
            } else if let Some(clash) = first_clash(self.runner.task(), out) {
                return Err(clash);
            }
        }
        if !self.runner.engine().is_backend() {
            self.listed(&options.cancel)?;
        }
        Session::open(self.runner, options, false, |session| {
            let argv = session.engine.argv(self)?;
            let shown: Vec<_> = argv.iter().map(|argument| session.mask.text(argument)).collect();
            options.observer.notify(Event::Command(&shown));

            let mut record = session.new_record(RunKind::Run)?;
            (record.inputs, record.argv) = (as_json(self.inputs()), argv);
            session.begin(&record)?;
            let mut call = Call::new(None, options.force);
            let outputs = session.lane(0).call(self, &mut call, &mut |_, _| Ok(()));

            record.attempts = call.attempts;
            if let Some(Origin { run, row }) = call.cached_from {
                (record.cached_from, record.cached_from_row) = (Some(run), row);
            }
            record.outputs = serde_json::value::to_raw_value(&outputs.as_ref().ok()).unwrap_or_default();
            let outputs = session.end(&mut record, outputs)?;
            Ok(Outcome { cached: record.cached_from.is_some(), run: record.id, outputs })
        })
    }
}

pub(crate) fn as_json(value: &impl serde::Serialize) -> serde_json::Value {
    serde_json::to_value(value).unwrap_or_default()
}
