//! What all tests share.

pub mod image;
pub mod page;
mod project;
mod ran;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

pub use project::Project;
pub use ran::Ran;

/// Something that a test needs, or why this machine lacks it.
pub type Need<T> = Result<T, String>;

/// Gives what a [`Need`] holds, or else skips the test by name. In CI a skip is a failure.
macro_rules! need {
    ($need:expr) => {
        match $need {
            Ok(found) => found,
            Err(why) => return $crate::support::skip(&why),
        }
    };
}

pub fn skip(why: &str) {
    let line = format!("skipped: {} ({why})\n", std::thread::current().name().unwrap_or("a test"));
    assert!(std::env::var("CI").is_err(), "{line}");
    // Not `eprintln!`, whose output the harness hides for a test that passes.
    std::io::stderr().write_all(line.as_bytes()).unwrap();
    if let Some(list) = std::env::var_os("STEVO_TEST_SKIPS") {
        std::fs::File::options().append(true).open(list).unwrap().write_all(line.as_bytes()).unwrap();
    }
}

/// A path in the repository.
pub fn repo(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().join(path)
}

/// A program on the PATH, where `tests/run` puts those that it installs.
pub fn program(name: &str) -> Need<PathBuf> {
    let folders = std::env::var_os("PATH").unwrap_or_default();
    let found = std::env::split_paths(&folders).map(|folder| folder.join(name)).find(|path| path.is_file());
    found.ok_or_else(|| format!("no `{name}` is installed"))
}

/// A program in an environment that `tests/run` has made.
pub fn tool(environment: &str, name: &str) -> Need<PathBuf> {
    let tools = std::env::var_os("STEVO_TEST_TOOLS").map(PathBuf::from);
    let path = tools.map(|tools| tools.join(environment).join("bin").join(name));
    path.filter(|path| path.is_file())
        .ok_or_else(|| format!("no `{environment}/bin/{name}` is installed; tests/run installs it"))
}

pub fn python(environment: &str) -> Need<PathBuf> {
    tool(environment, "python")
}

/// `docker`, for the engine at `host` or else the machine's own.
pub fn docker(host: Option<&str>) -> Command {
    let mut command = Command::new("docker");
    command.env("DOCKER_BUILDKIT", "0").envs(host.map(|host| ("DOCKER_HOST", host)));
    command
}

/// `command` as the last arguments of `wrapper`, with its folder and variables, and no stdin.
pub fn wrapped(wrapper: &[&str], command: &Command) -> Command {
    let mut outer = Command::new(wrapper[0]);
    outer.args(&wrapper[1..]).arg(command.get_program()).args(command.get_args()).stdin(Stdio::null());
    if let Some(folder) = command.get_current_dir() {
        outer.current_dir(folder);
    }
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => outer.env(name, value),
            None => outer.env_remove(name),
        };
    }
    outer
}

/// `command` after a shell has run `script`.
pub fn after(script: &str, command: &Command) -> Command {
    wrapped(&["sh", "-ec", &format!("{script}; exec \"$@\""), "sh"], command)
}

/// The paths of all that is under `folder` and is no folder itself, sorted.
pub fn files_in(folder: &Path) -> Vec<String> {
    let entries = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().flatten();
    let files = entries.filter(|entry| !entry.file_type().is_dir());
    files.map(|file| file.path().strip_prefix(folder).unwrap().display().to_string()).collect()
}

/// The stdout of a command that must succeed.
pub fn stdout_of(command: &mut Command) -> String {
    Ran::of(command).ok().stdout.trim_end().to_owned()
}

/// Polls until `probe` gives something. The limit is only there to end a test that would hang.
#[track_caller]
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(120);
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

pub fn signal(child: &std::process::Child, signal: rustix::process::Signal) {
    rustix::process::kill_process(rustix::process::Pid::from_child(child), signal).unwrap();
}
