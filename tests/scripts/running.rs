//! How a `script` runs: its shell, its folders and its placeholders.

use serde_json::json;

use crate::support::{Project, image};

const SAID: &str = "outputs.said = { type = 'str', from = 'stdout', trim = true }\n";

#[test]
fn a_script_stops_at_any_failure_in_busybox_and_in_debian() {
    for image in [need!(image::busybox()), need!(image::debian())] {
        let project = Project::new();
        for script in ["false | cat", "false\ntrue", "echo $UNSET"] {
            project.script_task("task.toml", &image, script, "");
            project.run(&["run", "task.toml"]).fails(1, &["exited with code"]);
        }
    }
}

#[test]
fn bash_is_used_where_there_is_one_and_stops_inside_a_substitution() {
    let (project, image) = (Project::new(), need!(image::debian()));
    project.script_task("task.toml", &image, "words=(a b); echo ${#words[@]}\nx=$(false; echo)\necho on", "");
    let ran = project.run(&["run", "task.toml"]);
    assert!(ran.fails(1, &["its stdout ends:"]).stderr.contains("\n2\nerror"), "{ran}");
}

#[test]
fn a_shell_without_pipefail_runs_nothing_and_says_why() {
    let image =
        image::derived_on(None, &need!(image::debian()), "script-no-bash", "RUN rm $(command -v bash)");
    let project = Project::new();
    project.script_task("task.toml", &image, "true", "");
    project.run(&["run", "task.toml"]).fails(1, &["has no bash, and its sh has no pipefail"]);
}

#[test]
fn it_starts_in_the_output_folder_and_ignores_the_entrypoint_of_the_image() {
    let lines = "WORKDIR /etc\nENTRYPOINT [\"/bin/sh\", \"-c\"]";
    let (project, image) = (Project::new(), need!(image::derived("script-entrypoint", lines)));
    for (keys, said) in [
        ("", "/var/outputs"),
        ("workdir = '/usr'", "/usr"),
        ("entrypoint = ['env', 'BY=wrapper']", "/var/outputs wrapper"),
    ] {
        project.script_task("task.toml", &image, "echo $PWD ${BY:-}", &format!("{SAID}{keys}"));
        let ran = project.run(&["run", "task.toml"]);
        assert_eq!(ran.exits(0, &["$ echo $PWD ${BY:-}\n"]).json(), json!({"said": said}));
    }
}

#[test]
fn any_user_has_a_home_that_is_no_output_and_no_other_rows() {
    let no_tmp = need!(image::derived("script-no-tmp", "RUN rmdir /tmp"));
    let script = "test ! -e ~/.cache; mkdir -p ~/.cache/tool; ls -A; echo {{.inputs.n}}";
    for (image, keys) in [(need!(image::busybox()), ""), (no_tmp, "user = '4321'")] {
        let project = Project::new();
        let keys = format!("{SAID}{keys}\ninputs.n = 'int'\nreusable = {{ replicas = 1 }}");
        project.script_task("task.toml", &image, script, &keys).write("sheet.csv", "n\n1\n2\n");
        let ran = project.run(&["map", "task.toml", "sheet.csv"]);
        let said = |line| serde_json::from_str::<serde_json::Value>(line).unwrap()["outputs"]["said"].take();
        assert_eq!(Vec::from_iter(ran.ok().stdout.lines().map(said)), ["1", "2"]);
        assert!(!ran.stderr.contains("fresh container"), "{ran}");
    }
}

#[test]
fn bare_files_are_their_paths_and_values_are_quoted() {
    let project = Project::new();
    let inputs = "inputs = { one = 'File', many = 'list[File]', folder = 'Dir', word = 'str' }";
    let flyte = "cat {{.inputs.one}} {{ .inputs.many }} {{.inputs.folder | quote}}/c; echo {{.inputs.word}}";
    let jinja = "cat {{ inputs.one }} {{ inputs.many }} {{ inputs.folder }}/c; echo {{ inputs.word }}";
    project.write("it's a", "a").write("b $x", "b").write("d/c", "c");
    for (renderer, script) in [("flyte", flyte), ("jinja", jinja)] {
        let keys = format!("{SAID}{inputs}\nrenderer = '{renderer}'");
        project.script_task("task.toml", &need!(image::busybox()), script, &keys);
        let values = ["one=it's a", "many=b $x", "many=it's a", "folder=d", "word=$(exit 1); 'x"];
        let ran = project.run(&[&["run", "task.toml"], &values[..]].concat());
        assert_eq!(ran.json(), json!({"said": "abac$(exit 1); 'x"}));
    }
}

#[test]
fn an_edit_is_a_cache_miss_unless_the_version_is_overridden() {
    let (project, image) = (Project::new(), need!(image::busybox()));
    for (cache, second) in [("'auto'", "2"), ("{ behavior = 'override', version_override = '1' }", "1")] {
        let said = ["echo 1", "echo 2"].map(|script| {
            project.script_task("task.toml", &image, script, &format!("{SAID}cache = {cache}"));
            project.run(&["run", "task.toml"]).json()["said"].take()
        });
        assert_eq!(said, ["1", second]);
    }
}

#[test]
fn show_a_dry_run_and_a_shell_agree_with_the_run() {
    let project = Project::new();
    project.script_task(
        "task.toml",
        &need!(image::busybox()),
        "echo {{.inputs.n}}\ntrue\n",
        "inputs.n = 'int'",
    );
    let shown = project.run(&["show", "task.toml"]);
    assert!(shown.ok().stdout.contains("Script:\n  echo {{.inputs.n}}\n  true\n"), "{shown}");
    project.write("copy.json", &project.run(&["show", "task.toml", "--format", "json"]).ok().stdout);
    let preview = project.run(&["run", "copy.json", "n=3", "--dry-run"]).json();
    assert_eq!(preview["argv"], json!(["bash", "-euo", "pipefail", "-c", "echo 3\ntrue\n"]));
    assert_eq!([&preview["workdir"], &preview["env"]["HOME"]], ["/var/outputs", "/tmp"]);

    project.run(&["run", "task.toml", "n=3"]).exits(0, &["$ echo 3\n  true\n"]);
    let shell = project.run(&["shell", "last", "--", "sh", "-c", "echo $PWD $HOME"]);
    assert_eq!(shell.ok().stdout.trim(), "/var/outputs /tmp");
}

#[test]
fn what_a_script_cannot_do_is_refused_by_check() {
    let project = Project::new();
    for (script, keys, words) in [
        ("ls", "command = ['ls']", "`command` cannot stand beside `script`"),
        ("ls", "arguments = ['-l']", "`arguments` cannot stand beside `script`"),
        ("ls", "entrypoint = ['bash', '-lc']", "`script` starts a shell itself"),
        (" ", "", "`script` is empty"),
        ("#!/usr/bin/env python3\nprint(1)", "", "always runs in bash or sh"),
        ("ls {{.inputs.x}}", "", "task.toml:2"),
    ] {
        project
            .script_task("task.toml", "none", script, keys)
            .run(&["check", "task.toml"])
            .fails(2, &[words]);
    }
    project.write("task.toml", "image = { wasm = 'tool.wasm' }\nscript = 'ls'");
    project.run(&["check", "task.toml"]).fails(2, &["a WASI task has none"]);
}
