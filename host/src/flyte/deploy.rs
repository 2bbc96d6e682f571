//! Sends a task to a deployment's registry.

use serde::Serialize;
use serde_json::json;

use super::client::Client;
use super::rpc::{Code, Method};
use super::spec::{self, Spec};
use crate::Task;
use crate::error::{Error, Result};
use crate::runtime::block_on;

/// A task as [`Client::deploy`] left it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Deployed {
    /// Its name.
    pub name: String,
    /// Its version.
    pub version: String,
    /// Whether this version was there already, with the same content.
    #[serde(skip)]
    pub existed: bool,
}

impl Client {
    /// `task` as Flyte's `TaskSpec`, with no call to the deployment. The version defaults to a hash
    /// of the rest.
    pub fn export(&self, task: &Task, version: Option<&str>) -> Result<Spec> {
        Spec::new(task, self.scope(), version, spec::Purpose::Registry)
    }

    /// Registers `task`, unless that would replace a version with other content.
    pub fn deploy(&self, task: &Task, version: Option<&str>) -> Result<Deployed> {
        spec::check(task)?;
        let spec = self.export(task, version)?;
        let (name, version) = (task.name.clone(), spec.version());
        // The open-source backend overwrites a version without a word, so look first.
        let mut existing = self.spec_of(&name, &version)?;
        if existing.is_none() {
            let mut request =
                Method::DEPLOY_TASK.request(json!({"taskId": self.scope().id(&name, Some(&version))}))?;
            request.body.set("spec", spec.message.clone());
            match block_on(self.connection().call(&request)) {
                Err(fault) if fault.code == Code::AlreadyExists => {
                    existing = Some(self.spec_of(&name, &version)?.ok_or(fault)?);
                }
                reply => drop(reply?),
            }
        }
        if existing
            .as_ref()
            .is_some_and(|existing| spec::content_digest(existing) != spec::content_digest(&spec.message))
        {
            return Err(Error::request(format!(
                "`{name}` already has a version `{version}`, with other content"
            ))
            .hint("choose another --version, or leave it out to use a hash of the task"));
        }
        Ok(Deployed { name, version, existed: existing.is_some() })
    }
}
