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

/// What options and messages call each engine, in the order of the variants.
const NAMES: &[(EngineKind, &[&str], &str)] = &[
    (EngineKind::Docker, &["docker"], "Docker"),
    (EngineKind::Wasi, &["wasi"], "the WASI engine"),
    (EngineKind::Kubernetes, &["kubernetes", "k8s"], "Kubernetes"),
    (EngineKind::Flyte, &["flyte"], "Flyte"),
];

impl EngineKind {
    /// The engine that runs `task` unless another is asked for.
    pub fn for_task(task: &Task) -> Self {
        match task.image {
            _ if task.is_registered() => Self::Flyte,
            Image::Wasm(_) => Self::Wasi,
            _ => Self::Docker,
        }
    }

    /// Every engine, whether or not this build has it.
    pub fn all() -> impl Iterator<Item = Self> {
        NAMES.iter().map(|(kind, ..)| *kind)
    }

    /// What `--engine` calls it, followed by its aliases.
    pub fn names(self) -> &'static [&'static str] {
        NAMES[self as usize].1
    }
}

impl std::fmt::Display for EngineKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(NAMES[*self as usize].2)
    }
}
