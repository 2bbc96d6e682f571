//! Guests that misbehave, from `tests/guests/unruly`.

use std::net::TcpListener;

use serde_json::{Value as Json, json};

use super::{RUN, bare_plugin, read};
use crate::support::{Project, Ran};

fn project() -> Project {
    let project = Project::new();
    project.write("plugins/unruly.wasm", read("tests/fixtures/unruly.wasm"));
    project
}

fn convert(project: &Project, ty: &str, options: &str, flags: &[&str]) -> Ran {
    let outputs = format!("outputs = {{ o = {{ type = '{ty}', options = {{ {options} }} }} }}");
    project.wasi_task("task.toml", "write /var/outputs/o precious", &outputs).run(&[&RUN, flags].concat())
}

#[track_caller]
fn assert_raw_output_is_kept(project: &Project, ran: &Ran) {
    let folder =
        ran.stderr.lines().find_map(|line| line.split_once("is kept in ")).unwrap_or_else(|| panic!("{ran}"));
    assert_eq!(project.read(format!("{}/o", folder.1.trim())), "precious");
}

#[test]
fn each_unruly_converter_is_stopped_and_named_and_loses_nothing() {
    let project = project();
    let short = &["--plugin-timeout", "1s"][..];
    for (ty, options, flags, causes) in [
        ("spin", "", short, &["time limit of 1s", "--plugin-timeout"][..]),
        ("sleep", "", short, &["time limit of 1s"]),
        ("flood", "", short, &["time limit of 1s", "xxx"]),
        ("allocate", "", &["--plugin-memory", "32Mi"], &["memory limit of 32Mi", "--plugin-memory"]),
        ("recurse", "", &[], &["overflowed its stack"]),
        ("panic", "", &[], &["the converter panicked on purpose", "src/lib.rs:"]),
        ("huge", "mib = 30", &[], &["more than the limit"]),
        ("deep", "", &[], &["nested deeper than the limit"]),
        ("malformed", "", &[], &["malformed data"]),
    ] {
        let ran = convert(&project, ty, options, flags);
        ran.fails(3, &[&["output `o`", "plugin `unruly`", "`read`"], causes].concat());
        assert!(ran.stderr.len() < 5000, "{ran}");
        assert_raw_output_is_kept(&project, &ran);
    }
}

#[test]
fn a_converter_that_refuses_an_output_fails_the_task_and_loses_nothing() {
    let project = project();
    let ran = convert(&project, "refuse", "", &[]);
    assert_raw_output_is_kept(
        &project,
        ran.fails(1, &["output `o`", "refused on purpose", "plugin `unruly`"]),
    );
    convert(&project, "behaved", "colour = 1", &[]).fails(2, &["task.toml:3", "colour"]);
    convert(&project, "behaved", "", &["-v"]).exits(0, &["reading politely"]);
}

#[test]
fn a_panic_in_a_format_or_renderer_reaches_the_user() {
    let project = project();
    project
        .wasi_task("task.toml", "echo", "renderer = 'panic'")
        .run(&RUN)
        .fails(3, &["`render`", "renderer panicked"]);
    project
        .wasi_task("task.toml", "echo", "metadata_format = 'panic'")
        .run(&RUN)
        .fails(3, &["`encode`", "format panicked"]);
    let ran = project.wasi_task("task.toml", "echo", "").run(&["run", "task.toml", "--format", "panic"]);
    ran.fails(3, &["format panicked", "the task succeeded"]);
}

#[test]
fn the_call_after_a_trap_works_in_the_same_process() {
    let project = project();
    project.write("x", "text");
    let mut config = project.config();
    config.plugin_limits.set_time("1s").unwrap();
    config.plugin_limits.set_memory("32Mi").unwrap();
    let plugins = stevo::plugin::Plugins::new(&config, Some(&project.path(""))).unwrap();
    let read = |ty| plugins.converter(ty).unwrap().read_path(&project.path("x"), &stevo::Map::new());
    for ty in ["spin", "sleep", "allocate", "recurse", "panic", "deep", "malformed"] {
        assert_eq!(read(ty).unwrap_err().kind(), stevo::ErrorKind::Plugin, "{ty}");
        assert_eq!(read("behaved").unwrap(), stevo::Value::Str("text".to_owned()), "{ty}");
    }
}

#[test]
fn limits_are_on_by_default_and_a_flag_wins_over_the_config_file() {
    let project = project();
    assert_eq!(convert(&project, "allocate", "mib = 40", &[]).json(), json!({"o": 40}));
    convert(&project, "huge", "mib = 1100", &[]).fails(3, &["memory limit of 1Gi"]);
    convert(&project, "sleep", "", &[]).fails(3, &["time limit of 10s"]);

    project.write("../home/config.toml", "[plugins]\ntimeout = '1500ms'\nmemory = '32Mi'\n");
    convert(&project, "sleep", "", &[]).fails(3, &["time limit of 1.5s"]);
    convert(&project, "allocate", "mib = 40", &[]).fails(3, &["memory limit of 32Mi"]);
    convert(&project, "allocate", "mib = 40", &["--plugin-memory=64Mi", "--plugin-timeout=1m"]).ok();
    convert(&project, "behaved", "", &["--plugin-timeout=0"]).fails(2, &["--plugin-timeout", "above zero"]);
    project.write("../home/config.toml", "[plugins]\ntimeuot = 1\n");
    project.run(&RUN).fails(2, &["config.toml:2", "did you mean `timeout`?"]);
}

#[test]
fn several_memories_share_one_limit() {
    let project = Project::new();
    let grow_by_600_mib = |memory| format!("(drop (memory.grow {memory} (i32.const 9600)))");
    project.write("one.wasm", bare_plugin("0.1.0", &grow_by_600_mib("$a")));
    project.write("two.wasm", bare_plugin("0.1.0", &["$a", "$b"].map(grow_by_600_mib).concat()));
    project.run(&["plugin", "add", "one.wasm"]).ok();
    project.run(&["plugin", "add", "two.wasm"]).fails(2, &["two.wasm", "`describe`", "memory limit of 1Gi"]);
}

#[test]
fn a_plugin_reaches_no_file_port_or_variable() {
    let project = project();
    project.write("private", "private").write("folder/x", "");
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let call = |ty, options: Json| {
        project.run(&["plugin", "call", "unruly", "folder", "--type", ty, "--options", &options.to_string()])
    };
    for (ty, options) in [
        ("read-file", json!({"path": project.path("private")})),
        ("read-file", json!({"path": "private"})),
        ("write-file", json!({"path": project.path("scratch")})),
        ("open-entry", json!({"path": "../private"})),
        ("connect", json!({"port": listener.local_addr().unwrap().port()})),
    ] {
        call(ty, options).fails(1, &["plugin `unruly`", ty]);
    }
    assert!(!project.path("scratch").exists() && listener.accept().is_err());
    assert_eq!(call("environment", json!({})).json(), json!([]));
    assert_eq!(call("open-entry", json!({"path": "x"})).json(), "");
}
