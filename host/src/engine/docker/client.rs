//! Finding the engine, and wording its failures.

use std::env;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bollard::Docker;
use bollard::errors::Error as ApiError;
use bollard::models::SystemInfo;
use bollard::query_parameters::TagImageOptions;
use serde::{Deserialize, Serialize};
use sha2::Digest;
use tokio::sync::OnceCell;

use super::ping::Ping;
use crate::error::{Error, Result};
use crate::http::root_cause;

const DEFAULT_HOST: &str = "unix:///var/run/docker.sock";
/// A busy engine can take far longer to start a container than to say that it is there.
const BUSY_FACTOR: u32 = 5;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Address {
    host: String,
    /// The folder of a context's certificates.
    certificates: Option<PathBuf>,
}

impl Address {
    /// As the `docker` command finds it: `DOCKER_HOST`, else the current context.
    pub fn find() -> Result<Self> {
        let host = bollard::context::resolve_host(DEFAULT_HOST).map_err(|error| {
            Error::engine(error.to_string()).hint("`docker context ls` lists the contexts")
        })?;
        let context = bollard::context::current_context_name()
            .filter(|_| env::var_os("DOCKER_HOST").is_none_or(|host| host.is_empty()));
        let certificates = context.and_then(|name| {
            let config = config_folder()?;
            let id = hex::encode(sha2::Sha256::digest(name));
            Some(config.join("contexts/tls").join(id).join("docker")).filter(|folder| folder.is_dir())
        });
        Ok(Self { host, certificates })
    }

    /// Its socket, if it may be on this machine.
    pub(super) fn socket(&self) -> Option<&str> {
        self.host.strip_prefix("unix://")
    }

    fn unreachable(&self, cause: &ApiError) -> Error {
        let cause = root_cause(cause);
        let hint = if cause.contains("ermission denied") {
            "join the group that owns the socket, or use rootless Docker or Podman"
        } else {
            "start Docker or Podman, or point DOCKER_HOST at one; a task with `image = { wasm = … }` needs neither"
        };
        Error::engine(format!("cannot reach the Docker engine at {}: {cause}", self.host)).hint(hint)
    }
}

#[derive(Clone)]
pub(super) struct Client {
    pub docker: Docker,
    pub address: Address,
    /// How long the engine may stay silent when it should have something to say.
    pub timeout: Duration,
    pub known: Arc<Known>,
}

/// What the engine has said of itself. Each is asked at need, and once for all of a session's tasks.
#[derive(Default)]
pub(super) struct Known {
    pub info: OnceLock<SystemInfo>,
    pub ping: OnceLock<Ping>,
    podman_version: OnceCell<Option<String>>,
}

impl Client {
    pub async fn connect(address: Address, timeout: Duration) -> Result<Self> {
        let docker = match &address.certificates {
            None => Docker::connect_with_host(&address.host),
            Some(folder) => {
                let [key, certificate, authority] =
                    ["key.pem", "cert.pem", "ca.pem"].map(|name| folder.join(name));
                let version = bollard::API_DEFAULT_VERSION;
                match Docker::connect_with_ssl(
                    &address.host,
                    &key,
                    &certificate,
                    &authority,
                    timeout.as_secs(),
                    version,
                ) {
                    Ok(docker) => docker.negotiate_version().await,
                    failed => failed,
                }
            }
        };
        let docker = docker.map_err(|cause| address.unreachable(&cause))?;
        Ok(Self {
            docker: docker.with_timeout(timeout.saturating_mul(BUSY_FACTOR)),
            address,
            timeout,
            known: Arc::default(),
        })
    }

    /// For the first request, which shows whether the engine is there at all.
    pub fn impatient(&self) -> Docker {
        self.docker.clone().with_timeout(self.timeout)
    }

    /// For requests that take as long as their data, or their task, does.
    pub fn unhurried(&self) -> Docker {
        self.docker.clone().with_timeout(Duration::from_secs(u32::MAX.into()))
    }

    /// Words a request that failed while trying to `act`.
    pub fn failure(&self, act: &str, cause: &ApiError) -> Error {
        match cause {
            ApiError::DockerResponseServerError { message, .. }
            | ApiError::DockerStreamError { error: message } => {
                Error::engine(format!("cannot {act}: {}", message.trim()))
            }
            ApiError::JsonDataError { .. } | ApiError::JsonSerdeError { .. } => Error::engine(format!(
                "cannot {act}: the reply from {} is malformed: {cause}",
                self.address.host
            )),
            _ => self.address.unreachable(cause).note(format!("stevo was trying to {act}")),
        }
    }

    pub async fn tag_image(&self, id: &str, repository: &str, tag: &str) -> Result<()> {
        let options = TagImageOptions { repo: Some(repository.to_owned()), tag: Some(tag.to_owned()) };
        let tagged = self.docker.tag_image(id, Some(options)).await;
        tagged.map_err(|cause| self.failure(&format!("tag the image as `{repository}:{tag}`"), &cause))
    }

    /// Nothing, if the engine is not Podman.
    pub async fn podman_version(&self) -> Result<Option<&str>> {
        let ask = || async {
            let version = self.impatient().version().await;
            let parts = version.map_err(|cause| self.failure("ask its version", &cause))?.components;
            let podman = parts.into_iter().flatten().find(|part| part.name.contains("Podman"));
            Ok(podman.map(|podman| podman.version))
        };
        self.known.podman_version.get_or_try_init(ask).await.map(Option::as_deref)
    }

    pub async fn is_podman(&self) -> bool {
        matches!(self.podman_version().await, Ok(Some(_)))
    }

    /// Ends only when the engine stops answering: its streams may then stay open and silent for ever.
    pub async fn death(&self) -> Error {
        loop {
            tokio::time::sleep(self.timeout / 4).await;
            if let Err(cause @ ApiError::RequestTimeoutError) = self.docker.ping().await {
                return self.failure("follow the task", &cause);
            }
        }
    }
}

/// Where the `docker` command keeps its settings.
pub(super) fn config_folder() -> Option<PathBuf> {
    env::var_os("DOCKER_CONFIG").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".docker")))
}

/// The HTTP status and the message with which the engine refused a request.
pub(super) fn refusal(error: &ApiError) -> Option<(u16, &str)> {
    match error {
        ApiError::DockerResponseServerError { status_code, message } => Some((*status_code, message)),
        _ => None,
    }
}

/// One line on the engine that a run would use, if it answers.
pub(super) fn describe(timeout: Duration) -> Result<String> {
    crate::runtime::start()?;
    crate::runtime::block_on(async {
        let client = Client::connect(Address::find()?, timeout).await?;
        let version =
            client.impatient().version().await.map_err(|cause| client.failure("ask its version", &cause))?;
        let name = version.components.iter().flatten().next().map_or("Engine", |component| &component.name);
        let [number, api] =
            [&version.version, &version.api_version].map(|text| text.as_deref().unwrap_or("?"));
        Ok(format!("{name} {number} (API {api}) at {}", client.address.host))
    })
}
