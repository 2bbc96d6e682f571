//! A deployment's registry of tasks.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use serde::Serialize;
use serde_json::{Value as Json, json};

use super::message::{Message, items, malformed, text};
use super::rpc::{Code, Connection, Method};
use super::settings::{Options, Scope, Settings};
use crate::Config;
use crate::error::{Error, Result};
use crate::runtime::{self, block_on};

pub(super) const PAGE_SIZE: u32 = 100;

/// One project and domain of a Flyte deployment. Clones share their connections and their login.
#[derive(Clone)]
pub struct Client(Arc<Shared>);

struct Shared {
    connection: Connection,
    scope: Scope,
    home: PathBuf,
}

/// The newest version of a registered task.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Listed {
    /// Its name.
    pub name: String,
    /// Its version.
    pub version: String,
    /// The name to show in lists.
    pub short_name: Option<String>,
    /// When it was deployed, in RFC 3339.
    pub deployed_at: Option<String>,
}

impl Client {
    /// Reads Flyte's config file and variables. Nothing is reached until a call needs it.
    pub fn new(options: &Options, config: &Config) -> Result<Self> {
        runtime::start()?;
        let settings = Settings::load(options)?;
        let no_endpoint = settings.endpoint().err().map(|error| error.message().to_owned());
        let scope = settings.scope().map_err(|error| no_endpoint.into_iter().fold(error, Error::note))?;
        let connection = Connection::new(settings, config, options.login_prompts.clone());
        Ok(Self(Arc::new(Shared { connection, scope, home: config.home.clone() })))
    }

    /// The newest version of each task, newest first.
    pub fn tasks(&self) -> Result<Vec<Listed>> {
        let (mut tasks, mut token, mut tokens) = (Vec::new(), String::new(), HashSet::new());
        loop {
            let page = self.page(json!({"limit": PAGE_SIZE, "token": token}))?;
            tasks.extend(page.0);
            token = page.1;
            if token.is_empty() {
                // A task that is deployed meanwhile pushes another onto the next page too.
                let mut seen = HashSet::new();
                tasks.retain(|task| seen.insert((task.name.clone(), task.version.clone())));
                return Ok(tasks);
            } else if !tokens.insert(token.clone()) {
                return Err(malformed("its pages go round in a circle"));
            }
        }
    }

    /// The version of a task that was registered last.
    pub fn latest_version(&self, name: &str) -> Result<Option<String>> {
        let (tasks, _) = self.page(json!({"limit": 1, "filters": [{"field": "name", "values": [name]}]}))?;
        Ok(tasks.into_iter().find(|task| task.name == name).map(|task| task.version))
    }

    pub(super) fn spec_of(&self, name: &str, version: &str) -> Result<Option<Message>> {
        let request = Method::GET_TASK.request(json!({"taskId": self.scope().id(name, Some(version))}))?;
        match block_on(self.connection().call(&request)) {
            Err(fault) if fault.code == Code::NotFound => Ok(None),
            Ok(reply) if !reply.has("details.spec.task_template") => Err(malformed("it holds no task")),
            reply => Ok(Some(reply?.get("details.spec"))),
        }
    }

    /// Some tasks, and the token for those after them.
    pub(super) fn page(&self, mut page: Json) -> Result<(Vec<Listed>, String)> {
        page["sortBy"] = json!({"key": "created_at"});
        let request =
            Method::LIST_TASKS.request(json!({"request": page, "projectId": self.scope().project_id()}))?;
        let reply = block_on(self.connection().call(&request))?.json()?;
        let listed = |task: &Json| Listed {
            name: text(&task["taskId"]["name"]).to_owned(),
            version: text(&task["taskId"]["version"]).to_owned(),
            short_name: task["metadata"]["shortName"].as_str().map(str::to_owned),
            deployed_at: task["metadata"]["deployedAt"].as_str().map(str::to_owned),
        };
        Ok((items(&reply["tasks"]).iter().map(listed).collect(), text(&reply["token"]).to_owned()))
    }

    pub(super) fn connection(&self) -> &Connection {
        &self.0.connection
    }

    pub(super) fn scope(&self) -> &Scope {
        &self.0.scope
    }

    /// Differs between any two places where tasks of one name can live.
    pub(super) fn identity(&self) -> Result<String> {
        Ok(crate::files::Digests::of_json(&(self.connection().settings().endpoint()?.as_str(), self.scope())))
    }

    /// Stands for a fetched task's folder. It never exists, so such a task finds no plugin or file.
    pub(super) fn task_folder(&self) -> Result<PathBuf> {
        Ok(self.0.home.join("flyte").join(self.identity()?))
    }
}

impl std::fmt::Debug for Client {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Client").field("scope", self.scope()).finish_non_exhaustive()
    }
}
