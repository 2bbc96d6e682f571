//! Flyte's entry in the table of drivers.

use stevo_plugin::value::Type;

use super::run::FlyteRuns;
use super::script::lower_script;
use super::{Options, RAW_CONTAINER, render, settings, spec};
use crate::Task;
use crate::engine::{Capabilities, Driver, Executor, Setup};
use crate::error::Result;
use crate::plan::Backend;

pub(crate) struct FlyteDriver(pub Options);

impl Driver for FlyteDriver {
    fn capabilities(&self) -> Capabilities {
        Capabilities { stages_inputs: false, has_dry_run: true, ..Capabilities::CLUSTER }
    }

    fn check(&self, task: &Task) -> Result<Vec<String>> {
        spec::check(task)
    }

    fn adapt(&self, mut task: Task) -> Result<(Task, Option<Backend>)> {
        let stages_inputs = task.registration().is_none_or(|it| it.task_type() == RAW_CONTAINER);
        if let Some(registration) = task.registration() {
            // Its inputs of types that stevo lacks can only keep their registered defaults.
            let mut required = task.inputs.iter().filter(|(_, input)| input.is_required());
            required.try_for_each(|(name, _)| registration.check_input(name))?;
            task.inputs.retain(|_, input| !matches!(input.ty, Type::Custom(_)));
        } else {
            spec::check(&task)?;
        }
        Ok((task, Some(Backend { render, lower_script, stages_inputs })))
    }

    fn connect<'a>(&'a self, setup: Setup<'a>) -> Result<Executor<'a>> {
        Ok(Executor::Orchestrator(Box::new(FlyteRuns::start(setup, &self.0)?)))
    }

    fn doctor(&self) -> Option<Result<String>> {
        Some(settings::describe(&self.0))
    }
}
