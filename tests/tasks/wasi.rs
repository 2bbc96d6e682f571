//! The embedded engine.

use serde_json::json;

use crate::support::{Project, Ran, repo};

const RUN: [&str; 2] = ["run", "task.toml"];

#[test]
fn a_task_gets_its_own_variables_and_an_empty_stdin() {
    let project = Project::new();
    project.wasi_task(
        "task.toml",
        "env /var/outputs/env ; stdin /var/outputs/stdin",
        "env_vars = { A = 'b c' }\noutputs = { env = 'str', stdin = 'str' }",
    );
    let ran = Ran::with_stdin(project.stevo(&RUN).env("CALLERS", "own"), "typed");
    assert_eq!(ran.json(), json!({"env": "A=b c\n", "stdin": ""}));
}

#[test]
fn logs_go_to_stderr_unless_they_are_turned_off() {
    let project = Project::new();
    let ran = project.wasi_task("task.toml", "print {{.inputs.a}}-out", "inputs = { a = 'str' }").run(&[
        "run",
        "task.toml",
        "a=x",
    ]);
    assert_eq!((ran.json(), ran.stderr.matches("x-out").count()), (json!({}), 2), "{ran}");
    let ran = project.wasi_task("task.toml", "print x-out", "local_logs = false").run(&RUN);
    assert_eq!(ran.ok().stderr.matches("x-out").count(), 1, "{ran}");
}

#[test]
fn a_module_for_the_older_wasi_runs_too() {
    let project = Project::new();
    project.wasi_task("task.toml", "write /var/outputs/n 3", "outputs = { n = 'int' }");
    let image = repo("tests/fixtures/toolbox-p1.wasm");
    assert_eq!(
        project.run(&["run", "task.toml", "--image", image.to_str().unwrap()]).json(),
        json!({"n": 3})
    );
}

#[test]
fn a_module_for_the_older_wasi_keeps_its_exit_code() {
    let project = Project::new();
    project.write("task.toml", "image = { wasm = 'x.wasm' }");
    for code in [0, 7, 256] {
        let module = format!(
            r#"(module (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
                 (memory (export "memory") 1) (func (export "_start") (call $exit (i32.const {code}))))"#
        );
        let ran = project.write("x.wasm", wat::parse_str(module).unwrap()).run(&RUN);
        if code == 0 {
            ran.ok()
        } else {
            ran.fails(1, &[&format!("exited with code {code}")])
        };
    }
}

#[test]
fn a_feature_of_webassembly_that_is_missing_is_named() {
    let project = Project::new();
    project.write("task.toml", "image = { wasm = 'x.wasm' }");
    for (feature, part) in [
        ("exceptions", "(tag $t) (func (throw $t))"),
        ("threads", "(memory 1 1 shared)"),
        ("garbage collection", "(type (struct))"),
    ] {
        let module = format!(r#"(module (memory (export "memory") 1) (func (export "_start")) {part})"#);
        project.write("x.wasm", wat::parse_str(module).unwrap());
        project.run(&RUN).fails(2, &[&format!("uses WebAssembly's {feature}")]);
    }
}

#[test]
fn each_way_to_fail_is_named() {
    let project = Project::new();
    for (steps, setting, words) in [
        ("eprint last-words ; exit 3", "", &["code 3", "last-words", "its log is"][..]),
        ("abort", "", &["unreachable"]),
        ("spin", "timeout = 0.2", &["200ms"]),
        ("sleep 3600", "timeout = 0.2", &["200ms"]),
        ("allocate 64", "resources = { memory = '16Mi' }", &["out of memory", "16Mi"]),
    ] {
        project.wasi_task("task.toml", steps, setting).run(&RUN).fails(1, words);
    }
}

#[test]
fn a_task_can_change_no_input_and_reach_no_other_file() {
    let project = Project::new();
    project.write("mine", "kept").write("private", "private");
    let private = project.path("private");
    for steps in [
        "write /var/inputs/f changed".to_owned(),
        "remove /var/inputs/f".to_owned(),
        "hardlink /var/inputs/f /var/outputs/o ; append /var/outputs/o changed".to_owned(),
        format!("copy {} /var/outputs/o", private.display()),
        format!("symlink {}{} /var/outputs/o", "../".repeat(20), private.display()),
    ] {
        project.wasi_task("task.toml", &steps, "inputs = { f = 'File' }\noutputs = { o = 'Optional[str]' }");
        project.run(&["run", "task.toml", "f=mine"]).fails(1, &[]);
        assert_eq!(project.read("mine"), "kept");
    }
}

#[test]
fn a_writable_input_is_a_private_copy() {
    let project = Project::new();
    project.write("mine", "a").wasi_task(
        "task.toml",
        "append /var/inputs/f b ; copy /var/inputs/f /var/outputs/o",
        "inputs = { f = { type = 'File', writable = true } }\noutputs = { o = 'str' }",
    );
    assert_eq!(project.run(&["run", "task.toml", "f=mine"]).json(), json!({"o": "ab"}));
    assert_eq!(project.read("mine"), "a");
}

#[test]
fn what_the_engine_cannot_do_is_refused() {
    let project = Project::new();
    project.wasi_task("task.toml", "echo", "resources = { gpu = 1 }").run(&RUN).fails(2, &["resources.gpu"]);
    project.write("task.toml", "image = { wasm = 'x.wasm' }").run(&RUN).fails(2, &["task.toml:1", "x.wasm"]);
    project.write("x.wasm", "text").run(&RUN).fails(2, &["not a WebAssembly file"]);
    project.write("x.wasm", std::fs::read(repo("examples/plugins/lines.wasm")).unwrap());
    project.run(&RUN).fails(2, &["not a WASI command"]);
}
