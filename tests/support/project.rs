//! A scratch folder with a store of its own, in which tests run `stevo`.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

use super::{Ran, docker, repo, stdout_of};

/// Tests share compiled plugins and nothing else.
const CACHE_FOLDER: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/stevo-cache");

pub struct Project {
    root: TempDir,
}

impl Project {
    pub fn new() -> Self {
        let project = Self { root: tempfile::Builder::new().prefix("stevo-test-").tempdir().unwrap() };
        std::fs::create_dir(project.path("")).unwrap();
        project
    }

    /// A path in the working folder.
    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.root.path().join("project").join(name)
    }

    /// `$STEVO_HOME`, which is beside the working folder.
    pub fn home(&self) -> PathBuf {
        self.root.path().join("home")
    }

    /// This project's store, for the library.
    pub fn config(&self) -> stevo::Config {
        let mut config = stevo::Config::new(self.home());
        config.cache_folder = Some(CACHE_FOLDER.into());
        config
    }

    pub fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
        self
    }

    #[track_caller]
    pub fn read(&self, name: impl AsRef<Path>) -> String {
        let path = self.path(name);
        std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
    }

    /// Writes a task that runs `script` with `sh -c`. `rest` is more TOML.
    pub fn shell_task(&self, name: &str, image: &str, script: &str, rest: &str) -> &Self {
        self.write(
            name,
            format!("image = {image:?}\ncommand = {}\n{rest}", serde_json::json!(["sh", "-c", script])),
        )
    }

    /// Writes a task with a `script`. `rest` is more TOML.
    pub fn script_task(&self, name: &str, image: &str, script: &str, rest: &str) -> &Self {
        self.write(name, format!("image = {image:?}\nscript = {}\n{rest}", serde_json::json!(script)))
    }

    /// Writes a task for the WASI engine that runs `steps` of `tests/guests/toolbox`, split at spaces.
    pub fn wasi_task(&self, name: &str, steps: &str, rest: &str) -> &Self {
        let command: Vec<_> = ["toolbox"].into_iter().chain(steps.split_whitespace()).collect();
        let wasm = repo("tests/fixtures/toolbox.wasm");
        self.write(
            name,
            format!("image = {{ wasm = {wasm:?} }}\ncommand = {}\n{rest}", serde_json::json!(command)),
        )
    }

    /// `stevo`, to adjust before it is run.
    pub fn stevo(&self, args: &[&str]) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_stevo"));
        command.args(args);
        command
    }

    /// Any program, with this project's store.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.path("")).stdin(Stdio::null());
        command.env("STEVO_HOME", self.home()).env_remove("STEVO_PLUGIN_PATH");
        command.env("STEVO_CACHE_DIR", CACHE_FOLDER);
        command
    }

    /// `sh`, with the `stevo` that is being tested first on its PATH.
    pub fn shell(&self, script: &str) -> Command {
        let folder = Path::new(env!("CARGO_BIN_EXE_stevo")).parent().unwrap();
        let mut shell = self.command("sh");
        shell
            .args(["-ec", script])
            .env("PATH", format!("{}:{}", folder.display(), std::env::var("PATH").unwrap()));
        shell
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        Ran::of(&mut self.stevo(args))
    }

    /// The names of this project's containers on the Docker engine, running or not.
    pub fn containers(&self) -> Vec<String> {
        self.containers_on(None)
    }

    pub fn containers_on(&self, host: Option<&str>) -> Vec<String> {
        let filter = format!("label=stevo.home={}", self.home().display());
        let names = stdout_of(docker(host).args(["ps", "-a", "--format", "{{.Names}}", "--filter", &filter]));
        names.lines().map(str::to_owned).collect()
    }
}
