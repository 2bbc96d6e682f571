//! A recent Docker with the containerd image store, which is the default since Docker 29.

use std::process::{Command, Stdio};
use std::sync::LazyLock;

use super::{PrivateEngine, root};
use crate::support::{Need, Ran, image, repo, tool, wait_for};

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
    root()?;
    let image = image::busybox()?;
    let folder = tempfile::Builder::new().prefix("stevo-engine-").tempdir().unwrap().keep();
    let log = std::fs::File::create(folder.join("log")).unwrap();
    let path = format!("{}:{}", repo("tests/docker/new-docker").display(), std::env::var("PATH").unwrap());
    let mut command = Command::new(repo("tests/docker/private-engine"));
    command.arg("docker").arg(&folder).env("PATH", path);
    command.stdin(Stdio::piped()).stdout(log.try_clone().unwrap()).stderr(log);
    let engine = PrivateEngine { process: command.spawn().unwrap(), folder };
    let load = r#"docker save "$0" | docker -H "$1" load"#;
    wait_for("the engine to take an image", || {
        Ran::of(Command::new("sh").args(["-c", load, &image, &engine.host()])).code.filter(|code| *code == 0)
    });
    Ok(engine)
}
