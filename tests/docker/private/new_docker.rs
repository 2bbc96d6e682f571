//! A recent Docker with the containerd image store, which is the default since Docker 29.

use std::process::Command;
use std::sync::LazyLock;

use super::PrivateEngine;
use crate::support::{Need, repo, tool};

impl PrivateEngine {
    /// One for all tests.
    pub fn new_docker() -> Need<&'static Self> {
        static ENGINE: LazyLock<Need<PrivateEngine>> = LazyLock::new(start);
        ENGINE.as_ref().map_err(Clone::clone)
    }

    /// `docker build`, as that version does it: with BuildKit, and a new attestation each time.
    pub fn buildx(&self) -> Command {
        let programs = tool("new-docker/usr", "docker").unwrap().with_file_name("");
        let mut command = Command::new(programs.join("../libexec/docker/cli-plugins/docker-buildx"));
        command.env("DOCKER_HOST", self.host()).env("DOCKER_CONFIG", self.folder.join("client")).arg("build");
        command
    }
}

fn start() -> Need<PrivateEngine> {
    tool("new-docker/usr", "containerd")?;
    PrivateEngine::start("docker", Some(repo("tests/docker/new-docker")))
}
