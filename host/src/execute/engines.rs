//! The one place that knows every engine.

use stevo_plugin::value::Type;

use super::Executor;
use crate::engine::{Setup, docker, kubernetes, unenforced, wasi};
use crate::error::{Error, Result};
use crate::plan::Backend;
use crate::{Config, EngineKind, Runner, Task, flyte};

impl Runner {
    /// Finds the plugins that `task` names, and has them check its command and options.
    pub fn new(task: Task, config: &Config) -> Result<Self> {
        let engine = EngineKind::for_task(&task);
        Self::for_engine(task, config, engine)
    }

    /// The same, for an engine other than the task's usual one. For Flyte, plans are rendered as a
    /// cluster renders them; for any other, a fetched task takes its [local form](Task::to_local).
    pub fn for_engine(task: Task, config: &Config, engine: EngineKind) -> Result<Self> {
        let task = match (engine, task.is_registered()) {
            (EngineKind::Flyte, true) => without_foreign_inputs(task)?,
            (EngineKind::Flyte, false) => flyte::check(&task).map(|_| task)?,
            (_, true) => task.to_local()?,
            (_, false) => task,
        };
        let backend = (engine == EngineKind::Flyte).then(|| Backend {
            lower_script: flyte::lower_script,
            render: flyte::render,
            stages_inputs: task
                .registration()
                .is_none_or(|registered| registered.task_type() == flyte::RAW_CONTAINER),
        });
        Self::assemble(task, config, engine, backend)
    }
}

/// A fetched task's inputs of types that stevo lacks can only keep their registered defaults.
fn without_foreign_inputs(mut task: Task) -> Result<Task> {
    if let Some(registration) = task.registration() {
        let mut required = task.inputs.iter().filter(|(_, input)| input.is_required());
        required.try_for_each(|(name, _)| registration.check_input(name))?;
    }
    task.inputs.retain(|_, input| !matches!(input.ty, Type::Custom(_)));
    Ok(task)
}

impl EngineKind {
    /// Refuses the settings that this engine cannot enforce, and gives a line for each that means
    /// nothing on it. No engine need be running.
    pub fn check(self, task: &Task) -> Result<Vec<String>> {
        match self {
            Self::Flyte => flyte::check(task),
            _ if task.is_registered() => {
                Err(Error::request(format!("the task is set to run on Flyte, not on {self}"))
                    .hint("make its runner with `Runner::for_engine`"))
            }
            Self::Docker | Self::Wasi => unenforced(self, task),
            Self::Kubernetes => kubernetes::check(task),
        }
    }

    /// Reaches the engine and makes the image ready.
    pub(crate) fn start<'a>(
        self,
        setup: Setup<'a>,
        cluster: &'a kubernetes::Options,
        deployment: &flyte::Options,
    ) -> Result<Executor<'a>> {
        Ok(Executor::Engine(match self {
            Self::Docker => Box::new(docker::DockerEngine::start(setup)?),
            Self::Wasi => Box::new(wasi::WasiEngine::start(setup)?),
            Self::Kubernetes => kubernetes::start(setup, cluster)?,
            Self::Flyte => return Ok(Executor::Flyte(flyte::Executor::start(setup, deployment)?.into())),
        }))
    }
}
