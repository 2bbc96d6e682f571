//! A deployment's registry of tasks.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use serde::Serialize;
use serde_json::{Value as Json, json};

use super::message::{Message, items, malformed, text};
use super::rpc::{Code, Connection, Method};
use super::settings::{Scope, Settings};
use super::{Options, Spec, TaskHandle, Version, spec};
use crate::error::{Error, Result};
use crate::runtime::{self, block_on};
use crate::wording::did_you_mean;
use crate::{Config, Task};

const PAGE_SIZE: u32 = 100;

/// One project and domain of a Flyte deployment. Clones share their connections and their login.
#[derive(Clone)]
pub struct Client(Arc<Shared>);

struct Shared {
    connection: Connection,
    scope: Scope,
    home: PathBuf,
}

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

    /// A registered task, which is fetched when it is first used.
    pub fn task(&self, name: &str, version: Version) -> TaskHandle {
        TaskHandle::new(self.clone(), name, version)
    }

    /// `task` as Flyte's `TaskSpec`, with no call to the deployment. The version defaults to a hash
    /// of the rest.
    pub fn export(&self, task: &Task, version: Option<&str>) -> Result<Spec> {
        Spec::new(task, self.scope(), version, spec::Purpose::Registry)
    }

    /// Registers `task`, unless that would replace a version with other content.
    pub fn deploy(&self, task: &Task, version: Option<&str>) -> Result<Deployed> {
        super::check(task)?;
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

    pub(super) fn fetch(&self, name: &str, version: &Version) -> Result<Task> {
        let version = match version {
            Version::Exact(version) => version.clone(),
            Version::Current => Version::of_enclosing_task()?,
            Version::Latest => self.latest_version(name)?.ok_or_else(|| self.unknown_task(name))?,
        };
        match self.spec_of(name, &version)? {
            Some(spec) => spec::import(self, name, version, spec),
            None => Err(match self.latest_version(name)? {
                Some(latest) => {
                    Error::request(format!("`{name}` has no version `{version}` in {}", self.scope()))
                        .hint(format!("its latest is `{latest}`"))
                }
                None => self.unknown_task(name),
            }),
        }
    }

    fn unknown_task(&self, name: &str) -> Error {
        let (recent, _) = self.page(json!({"limit": PAGE_SIZE})).unwrap_or_default();
        Error::request(format!("there is no task `{name}` in {}", self.scope()))
            .maybe_hint(did_you_mean(name, recent.iter().map(|task| &task.name)))
            .hint("`stevo tasks` lists them")
    }

    fn spec_of(&self, name: &str, version: &str) -> Result<Option<Message>> {
        let request = Method::GET_TASK.request(json!({"taskId": self.scope().id(name, Some(version))}))?;
        match block_on(self.connection().call(&request)) {
            Err(fault) if fault.code == Code::NotFound => Ok(None),
            Ok(reply) if !reply.has("details.spec.task_template") => Err(malformed("it holds no task")),
            reply => Ok(Some(reply?.get("details.spec"))),
        }
    }

    /// Some tasks, and the token for those after them.
    fn page(&self, mut page: Json) -> Result<(Vec<Listed>, String)> {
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
