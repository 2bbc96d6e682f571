//! The table of drivers: the one place that knows every engine.

use super::RunOptions;
use crate::engine::{self, Driver};
use crate::error::{Error, Result};
use crate::{Config, EngineKind, Runner, Task};

/// A driver for each engine that this build has.
pub(crate) struct Drivers(pub Vec<(EngineKind, Box<dyn Driver>)>);

impl Drivers {
    pub fn new(options: &RunOptions) -> Self {
        Self(vec![
            (EngineKind::Docker, Box::new(engine::docker::DockerDriver::default())),
            (EngineKind::Wasi, Box::new(engine::wasi::WasiDriver)),
            #[cfg(feature = "kubernetes")]
            (
                EngineKind::Kubernetes,
                Box::new(engine::kubernetes::KubernetesDriver::new(&options.kubernetes)),
            ),
            #[cfg(feature = "flyte")]
            (EngineKind::Flyte, Box::new(crate::flyte::FlyteDriver(options.flyte.clone()))),
        ])
    }

    pub fn get(&self, engine: EngineKind) -> Result<&dyn Driver> {
        self.0.iter().find(|(kind, _)| *kind == engine).map(|(_, driver)| &**driver).ok_or_else(|| {
            Error::request(format!("this build of stevo leaves out {engine}"))
                .hint(format!("build it with the cargo feature `{}`", engine.names()[0]))
        })
    }
}

impl Default for Drivers {
    fn default() -> Self {
        Self::new(&RunOptions::default())
    }
}

impl Runner {
    /// Finds the plugins that `task` names, and has them check its command and options.
    pub fn new(task: Task, config: &Config) -> Result<Self> {
        let engine = EngineKind::for_task(&task);
        Self::for_engine(task, config, engine)
    }

    /// The same, for an engine other than the task's usual one. For Flyte, plans are rendered as a
    /// cluster renders them; for any other, a fetched task takes its [local form](Task::to_local).
    pub fn for_engine(task: Task, config: &Config, engine: EngineKind) -> Result<Self> {
        let drivers = Drivers::default();
        let driver = drivers.get(engine)?;
        #[cfg(feature = "flyte")]
        let task = if driver.capabilities().stages_inputs { task.to_local()? } else { task };
        let (task, backend) = driver.adapt(task)?;
        Self::assemble(task, config, engine, backend)
    }
}

impl EngineKind {
    /// Refuses the settings that this engine cannot enforce, and gives a line for each that means
    /// nothing on it. No engine need be running.
    pub fn check(self, task: &Task) -> Result<Vec<String>> {
        let drivers = Drivers::default();
        let driver = drivers.get(self)?;
        if task.is_registered() && driver.capabilities().stages_inputs {
            return Err(Error::request(format!("the task is set to run on Flyte, not on {self}"))
                .hint("make its runner with `Runner::for_engine`"));
        }
        driver.check(task)
    }
}

#[cfg(test)]
#[test]
fn every_engine_has_its_own_names_and_one_that_is_left_out_names_its_feature() {
    assert!(EngineKind::all().enumerate().all(|(index, engine)| engine as usize == index));
    let error = Drivers(Vec::new()).get(EngineKind::Kubernetes).err().unwrap().to_string();
    assert!(error.contains("leaves out Kubernetes") && error.contains("feature `kubernetes`"), "{error}");
}
