//! What a run would do, for `--dry-run`.

use indexmap::IndexMap;
use serde::Serialize;
use stevo_plugin::value::Map;

use super::call::TaskContext;
use super::replicates::Replicates;
use super::reuse::{Identity, Lookup};
use super::serve::with_executor;
use super::{Drivers, Opening, RunOptions};
use crate::deliver::Place;
use crate::engine::{self, Driver, Mount, SecretValues, Slot};
use crate::error::{ErrorKind, Result};
use crate::event::Observer;
use crate::plan::RemoteInput;
use crate::store::RunKind;
use crate::task::{CacheBehavior, EngineKind, Resources, Timeout};
use crate::{Plan, Runner, Store};

const HIDDEN: &str = "***";

/// What a run would do. It holds no secret.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Preview {
    /// Where it would run.
    pub engine: EngineKind,
    /// The image's name, or the path of its `.wasm` or Dockerfile.
    pub image: String,
    /// What would replace the image's ENTRYPOINT.
    pub entrypoint: Option<Vec<String>>,
    /// The rendered command.
    pub argv: Vec<String>,
    /// The folder that it would start in, if that is not the image's WORKDIR.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workdir: Option<String>,
    /// What the task would see of this machine. Small files are copied into the input folder.
    pub mounts: Vec<Mount>,
    /// Its variables, with `***` for each secret.
    pub env: IndexMap<String, String>,
    /// Every input's value.
    pub inputs: Map,
    /// What it could use.
    pub resources: Resources,
    /// How long it could take.
    pub timeout: Timeout,
    /// The pod that Kubernetes would be given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub manifest: Option<serde_json::Value>,
    /// Whether a stored result would be taken. None unless the cache or `resume` applies and the engine answers.
    #[serde(flatten)]
    pub forecast: Option<Forecast>,
}

/// Whether a call would take a stored result.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "status")]
#[non_exhaustive]
pub enum Forecast {
    /// It would.
    #[serde(rename = "reused")]
    Reused,
    /// It would not.
    #[serde(rename = "would run")]
    WouldRun {
        /// Why no stored result fits.
        reason: String,
    },
}

/// Previews calls of one task, in the order in which they would be made.
pub(crate) struct Previewer<'a> {
    options: &'a RunOptions,
    driver: &'a dyn Driver,
    /// The forecast for all calls, if no stored result can be looked for.
    context: Result<&'a TaskContext<'a>, Option<Forecast>>,
    replicates: Replicates,
    calls: u64,
}

pub(crate) fn with_previewer<T>(
    runner: &Runner,
    options: &RunOptions,
    work: impl FnOnce(&mut Previewer) -> Result<T>,
) -> Result<T> {
    let (task, engine) = (runner.task(), runner.engine());
    for line in runner.check()? {
        options.observer.notice(line);
    }
    let drivers = Drivers::new(options);
    let driver = drivers.get(engine)?;
    let mut work = Some(work);
    let mut preview = |context: Result<&TaskContext, _>| {
        let mut previewer =
            Previewer { options, driver, context, replicates: Replicates::default(), calls: 0 };
        work.take().map(|work| work(&mut previewer))
    };
    let mut forecast = None;
    if (options.resume || task.cache.behavior != CacheBehavior::Disable) && driver.capabilities().has_dry_run
    {
        let quiet = RunOptions { observer: Observer::default(), ..options.clone() };
        let opening = Opening::unchecked(runner.config(), &quiet)?;
        let session = Opening { is_dry_run: true, ..opening }.open(RunKind::Map)?;
        match with_executor(&session.shared, runner, |(context, _)| Ok(preview(Ok(&context)))) {
            Ok(Some(previewed)) => return previewed,
            Err(error) if error.kind() == ErrorKind::Request => {
                forecast = Some(Forecast::WouldRun { reason: error.message().to_owned() });
            }
            _ => {}
        }
    }
    preview(Err(forecast)).expect("the engine did not start, so the work is still to do")
}

impl Previewer<'_> {
    pub fn preview(&mut self, plan: &Plan, place: Place) -> Result<Preview> {
        let preview = plan.describe(self.driver, self.options)?;
        let forecast = match self.context.clone() {
            Ok(context) if context.reuse.applies() && !plan.has_urls() => {
                Some(self.forecast(context, plan, place)?)
            }
            Ok(_) => None,
            Err(forecast) => forecast,
        };
        Ok(Preview { forecast, ..preview })
    }

    fn forecast(
        &mut self,
        TaskContext { session, reuse, .. }: &TaskContext,
        plan: &Plan,
        place: Place,
    ) -> Result<Forecast> {
        let (turn, cancel) = (self.replicates.turn(self.calls), &self.options.cancel);
        self.calls += 1;
        let inputs = reuse.inputs_key(plan, cancel)?;
        let call = Identity {
            replicate: turn.announce(&inputs.digest),
            inputs,
            key: place.key().map(str::to_owned),
        };
        let existing = session.out.as_ref().and_then(|out| out.existing(plan, place, None, cancel).ok());
        Ok(match reuse.find(plan, &call, &existing.unwrap_or_default())? {
            Lookup::Miss { is_damaged } => {
                Forecast::WouldRun { reason: reuse.explain_miss(plan, &call, is_damaged)? }
            }
            _ => Forecast::Reused,
        })
    }
}

impl Plan<'_> {
    /// Describes the run, and makes every check that needs no engine. Nothing is started, pulled or built.
    pub fn preview(&self, options: &RunOptions) -> Result<Preview> {
        with_previewer(&self.runner, options, |previewer| previewer.preview(self, Place::Top))
    }

    fn describe(&self, driver: &dyn Driver, options: &RunOptions) -> Result<Preview> {
        let (task, engine) = (self.runner.container_task(), self.runner.engine());
        let capabilities = driver.capabilities();
        if capabilities.stages_inputs {
            self.remote.iter().try_for_each(RemoteInput::check)?;
        }
        let variables =
            task.secrets.iter().filter_map(|secret| Some((secret.variable()?, HIDDEN.to_owned())));
        let secrets = SecretValues { variables: variables.collect(), files: Vec::new() };
        let env = if !capabilities.stages_inputs {
            task.env_vars.clone().into_iter().chain(secrets.variables).collect()
        } else {
            engine::environment(task, task.resources.cores(), task.resources.memory_bytes(), &secrets)
        };
        Ok(Preview {
            engine,
            image: task.image.to_string(),
            entrypoint: task.entrypoint.clone(),
            argv: self.argv().to_vec(),
            workdir: task.workdir.clone(),
            mounts: if capabilities.is_local { self.mounts(capabilities.mounts_inputs)? } else { Vec::new() },
            env,
            inputs: self.inputs().clone(),
            resources: task.resources.clone(),
            timeout: task.timeout,
            manifest: driver.preview(self, options.out.as_deref())?,
            forecast: None,
        })
    }

    fn mounts(&self, can_mount: bool) -> Result<Vec<Mount>> {
        let task = self.runner.task();
        let slot = Slot::new(Store::new(self.runner.config()).work_folder().join("RUN/0"));
        let mut mounts = engine::preview_mounts(task, &self.input_folder()?, &slot, can_mount);
        let files = task.secrets.iter().filter_map(|secret| secret.file());
        mounts.extend(files.map(|file| Mount {
            source: HIDDEN.into(),
            target: file.into(),
            read_only: true,
        }));
        Ok(mounts)
    }
}
