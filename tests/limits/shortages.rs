//! A machine that refuses descriptors or threads gets an error, and never a panic.

use std::process::Command;

use stevo::{RunOptions, Runner, Task, Value};

use crate::support::{Need, Project, Ran, after, program, repo, wrapped};

fn project() -> Project {
    let project = Project::new();
    std::fs::copy(repo("tests/fixtures/toolbox.wasm"), project.path("toolbox.wasm")).unwrap();
    let task = "image.wasm = 'toolbox.wasm'\ninputs.n = 'int'\noutputs.o = 'int'\n\
                command = ['toolbox', 'sleep', '0.01', ';', 'echo', ';', 'write', '/var/outputs/o', '{{.inputs.n}}']";
    project.write("task.toml", task).write("sheet.csv", "n\n1\n2\n");
    project
}

const COMMANDS: [&[&str]; 2] = [&["run", "task.toml", "n=1"], &["map", "task.toml", "sheet.csv", "-j2"]];

/// Raises a limit from `least` until the command succeeds, and claims that it failed well till then.
fn raise_until_it_runs(least: u32, limited: impl Fn(u32) -> Command) {
    for limit in least..1000 {
        let ran = Ran::of(&mut limited(limit));
        assert!(matches!(ran.code, Some(0..=3)) && !ran.stderr.contains("panicked"), "at {limit}: {ran}");
        if ran.code == Some(0) {
            return assert!(limit > least, "the limit had no effect");
        }
    }
    panic!("no limit was enough");
}

#[test]
fn too_few_descriptors_are_an_error() {
    let project = project();
    for args in COMMANDS {
        project.run(args).ok();
        raise_until_it_runs(4, |limit| after(&format!("ulimit -n {limit}"), &project.stevo(args)));
    }
}

/// The limit on processes counts all of one user's, and never binds root.
fn as_unused_user(command: &Command, threads: u32) -> Command {
    let user = 2_000_000 + std::process::id();
    let (uid, gid, limit) =
        (format!("--reuid={user}"), format!("--regid={user}"), format!("--nproc={threads}"));
    wrapped(&["setpriv", &uid, &gid, "--clear-groups", "prlimit", &limit], command)
}

fn can_change_user() -> Need<()> {
    program("setpriv").and(program("prlimit"))?;
    let ran = Ran::of(&mut as_unused_user(&Command::new("true"), 1));
    if ran.code == Some(0) { Ok(()) } else { Err("only root can run as another user".to_owned()) }
}

#[test]
fn too_few_threads_are_an_error() {
    need!(can_change_user());
    let project = project();
    std::fs::copy(env!("CARGO_BIN_EXE_stevo"), project.path("stevo")).unwrap();
    Ran::of(&mut project.shell("chmod -R a+rwX ..")).ok();
    for args in COMMANDS {
        let mut stevo = project.command("./stevo");
        stevo.args(args).env("STEVO_CACHE_DIR", project.path("cache"));
        raise_until_it_runs(1, |limit| as_unused_user(&stevo, limit));
    }
}

#[test]
fn the_library_can_be_called_on_the_thread_of_an_embedders_runtime() {
    let project = project();
    // The wait between the attempts is one on the library's own runtime.
    let retries = "inputs.n = 'int'\nretries = { count = 1, backoff.base = '10ms' }";
    project.wasi_task("failing.toml", "exit {{.inputs.n}}", retries);
    let call = |file| -> stevo::Result<Value> {
        let runner = Runner::new(Task::load(project.path(file))?, &project.config())?;
        let outcome = runner.plan(runner.inputs().set("n", Value::Int(1))?)?.run(&RunOptions::default())?;
        Ok(outcome.outputs["o"].clone())
    };
    for mut builder in
        [tokio::runtime::Builder::new_current_thread(), tokio::runtime::Builder::new_multi_thread()]
    {
        builder.build().unwrap().block_on(async {
            assert_eq!(call("task.toml").unwrap(), Value::Int(1));
            assert_eq!(call("failing.toml").unwrap_err().kind(), stevo::ErrorKind::Task);
        });
    }
}
