//! The engines, by name.

use super::{Image, Task};

/// Which engine runs a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum EngineKind {
    /// Docker or Podman, found as the `docker` command finds them.
    Docker,
    /// The embedded engine, for `image = { wasm = "…" }`.
    Wasi,
    /// Any cluster that the caller's kubeconfig reaches.
    Kubernetes,
    /// A Flyte deployment.
    Flyte,
}

impl EngineKind {
    /// The engine that runs `task` unless another is asked for.
    pub fn for_task(task: &Task) -> Self {
        match task.image {
            _ if task.is_registered() => Self::Flyte,
            Image::Wasm(_) => Self::Wasi,
            _ => Self::Docker,
        }
    }

    /// Whether it renders, stages, retries and caches for itself, and only gives back values.
    pub(crate) fn is_backend(self) -> bool {
        self == Self::Flyte
    }

    /// Whether it has the values of secrets, and reads URIs, without this machine.
    pub(crate) fn is_cluster(self) -> bool {
        matches!(self, Self::Kubernetes | Self::Flyte)
    }
}

impl std::fmt::Display for EngineKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Docker => "Docker",
            Self::Wasi => "the WASI engine",
            Self::Kubernetes => "Kubernetes",
            Self::Flyte => "Flyte",
        })
    }
}
