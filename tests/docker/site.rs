//! A project with an engine to run its task on.

use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use serde_json::Value as Json;

use super::private::PrivateEngine;
use super::relay::Relay;
use crate::support::{Need, Project, Ran, docker, files_in, image, stdout_of, wait_for};

/// More than stevo copies: a file of this size is mounted or linked.
pub const LARGE: usize = 1 << 20;

/// A test that passes has also left no container behind.
pub struct Site {
    project: Project,
    pub image: String,
    /// Where stevo finds the engine.
    pub host: Option<String>,
    /// Where the test finds it.
    direct_host: Option<String>,
    relay: Option<Relay>,
}

pub fn engine_socket() -> Need<PathBuf> {
    let host =
        stdout_of(Command::new("docker").args(["context", "inspect", "-f", "{{.Endpoints.docker.Host}}"]));
    host.strip_prefix("unix://").map(PathBuf::from).ok_or_else(|| "the engine is remote".to_owned())
}

impl Site {
    /// For WASI tasks.
    pub fn without_engine() -> Self {
        Self { project: Project::new(), image: String::new(), host: None, direct_host: None, relay: None }
    }

    pub fn local() -> Need<Self> {
        let mut site = Self::without_engine();
        site.image = image::busybox()?;
        Ok(site)
    }

    /// The machine's engine at a `tcp://` address, so that all data is copied.
    pub fn remote() -> Need<Self> {
        let mut site = Self::local()?;
        let (relay, address) = Relay::on_loopback(&engine_socket()?);
        (site.host, site.relay) = (Some(format!("tcp://{address}")), Some(relay));
        Ok(site)
    }

    /// The machine's engine behind a socket of the test's own.
    pub fn relayed() -> Need<Self> {
        Ok(Self::local()?.with_relay(&engine_socket()?))
    }

    pub fn relayed_to(engine: &PrivateEngine) -> Need<Self> {
        Ok(Self::on(engine)?.with_relay(engine.host().trim_start_matches("unix://").as_ref()))
    }

    fn with_relay(mut self, engine: &Path) -> Self {
        let socket = self.path("../socket");
        self.relay = Some(Relay::on_socket(&socket, engine));
        self.host = Some(format!("unix://{}", socket.display()));
        self
    }

    pub fn podman() -> Need<Self> {
        Self::on(PrivateEngine::podman()?)
    }

    pub fn on(engine: &PrivateEngine) -> Need<Self> {
        let mut site = Self::local()?;
        (site.host, site.direct_host) = (Some(engine.host()), Some(engine.host()));
        Ok(site)
    }

    pub fn relay(&self) -> &Relay {
        self.relay.as_ref().unwrap()
    }

    /// Changes to an image with more Dockerfile lines. `name` must be unique to them.
    pub fn derive(&mut self, name: &str, lines: &str) {
        self.image = image::derived_on(self.direct_host.as_deref(), &self.image, name, lines);
    }

    pub fn docker(&self, args: &[&str]) -> String {
        stdout_of(docker(self.direct_host.as_deref()).args(args))
    }

    pub fn containers(&self) -> Vec<String> {
        self.containers_on(self.direct_host.as_deref())
    }

    /// Selects this project's containers in `docker ps --filter`.
    pub fn container_filter(&self) -> String {
        format!("label=stevo.home={}", self.home().display())
    }

    pub fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) -> &Self {
        self.project.write(name, content);
        self
    }

    /// Writes `task.toml`. In `script`, `I/` and `O/` stand for the input and output folders.
    pub fn task(&self, script: &str, rest: &str) -> &Self {
        self.shell_task("task.toml", &self.image, &with_folders(script), rest);
        self
    }

    /// The same for steps of the WASI toolbox.
    pub fn wasi(&self, steps: &str, rest: &str) -> &Self {
        self.wasi_task("task.toml", &with_folders(steps), rest);
        self
    }

    pub fn configure(&self, toml: &str) {
        self.write("../home/config.toml", toml);
    }

    pub fn stevo(&self, args: &[&str]) -> Command {
        let mut command = self.project.stevo(args);
        command.envs(self.host.iter().map(|host| ("DOCKER_HOST", host)));
        command
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        Ran::of(&mut self.stevo(args))
    }

    /// `stevo run task.toml`, to adjust.
    pub fn command(&self, args: &[&str]) -> Command {
        self.stevo(&[&["run", "task.toml"], args].concat())
    }

    pub fn call(&self, args: &[&str]) -> Ran {
        Ran::of(&mut self.command(args))
    }

    /// Starts the task, and waits until it has printed something.
    pub fn start(&self, args: &[&str]) -> Child {
        let logs =
            || files_in(&self.home().join("runs")).iter().filter(|path| path.ends_with(".log")).count();
        let before = logs();
        let mut child = Ran::spawn(&mut self.command(args));
        if wait_for("the task's output", || {
            (logs() > before).then_some(false).or(child.try_wait().unwrap().map(|_| true))
        }) {
            panic!("it ended early\n{}", Ran::wait(child));
        }
        child
    }

    pub fn last_record(&self) -> Json {
        self.run(&["runs", "last", "--json"]).json()
    }
}

impl Deref for Site {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        if !self.image.is_empty() {
            let left = self.containers();
            left.iter().for_each(|name| drop(self.docker(&["rm", "-fv", name])));
            assert!(left.is_empty() || std::thread::panicking(), "containers were left behind");
        }
    }
}

fn with_folders(script: &str) -> String {
    script.replace("I/", "/var/inputs/").replace("O/", "/var/outputs/")
}
