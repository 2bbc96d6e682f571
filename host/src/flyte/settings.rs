//! Flyte's own config file and variables.

use std::env;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use reqwest::Url;

use crate::Observer;
use crate::document::{Document, Kind, Mismatch, Node, Syntax, parse_json};
use crate::error::{Error, OnPath, Result};
use crate::task::flag;

/// A file with neither is not Flyte's.
const TABLES: [&str; 2] = ["admin", "task"];

/// Which deployment to use. What is unset comes from Flyte's own config file and variables.
#[derive(Clone, Default)]
pub struct Options {
    /// Flyte's config file, in place of the one that its own tools would find.
    pub config: Option<PathBuf>,
    /// The organisation.
    pub org: Option<String>,
    /// The project.
    pub project: Option<String>,
    /// The domain.
    pub domain: Option<String>,
    /// Who is told where to log in, when that takes a person.
    pub login_prompts: Observer,
}

pub(super) struct Settings {
    /// `host[:port]`.
    host: Option<String>,
    pub org: String,
    project: Option<String>,
    domain: Option<String>,
    pub insecure: bool,
    pub skips_verification: bool,
    pub ca_file: Option<PathBuf>,
    pub proxy: Option<String>,
    pub proxy_command: Option<Vec<String>>,
    pub login_method: LoginMethod,
    pub client_id: Option<String>,
    pub scopes: Vec<String>,
    pub keeps_tokens: bool,
}

pub(super) enum LoginMethod {
    Secret(SecretSource),
    Command(Vec<String>),
    Browser,
    Device,
}

/// Read only when it is needed, so that `export` works without it.
pub(super) enum SecretSource {
    Given(String),
    File(PathBuf),
    Variable(String),
}

#[derive(Clone, Copy)]
enum AuthType {
    Secret,
    Command,
    Browser,
    Device,
}

/// Where tasks and runs live in a deployment.
#[derive(Clone, Debug, serde::Serialize)]
pub(super) struct Scope {
    pub org: String,
    pub project: String,
    pub domain: String,
}

impl Settings {
    pub fn load(options: &Options) -> Result<Self> {
        let keys = Keys(match &options.config {
            Some(path) => Some(Document::load(path, Syntax::Yaml)?),
            None => find_file()?,
        });
        let text = |key| Ok::<_, Error>(keys.get(key, Node::text)?.filter(|text| !text.is_empty()));
        let is_on = |key| Ok::<_, Error>(keys.get(key, flag)?.unwrap_or(false));
        let chosen = |given: &Option<String>, key| given.clone().map_or_else(|| text(key), |it| Ok(Some(it)));

        let (mut endpoint, mut client_id) = (text("admin.endpoint")?, text("admin.clientId")?);
        let mut org = chosen(&options.org, "task.org")?;
        let mut secret = (text("admin.clientSecretLocation")?.map(|path| SecretSource::File(path.into())))
            .or(text("admin.clientSecretEnvVar")?.map(SecretSource::Variable));
        if let Some(key) = variable("FLYTE_API_KEY") {
            let [host, id, password, its_org] = split_api_key(&key)?;
            (endpoint, client_id, secret) = (Some(host), Some(id), Some(SecretSource::Given(password)));
            org = org.or(Some(its_org).filter(|org| !matches!(&**org, "" | "None")));
        }
        let host = endpoint.as_deref().map(|endpoint| host_of(endpoint).to_owned());
        Ok(Self {
            org: org.or_else(|| org_of(host.as_deref()?)).unwrap_or_default(),
            host,
            project: chosen(&options.project, "task.project")?,
            domain: chosen(&options.domain, "task.domain")?,
            insecure: is_on("admin.insecure")?,
            skips_verification: is_on("admin.insecureSkipVerify")?,
            ca_file: text("admin.caCertFilePath")?.map(PathBuf::from),
            proxy: text("admin.httpProxyURL")?,
            proxy_command: keys.get("admin.proxyCommand", command)?,
            login_method: secret.map_or_else(|| keys.login_method(), |it| Ok(LoginMethod::Secret(it)))?,
            client_id,
            scopes: keys.get("admin.scopes", scopes)?.unwrap_or_default(),
            keeps_tokens: !is_on("admin.disableKeyring")?,
        })
    }

    pub fn endpoint(&self) -> Result<Url> {
        let missing = || {
            Error::request("no Flyte deployment is configured")
                .hint("pass Flyte's config file with --config, or set FLYTE_ADMIN_ENDPOINT or FLYTE_API_KEY")
        };
        self.url_of(self.host.as_deref().ok_or_else(missing)?)
    }

    /// As in Flyte's SDK, only `insecure` chooses plain HTTP, whatever scheme is written.
    pub fn url_of(&self, endpoint: &str) -> Result<Url> {
        let scheme = if self.insecure { "http" } else { "https" };
        Url::parse(&format!("{scheme}://{}/", host_of(endpoint)))
            .map_err(|why| Error::request(format!("`{endpoint}` is not a Flyte endpoint: {why}")))
    }

    pub fn scope(&self) -> Result<Scope> {
        let need = |name: &str, value: &Option<String>| {
            value.clone().filter(|value| !value.is_empty()).ok_or_else(|| {
                Error::request(format!("no Flyte {name} is chosen"))
                    .hint(format!("pass --{name}, or set `task.{name}` in Flyte's config file"))
            })
        };
        let (project, domain) = (need("project", &self.project)?, need("domain", &self.domain)?);
        Ok(Scope { org: self.org.clone(), project, domain })
    }
}

/// The deployment that would be used. It only reads the config file, so it cannot hang.
pub(crate) fn describe(options: &Options) -> Result<String> {
    Ok(match Settings::load(options)?.host {
        Some(host) => format!("{host}, which was not contacted"),
        None => {
            "no deployment is configured; only `--engine flyte`, `deploy` and `tasks` need one".to_owned()
        }
    })
}

impl Scope {
    /// Flyte's `ProjectIdentifier`.
    pub fn project_id(&self) -> serde_json::Value {
        serde_json::json!({"organization": self.org, "name": self.project, "domain": self.domain})
    }

    /// The identifier of a run or, with a version, of a task.
    pub fn id(&self, name: &str, version: Option<&str>) -> serde_json::Value {
        let Self { org, project, domain } = self;
        serde_json::json!({"org": org, "project": project, "domain": domain, "name": name, "version": version})
    }
}

impl std::fmt::Display for Scope {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.project, self.domain)
    }
}

impl SecretSource {
    pub fn read(&self) -> Result<String> {
        let secret = match self {
            Self::Given(secret) => secret.clone(),
            Self::File(path) => {
                std::fs::read_to_string(path).on_given_path("read the client secret", path)?
            }
            Self::Variable(name) => variable(name).ok_or_else(|| {
                Error::request(format!("`admin.clientSecretEnvVar` names `{name}`, which is not set"))
            })?,
        };
        Ok(secret.trim().to_owned())
    }
}

struct Keys(Option<Document>);

impl Keys {
    /// A variable beats the file.
    fn get<T>(&self, key: &str, read: impl Fn(&Node) -> Result<T, Mismatch>) -> Result<Option<T>> {
        let alias = match key {
            "admin.authType" => Some("FLYTE_AUTH_TYPE"),
            "admin.command" => Some("FLYTE_AUTH_COMMAND"),
            "admin.proxyCommand" => Some("FLYTE_AUTH_PROXY_COMMAND"),
            _ => None,
        };
        let derived = format!("FLYTE_{}", key.to_uppercase().replace('.', "_"));
        let mut names = alias.into_iter().chain([&*derived]);
        if let Some((name, text)) = names.find_map(|name| Some((name, variable(name)?))) {
            let value = read(&Node::unplaced(Kind::Text(text)));
            return value.map(Some).map_err(|mismatch| mismatch.into_error("the variable", name));
        }
        let Some(file) = &self.0 else { return Ok(None) };
        let node = key.split('.').try_fold(&file.root, |node, step| node.child(step));
        let node = node.filter(|node| !matches!(node.kind, Kind::Null));
        node.map(read).transpose().map_err(|mismatch| file.error(mismatch.under(key)))
    }

    /// How to log in with no client secret.
    fn login_method(&self) -> Result<LoginMethod> {
        let types = [
            ("Pkce", AuthType::Browser),
            ("DeviceFlow", AuthType::Device),
            ("ClientSecret", AuthType::Secret),
            ("ExternalCommand", AuthType::Command),
        ];
        let lacks = |what| Error::request(format!("Flyte's `admin.authType` needs {what}"));
        match self.get("admin.authType", |node| node.choice(&types))? {
            None | Some(AuthType::Browser) => Ok(LoginMethod::Browser),
            Some(AuthType::Device) => Ok(LoginMethod::Device),
            Some(AuthType::Secret) => {
                Err(lacks("`admin.clientSecretLocation` or `admin.clientSecretEnvVar`"))
            }
            Some(AuthType::Command) => self
                .get("admin.command", command)?
                .map(LoginMethod::Command)
                .ok_or_else(|| lacks("`admin.command`")),
        }
    }
}

pub(super) fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn find_file() -> Result<Option<Document>> {
    let here = env::current_dir().unwrap_or_default();
    let repository = here.ancestors().find(|folder| folder.join(".git").exists());
    let in_home = |path| Some(etcetera::home_dir().ok()?.join(path));
    let places = [
        Some(here.join("config.yaml")),
        Some(here.join(".flyte/config.yaml")),
        repository.map(|root| root.join(".flyte/config.yaml")),
        variable("UCTL_CONFIG").map(PathBuf::from),
        variable("FLYTECTL_CONFIG").map(PathBuf::from),
        in_home(Path::new(".union/config.yaml")),
        in_home(Path::new(".flyte/config.yaml")),
    ];
    for path in places.into_iter().flatten().filter(|path| path.is_file()) {
        // Many other tools have a `config.yaml`, and it need not even be YAML.
        let file = match Document::load(&path, Syntax::Yaml) {
            Err(_) if path == here.join("config.yaml") && !mentions_a_table(&path) => continue,
            file => file?,
        };
        if TABLES.iter().any(|table| file.root.child(table).is_some_and(Node::is_table)) {
            tracing::debug!("Flyte's config file is `{}`", path.display());
            return Ok(Some(file));
        }
    }
    Ok(None)
}

fn mentions_a_table(path: &Path) -> bool {
    let text = std::fs::read_to_string(path).unwrap_or_default();
    text.lines().any(|line| line.split_once(':').is_some_and(|(key, _)| TABLES.contains(&key)))
}

fn split_api_key(key: &str) -> Result<[String; 4]> {
    let text = BASE64_STANDARD.decode(key.trim()).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    let parts = text.and_then(|text| Vec::from_iter(text.splitn(4, ':').map(str::to_owned)).try_into().ok());
    parts.ok_or_else(|| {
        Error::request("FLYTE_API_KEY is not the base64 of `endpoint:clientId:clientSecret:org`")
    })
}

fn host_of(endpoint: &str) -> &str {
    endpoint.split_once("://").map_or(endpoint, |(_, rest)| rest).trim_matches('/')
}

/// The SDK's rule, so that both see the same tasks.
fn org_of(host: &str) -> Option<String> {
    let name = host.split([':', '/']).next()?;
    name.split('.').next().filter(|_| name.split('.').count() >= 3).map(str::to_owned)
}

/// A list, or text that is a JSON list or that `split` parts.
fn list(node: &Node, split: fn(&str) -> Option<Vec<String>>) -> Result<Vec<String>, Mismatch> {
    let Some(text) = node.as_str() else { return node.items(Node::text) };
    match parse_json(text) {
        Ok(parsed) if matches!(parsed.kind, Kind::List(_)) => parsed.items(Node::text),
        _ => split(text).ok_or_else(|| node.mismatch("has a quote that is never closed")),
    }
}

fn command(node: &Node) -> Result<Vec<String>, Mismatch> {
    Some(list(node, shlex::split)?).filter(|words| !words.is_empty()).ok_or_else(|| node.mismatch("is empty"))
}

fn scopes(node: &Node) -> Result<Vec<String>, Mismatch> {
    list(node, |text| Some(text.replace(',', " ").split_whitespace().map(str::to_owned).collect()))
}
