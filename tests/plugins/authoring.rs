//! From nothing to a working plugin.

use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde_json::json;

use super::RUN;
use crate::support::{Need, Project, Ran, page, program, repo, stdout_of};

/// Scaffolds share one target folder, so that their dependencies are built once, and take turns in it.
fn compiler() -> Need<MutexGuard<'static, ()>> {
    static TURN: Mutex<()> = Mutex::new(());
    let rustc = std::env::var_os("RUSTC").unwrap_or_else(|| "rustc".into());
    let asked =
        Command::new(rustc).args(["--print", "target-libdir", "--target", "wasm32-unknown-unknown"]).output();
    match asked.is_ok_and(|answer| std::fs::exists(String::from_utf8_lossy(&answer.stdout).trim()).unwrap()) {
        true => Ok(TURN.lock().unwrap_or_else(PoisonError::into_inner)),
        false => Err("the Rust target wasm32-unknown-unknown is not installed".to_owned()),
    }
}

fn in_shell(project: &Project, script: &str) -> Command {
    let mut shell = project.shell(script);
    shell.env("CARGO_TARGET_DIR", concat!(env!("CARGO_TARGET_TMPDIR"), "/scaffolds"));
    shell
}

fn shell(project: &Project, script: &str) -> Ran {
    Ran::of(&mut in_shell(project, script))
}

/// Makes, tests, builds and installs a scaffold inside someone's cargo workspace.
fn scaffold(folder: &str, kind: &str) -> Project {
    let project = Project::new();
    project.write("Cargo.toml", "[workspace]\nmembers = []\n");
    project.run(&["plugin", "new", folder, "--kind", kind]).ok();
    let tested = shell(&project, &format!("cd '{folder}'; cargo test"));
    assert!(tested.ok().stdout.contains("1 passed") && !tested.stderr.contains("warning"), "{tested}");
    shell(&project, &format!("stevo plugin add \"$(stevo plugin build '{folder}')\"")).ok();
    project
}

#[test]
fn a_new_converter_offers_a_type_named_after_its_folder() {
    let _turn = need!(compiler());
    let project = scaffold("My-Type", "converter");
    project.wasi_task("task.toml", "echo a b", "outputs = { o = { type = 'My-Type', from = 'stdout' } }");
    assert_eq!(project.run(&RUN).json(), json!({"o": {"lines": 1, "words": 2}}));

    project.write("My-Type/src/lib.rs", "fn broken(");
    shell(&project, "stevo plugin build My-Type").fails(1, &["src/lib.rs:1", "cargo could not build"]);
}

#[test]
fn a_new_format_works_as_it_is() {
    let _turn = need!(compiler());
    let project = scaffold("with space/test", "format");
    project.write("in.test", "n=3\n").wasi_task(
        "task.toml",
        "copy /var/inputs/inputs.test /var/outputs/outputs.test",
        "metadata_format = 'test'\ninputs = { n = 'int' }\noutputs = { n = 'int' }",
    );
    assert_eq!(
        project.run(&["run", "task.toml", "--inputs", "in.test", "--format", "test"]).ok().stdout,
        "n=3\n"
    );
}

#[test]
fn a_new_renderer_works_as_it_is() {
    let _turn = need!(compiler());
    let project = scaffold("2nd_try/", "renderer");
    project
        .write("task.toml", "image = 'a'\nrenderer = '2nd_try'\ncommand = ['tool']\ninputs = { x = 'str' }");
    assert_eq!(project.preview(&["x=a b"])["argv"], json!(["tool", "--x=a b"]));
}

#[test]
fn new_overwrites_nothing_and_takes_no_built_in_name() {
    let project = Project::new();
    project.write("mine/src/lib.rs", "mine").run(&["plugin", "new", "mine"]).fails(2, &["already exists"]);
    assert_eq!(project.read("mine/src/lib.rs"), "mine");
    project.run(&["plugin", "new", "Int"]).fails(2, &["built in"]);
    assert!(!project.path("Int").exists());
    project.run(&["plugin", "new", "csv"]).exits(0, &["only with --plugin-dir"]);
}

#[test]
fn build_names_what_it_lacks() {
    let project = Project::new();
    project.run(&["plugin", "build", "words"]).fails(2, &["no Cargo.toml", "stevo plugin new words"]);
    project.run(&["plugin", "new", "words"]).ok();
    let ran = project.run(&["plugin", "build", "words", "--target", "wasm64-unknown-unknown"]);
    ran.fails(2, &["rustup target add wasm64-unknown-unknown"]);
    let ran = Ran::of(project.stevo(&["plugin", "build", "words"]).env_remove("RUSTC").env("PATH", ""));
    ran.fails(2, &["cannot run `rustc`", "rustup target add wasm32-unknown-unknown"]);
}

#[test]
fn the_tutorial_does_what_it_says() {
    let _turn = need!(compiler());
    let project = Project::new();
    page::follow("docs/plugins.md", &project, &[], |command| in_shell(&project, command));
}

/// A debug build takes over a minute to compile it, once for each target folder.
#[test]
fn a_plugin_in_python_is_built_and_run() {
    need!(program("python3"));
    need!(
        std::env::var("STEVO_TEST_TOOLS")
            .map_err(|_| "only tests/run may install componentize-py".to_owned())
    );
    let plugin = stdout_of(&mut Command::new(repo("examples/plugins/python-ini/build")));
    let project = Project::new();
    // The build finds the WIT, and keeps its tools, in the checkout.
    let build = format!("{}/python-ini/build", repo("examples/plugins").display());
    let stand_ins = [("examples/plugins/python-ini/build", &*build)];
    page::follow("docs/plugin-reference.md", &project, &stand_ins, |command| project.shell(command));
    project.write("good.ini", "[db]\nHost = é\n").write("bad.ini", "no section").wasi_task(
        "task.toml",
        "copy /var/inputs/x /var/outputs/o",
        "inputs = { x = 'ini' }\noutputs = { o = 'ini' }",
    );
    project.run(&["plugin", "add", &plugin]).ok();
    assert_eq!(project.run(&["run", "task.toml", "x=good.ini"]).json(), json!({"o": {"db": {"Host": "é"}}}));
    project.run(&["run", "task.toml", "x=bad.ini"]).fails(2, &["not a valid `ini`", "no section headers"]);
}
