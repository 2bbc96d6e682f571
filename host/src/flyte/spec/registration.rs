//! What a fetched task keeps of its deployment, and its form without one.

use serde_json::json;
use stevo_plugin::value::Type;
use stevo_syntax::placeholder::{Meaning, placeholders};

use super::amounts::Amounts;
use super::check::as_one;
use super::export::{RAW_CONTAINER, automatic_cache_version};
use crate::error::{Error, Result};
use crate::flyte::Client;
use crate::flyte::message::Message;
use crate::task::{CacheBehavior, Task};

/// Where a task was fetched from, and what Flyte knows of it beyond a task file's keys.
#[derive(Debug)]
pub struct Registration {
    pub(in crate::flyte) client: Client,
    pub(in crate::flyte) spec: Message,
    pub(super) version: String,
    /// The task before any override.
    pub(super) original: Task,
    pub(super) amounts: Amounts,
    pub(super) unread: Vec<String>,
}

impl Registration {
    /// The version that was fetched.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// Such as `raw-container` or `python`.
    pub fn task_type(&self) -> String {
        self.spec.text("task_template.type")
    }

    /// The settings that a task file cannot hold. They still apply on Flyte.
    pub fn unread(&self) -> &[String] {
        &self.unread
    }

    /// Refuses an input that is declared with a type that stevo lacks, and so cannot be given.
    pub fn check_input(&self, name: &str) -> Result<()> {
        match self.original.inputs.get(name).map(|input| &input.ty) {
            Some(ty @ Type::Custom(_)) => {
                Err(Error::request(format!("stevo cannot give the input `{name}`: it lacks the type {ty}"))
                    .hint("Flyte's SDK can give it"))
            }
            _ => Ok(()),
        }
    }

    /// The task file that does what `task` does, which is this task after any overrides.
    pub(crate) fn local_form(&self, task: &Task) -> Result<Task> {
        let refuse = |why: String| Error::request(format!("`{}` can only run on Flyte: {why}", task.name));
        if self.task_type() != RAW_CONTAINER {
            let ty = self.task_type();
            return Err(refuse(format!(
                "it is a `{ty}` task, which needs Flyte's runtime, not a `{RAW_CONTAINER}`"
            )));
        }
        let types = task.inputs.iter().map(|(name, input)| (name, &input.ty));
        let types = types.chain(task.outputs.iter().map(|(name, output)| (name, &output.ty)));
        let foreign = types.filter(|(_, ty)| matches!(ty, Type::Custom(_)));
        let foreign = foreign.map(|(name, ty)| format!("stevo lacks the type of `{name}`, {ty}"));
        let in_entrypoint = task.entrypoint.iter().flatten().flat_map(|word| placeholders(word));
        let in_command = task.template().flat_map(|word| placeholders(word)).filter(|it| match it.meaning {
            Meaning::Input(name) => task.inputs.get(name).is_some_and(|input| input.ty.holds_paths()),
            Meaning::Output(_) => false,
            Meaning::Keyword => true,
        });
        let templates =
            in_entrypoint.chain(in_command).map(|it| format!("only a cluster fills in `{}`", it.spelling));
        as_one(foreign.chain(templates).chain(self.unread.clone()).map(refuse)).map_or(Ok(()), Err)?;

        let mut local = task.clone();
        // The SDK adds it to whatever it deploys, and only its Python runtime reads it.
        local.env_vars.shift_remove("_F_SYS_PATH");
        if let (CacheBehavior::Override, Some(split)) = (task.cache.behavior, self.split_of_automatic_cache())
        {
            local.arguments = local.command.split_off(split.min(local.command.len()));
            (local.cache.behavior, local.cache.version_override) = (CacheBehavior::Auto, None);
        }
        // Read as any task file is, since its names are about to become paths.
        let mut local = Task::from_keys(&json!(local), task.folder())?;
        local.short_name.clone_from(&task.short_name);
        Ok(local)
    }

    /// A spec does not say that its cache is `auto`, but the version shows it, and with it where
    /// `command` ended and `arguments` began.
    fn split_of_automatic_cache(&self) -> Option<usize> {
        (0..=self.original.command.len()).find(|split| {
            let mut guess = self.original.clone();
            guess.arguments = guess.command.split_off(*split);
            Some(automatic_cache_version(&guess)) == self.original.cache.version_override
        })
    }
}

impl Task {
    /// Where it was fetched from, if it was.
    pub fn registration(&self) -> Option<&Registration> {
        self.registration.as_deref()?.downcast_ref()
    }

    /// A task that needs no Flyte deployment. Of those fetched from one, only a `raw-container` task
    /// has such a form.
    pub fn to_local(&self) -> Result<Self> {
        self.registration().map_or_else(|| Ok(self.clone()), |registration| registration.local_form(self))
    }
}
