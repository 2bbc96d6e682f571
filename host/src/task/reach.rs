//! A task file alone reaches only its own folder and an ordinary network. The caller grants the rest.

use std::path::{Component, Path, PathBuf};

use serde_json::Value as Json;

use super::{Image, Task};
use crate::error::{Error, OnPath, Result};

pub(crate) const HOST_NETWORK: &str = "host";

/// What the caller allows. Only [`Overrides`](super::Overrides) set it, and no file or record holds it.
#[derive(Clone, Debug, Default)]
pub(super) struct Grants {
    pub network: Option<String>,
    /// Absolute, and as the caller spelt them.
    pub folders: Vec<PathBuf>,
}

impl Task {
    /// Refuses a network or a Dockerfile that the caller has not granted.
    pub(crate) fn check_reach(&self) -> Result<()> {
        // Only a mode has a colon, such as Docker's `container:NAME` or Podman's `ns:PATH`.
        if let Some(network) = self.network.as_ref().filter(|it| *it == HOST_NETWORK || it.contains(':')) {
            self.require_network(network, "`network`")
                .map_err(|error| error.at(self.locate(&["network"])))?;
        }
        self.dockerfile().map(drop)
    }

    /// Refuses a pod template that takes its node's network or folders, unless the caller has granted them.
    pub(crate) fn check_pod_reach(&self) -> Result<()> {
        let Some(template) = &self.pod_template else { return Ok(()) };
        let spec = template.api_spec();
        let placed = |error: Error| error.at(self.locate(&["pod_template", "pod_spec"]));
        if spec["hostNetwork"] == true {
            self.require_network(HOST_NETWORK, "`hostNetwork` in `pod_template`").map_err(placed)?;
        }
        let containers = items(&spec["containers"]).chain(items(&spec["initContainers"]));
        let mut ports = containers.flat_map(|container| items(&container["ports"]));
        if ports.any(|port| port.get("hostPort").is_some_and(|number| number != 0)) {
            self.require_network(HOST_NETWORK, "`hostPort` in `pod_template`").map_err(placed)?;
        }
        for path in items(&spec["volumes"]).filter_map(|volume| volume["hostPath"]["path"].as_str()) {
            // It is a path on a node, so its links cannot be followed from here.
            let climbs = Path::new(path).components().any(|part| part == Component::ParentDir);
            if climbs || !self.grants.folders.iter().any(|folder| Path::new(path).starts_with(folder)) {
                let error =
                    Error::request(format!("`hostPath` in `pod_template` asks for the node's `{path}`"));
                return Err(placed(error.hint(format!("if you trust the task, pass --allow-read {path}"))));
            }
        }
        Ok(())
    }

    /// Refuses `network`, which `asker` wants, unless the caller has named it.
    pub(crate) fn require_network(&self, network: &str, asker: &str) -> Result<()> {
        if self.grants.network.as_deref() == Some(network) {
            return Ok(());
        }
        Err(Error::request(format!(
            "{asker} asks for the network `{network}`, which only the caller can grant"
        ))
        .hint(format!("if you trust the task, pass --network {network}")))
    }

    /// The Dockerfile of the task's image, if it has one. Both it and its folder are within reach.
    pub(crate) fn dockerfile(&self) -> Result<Option<PathBuf>> {
        let Image::Dockerfile(path) = &self.image else { return Ok(None) };
        let file = if path.is_dir() { path.join("Dockerfile") } else { path.clone() };
        // The folder is the build's context, and may be a link's target while the file leads back in.
        for part in [&*file].into_iter().chain(file.parent()) {
            self.require_readable(part).map_err(|error| error.at(self.locate(&["image"])))?;
        }
        Ok(Some(file))
    }

    /// A path that the task file names, if neither it nor a link below it leads out of reach.
    pub(crate) fn confined(&self, relative: impl AsRef<Path>) -> Result<PathBuf> {
        let path = self.folder.join(relative);
        for entry in walkdir::WalkDir::new(&path).follow_links(true) {
            let entry = entry.on_given_path("find", &path)?;
            if entry.depth() == 0 || entry.path_is_symlink() {
                self.require_readable(entry.path())?;
            }
        }
        Ok(path)
    }

    /// Refuses a path that leads outside the task file's folder and those that the caller has granted.
    pub(crate) fn require_readable(&self, path: &Path) -> Result<()> {
        let real = path.canonicalize().on_given_path("find", path)?;
        let mut folders = self.grants.folders.iter().chain([&self.folder]);
        if folders.any(|folder| folder.canonicalize().is_ok_and(|folder| real.starts_with(folder))) {
            return Ok(());
        }
        let folder = real.parent().filter(|_| !real.is_dir()).unwrap_or(&real).display();
        Err(Error::request(format!("`{}` leads outside the task file's folder", path.display())).hint(format!(
            "a task file alone reads nothing else of the caller's: if you trust it, pass --allow-read {folder}"
        )))
    }
}

fn items(list: &Json) -> impl Iterator<Item = &Json> {
    list.as_array().into_iter().flatten()
}
