//! Which file answers to a name.

use serde_json::json;

use super::{RUN, bare_plugin, in_repo, read, renamed};
use crate::support::{Project, Ran};

const LINES: &str = "examples/plugins/lines.wasm";

fn with_output(project: &Project, ty: &str) -> Ran {
    project
        .wasi_task(
            "task.toml",
            "echo a",
            &format!("outputs = {{ o = {{ type = '{ty}', from = 'stdout' }} }}"),
        )
        .run(&RUN)
}

/// Gives an input that no converter takes, so that the error names the file that refused it.
fn refusal(project: &Project, ty: &str, flags: &[&str]) -> Ran {
    project
        .write("tasks/t.toml", format!("image = 'a'\ninputs = {{ x = '{ty}' }}"))
        .write("bad", b"a\n\xff\n");
    let mut command = project.stevo(&[&["run", "tasks/t.toml", "x=bad", "--dry-run"], flags].concat());
    Ran::of(command.env("STEVO_PLUGIN_PATH", "absent:path-1::path-2"))
}

#[test]
fn the_first_folder_to_offer_a_name_wins() {
    let project = Project::new();
    let folders = ["flag-1", "flag-2", "path-1", "path-2", "tasks/plugins", "../home/plugins"];
    let files = folders.map(|folder| format!("{folder}/x.wasm"));
    for file in &files {
        project.write(file, read(LINES));
    }
    let flags = ["--plugin-dir", "flag-1", "--plugin-dir", "flag-2"];
    for file in &files {
        refusal(&project, "lines", &flags).fails(2, &[file.trim_start_matches('.')]);
        std::fs::remove_file(project.path(file)).unwrap();
    }
    project.write("plugins/x.wasm", read(LINES));
    refusal(&project, "lines", &flags).fails(2, &["unknown type `lines`", "tasks/plugins"]);
    refusal(&project, "lines", &["--plugin-dir", "absent"]).fails(2, &["plugin folder `absent`"]);
}

#[test]
fn only_the_flag_replaces_a_bundled_name() {
    let project = Project::new();
    for folder in ["flag", "path-1", "tasks/plugins", "../home/plugins"] {
        project.write(format!("{folder}/t.wasm"), read("host/bundled/table.wasm"));
    }
    refusal(&project, "csv", &[]).fails(2, &["(bundled)"]);
    refusal(&project, "csv", &["--plugin-dir", "flag"]).fails(2, &["flag/t.wasm"]);
    project.run(&["plugin", "add", "flag/t.wasm"]).fails(2, &["already offered", "--plugin-dir"]);
}

#[test]
fn two_offers_in_one_folder_stop_only_the_tasks_that_use_them() {
    let project = Project::new();
    project.write("plugins/a.wasm", read(LINES)).write("plugins/b.wasm", read(LINES));
    project.write("plugins/unruly.wasm", read("tests/fixtures/unruly.wasm"));
    with_output(&project, "lines").fails(2, &["offered by both", "a.wasm", "b.wasm"]);
    assert_eq!(with_output(&project, "behaved").json(), json!({"o": "a\n"}));
}

#[test]
fn a_broken_file_says_what_it_is_and_harms_no_other_task() {
    let (project, lines) = (Project::new(), read(LINES));
    project.write("plugins/lines.wasm", &lines);
    for (name, content, cause) in [
        ("text", b"version https://git-lfs".to_vec(), "not a WebAssembly file"),
        ("cut", lines[..lines.len() / 2].to_vec(), "truncated"),
        ("module", wat::parse_str("(module)").unwrap(), "no stevo plugin"),
        ("command", read("examples/wordcount.wasm"), "no stevo plugin"),
        ("newer", bare_plugin("0.2.0", ""), "API version 0.2.0"),
        ("trapping", bare_plugin("0.1.0", "unreachable"), "its `describe` failed"),
    ] {
        let file = format!("plugins/{name}.wasm");
        project.write(&file, content).run(&["plugin", "add", &file]).fails(2, &[&file, cause]);
        assert_eq!(with_output(&project, "lines").json(), json!({"o": ["a"]}));
        with_output(&project, "missing").fails(2, &["unknown type `missing`", &file, cause]);
        project.run(&["plugin", "list"]).exits(0, &[&file, cause]);
    }
    assert!(!project.home().join("plugins").exists());
}

#[test]
fn an_added_plugin_is_listed_and_serves_every_task() {
    let project = Project::new();
    let installed = project.home().join("plugins/lines.wasm");
    for _ in 0..2 {
        assert_eq!(
            project.run(&["plugin", "add", &in_repo(LINES)]).ok().stdout.trim(),
            installed.to_str().unwrap()
        );
    }
    assert_eq!(with_output(&project, "Lines").json(), json!({"o": ["a"]}));
    let listed = project.run(&["plugin", "list", "--json"]).json();
    let entry = json!({
        "name": "lines", "version": "0.1.0", "source": installed, "types": ["lines"], "formats": [], "renderers": [],
    });
    assert_eq!((&listed[0], &listed[1]["source"]), (&entry, &json!("bundled")));
}

#[test]
fn a_plugin_is_not_added_if_its_file_extension_is_taken() {
    let project = Project::new();
    project.write("p.wasm", renamed("host/bundled/proto.wasm", "proto", "other"));
    project.run(&["plugin", "add", "p.wasm"]).fails(2, &["file extension `pb` is already offered"]);
}

#[test]
fn letter_case_is_ignored_beyond_ascii() {
    let project = Project::new();
    project.write("plugins/p.wasm", renamed(LINES, "lines", "Été"));
    for ty in ["Été", "été"] {
        assert_eq!(with_output(&project, ty).json(), json!({"o": ["a"]}));
    }
}
