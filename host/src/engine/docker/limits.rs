//! Podman accepts settings that it then ignores, and gives no warning.

use bollard::models::HostConfig;

use super::DockerEngine;
use super::handle::Handle;
use crate::engine::settings::refusal;
use crate::error::Result;
use crate::task::EngineKind;

/// The first Podman whose Docker API passes a request for a GPU on.
const FIRST_PODMAN_WITH_GPUS: [u32; 2] = [5, 4];

impl DockerEngine<'_> {
    /// Whether GPUs must be asked for by their names in the Container Device Interface.
    pub(super) async fn needs_cdi_names(&self) -> Result<bool> {
        if self.setup.task.resources.gpu.is_none() {
            return Ok(false);
        }
        let Some(version) = self.client.podman_version().await? else { return Ok(false) };
        let numbers = version.split('.').map_while(|number| number.parse::<u32>().ok());
        if numbers.lt(FIRST_PODMAN_WITH_GPUS) {
            let [major, minor] = FIRST_PODMAN_WITH_GPUS;
            let why = format!("Podman {version} ignores it, and {major}.{minor} or later is needed");
            return Err(refusal(EngineKind::Docker, self.setup.task, &["resources", "gpu"], &why));
        }
        Ok(true)
    }

    /// Fails if the engine made `container` without a limit that it was `asked` for.
    pub(super) async fn check_limits(&self, container: &Handle, asked: Limits) -> Result<()> {
        if asked == Limits::default() || self.ping().is_docker {
            return Ok(());
        }
        let made = self.client.docker.inspect_container(&container.name, None).await;
        let made = made.map_err(|cause| self.client.failure("read the container's limits", &cause))?;
        let made = Limits::of(made.host_config.as_ref());
        let dropped = if asked.memory && !made.memory {
            "memory"
        } else if asked.cpu && !made.cpu {
            "cpu"
        } else {
            return Ok(());
        };
        Err(refusal(
            EngineKind::Docker,
            self.setup.task,
            &["resources", dropped],
            "the engine dropped the limit",
        )
        .hint("a rootless engine needs cgroups v2, with that controller delegated to the user"))
    }
}

/// Which limits a container has.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Limits {
    memory: bool,
    cpu: bool,
}

impl Limits {
    pub fn of(host: Option<&HostConfig>) -> Self {
        let is_set = |limit: Option<i64>| limit.is_some_and(|limit| limit > 0);
        host.map_or_else(Self::default, |host| Self {
            memory: is_set(host.memory),
            cpu: is_set(host.nano_cpus) || is_set(host.cpu_quota),
        })
    }
}
