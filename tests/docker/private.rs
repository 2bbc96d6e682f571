//! Engines that the tests start for themselves.

mod new_docker;

use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use crate::support::{Need, Ran, image, program, repo, tool, wait_for};

/// It ends when this is dropped or the test process ends, since either closes its stdin.
pub struct PrivateEngine {
    process: Child,
    folder: PathBuf,
}

pub fn root() -> Need<()> {
    let allowed = Command::new("unshare").args(["--mount", "true"]).output();
    allowed.ok().filter(|output| output.status.success()).map(drop).ok_or("it needs root".to_owned())
}

impl PrivateEngine {
    pub fn docker() -> Need<Self> {
        program("dockerd")?;
        Self::start("docker", None)
    }

    /// It sees [`shared`](Self::shared) through a mount that caches names and attributes.
    pub fn docker_in_vm() -> Need<Self> {
        program("dockerd")?;
        tool("caching-mount", "passthrough_ll")?;
        std::fs::metadata("/dev/fuse").map_err(|_| "it needs FUSE")?;
        Self::start("docker-in-vm", None)
    }

    /// One for all tests.
    pub fn podman() -> Need<&'static Self> {
        static PODMAN: LazyLock<Need<PrivateEngine>> = LazyLock::new(|| {
            tool("podman", "podman")?;
            PrivateEngine::start("podman", None)
        });
        PODMAN.as_ref().map_err(Clone::clone)
    }

    /// `programs` is a folder to search before the PATH.
    fn start(kind: &str, programs: Option<PathBuf>) -> Need<Self> {
        root()?;
        let image = image::busybox()?;
        let folder = tempfile::Builder::new().prefix("stevo-engine-").tempdir().unwrap().keep();
        let log = std::fs::File::create(folder.join("log")).unwrap();
        let mut command = Command::new(repo("tests/docker/private-engine"));
        command.arg(kind).arg(&folder).stdin(Stdio::piped()).stdout(log.try_clone().unwrap()).stderr(log);
        if let Some(programs) = programs {
            command.env("PATH", format!("{}:{}", programs.display(), std::env::var("PATH").unwrap()));
        }
        let mut engine = Self { process: command.spawn().unwrap(), folder };
        let load = r#"docker save "$0" | docker -H "$1" load"#;
        wait_for("the engine to take an image", || {
            assert_eq!(engine.process.try_wait().unwrap(), None, "{kind} did not start");
            UnixStream::connect(engine.folder.join("socket")).ok()?;
            Ran::of(Command::new("sh").args(["-c", load, &image, &engine.host()]))
                .code
                .filter(|code| *code == 0)
        });
        Ok(engine)
    }

    pub fn host(&self) -> String {
        format!("unix://{}/socket", self.folder.display())
    }

    /// The option with which `nsenter` joins its mount namespace.
    pub fn mounts(&self) -> String {
        let children = format!("/proc/{0}/task/{0}/children", self.process.id());
        format!("--mount=/proc/{}/ns/mnt", std::fs::read_to_string(children).unwrap().trim())
    }

    pub fn shared(&self) -> PathBuf {
        self.folder.join("shared")
    }

    /// A folder whose contents the engine cannot see.
    pub fn unseen(&self) -> PathBuf {
        self.folder.join("unseen")
    }
}

impl Drop for PrivateEngine {
    /// Kills it with all its containers, as a crash of its machine would.
    fn drop(&mut self) {
        drop(self.process.stdin.take());
        self.process.wait().unwrap();
    }
}
