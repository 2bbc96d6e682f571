//! What counts as a failure, what is tried again, and how a failure is reported.

use serde_json::{Value as Json, json};

use crate::support::{Project, image};

/// The error that `run --json` prints, and the attempts in that run's record.
fn failure(project: &Project) -> (Json, Vec<Json>) {
    let ran = project.run(&["run", "task.toml", "--json"]);
    let error = serde_json::from_str::<Json>(&ran.exits(1, &[]).stdout).unwrap()["error"].take();
    let record = project.run(&["runs", error["run"].as_str().unwrap(), "--json"]).json();
    (error, record["attempts"].as_array().unwrap().clone())
}

#[test]
fn a_listed_exit_code_is_a_success_and_no_other_is() {
    let (project, image) = (Project::new(), need!(image::busybox()));
    let hits = "outputs.hits = { type = 'int', from = 'stdout' }";
    project.script_task(
        "task.toml",
        &image,
        "grep -c zebra /etc/passwd",
        &format!("success_codes = [0, 1]\n{hits}"),
    );
    assert_eq!(project.run(&["run", "task.toml", "--json"]).json(), json!({"hits": 0}));
    for code in [0, 2] {
        project.script_task("task.toml", &image, &format!("exit {code}"), "success_codes = [1]");
        project.run(&["run", "task.toml"]).fails(1, &[&format!("exited with code {code}")]);
    }
}

#[test]
fn only_the_listed_failures_are_tried_again() {
    let (project, image) = (Project::new(), need!(image::busybox()));
    for (script, more_keys, kind, exit_code, attempts) in [
        ("exit 75", "", "exit", json!(75), 2),
        ("exit 3", "", "exit", json!(3), 1),
        ("echo wrong > _ERROR", "", "task", Json::Null, 1),
        ("sleep 60", "timeout = 0.2", "timeout", Json::Null, 2),
    ] {
        let keys = format!("retries = {{ count = 1, on = ['timeout', 75] }}\n{more_keys}");
        let (error, made) = failure(project.script_task("task.toml", &image, script, &keys));
        assert_eq!((&error["kind"], &error["exit_code"], made.len()), (&json!(kind), &exit_code, attempts));
    }
}

#[test]
fn memory_grows_only_after_it_ran_out() {
    let project = Project::new();
    let keys = "resources.memory = '16Mi'\nretries = { count = 2, memory_factor = 2 }";
    for (steps, kind, megabytes) in
        [("allocate 200", "out-of-memory", [16, 32, 64]), ("exit 1", "exit", [16; 3])]
    {
        let (error, attempts) = failure(project.wasi_task("task.toml", steps, keys));
        assert_eq!(error["kind"], kind);
        let limits = attempts.iter().map(|attempt| attempt["memory_bytes"].as_u64().unwrap() >> 20);
        assert_eq!(Vec::from_iter(limits), megabytes);
    }
    project.wasi_task("task.toml", "allocate 200", keys);
    project.run(&["run", "task.toml"]).fails(1, &["its limit is 64Mi, raised from 16Mi"]);
}

#[test]
fn a_signal_is_named_and_the_way_out_of_sigpipe_works() {
    let (project, image) = (Project::new(), need!(image::busybox()));
    project.script_task("task.toml", &image, "seq 2000000 | head -1", "");
    project
        .run(&["run", "task.toml"])
        .fails(1, &["141 (SIGPIPE", "`head`", "{ tool || [ $? = 141 ]; } | head"]);
    project.script_task("task.toml", &image, "{ seq 2000000 || [ $? = 141 ]; } | head -1", "");
    project.run(&["run", "task.toml"]).ok();
}

#[test]
fn a_wrong_request_is_json_too_and_has_no_run() {
    let project = Project::new();
    project.script_task("task.toml", "none", "true", "inputs.n = 'int'");
    let ran = project.run(&["run", "task.toml", "n=x", "--json"]);
    let error = &serde_json::from_str::<Json>(&ran.exits(2, &["`n`"]).stdout).unwrap()["error"];
    assert_eq!(
        [&error["kind"], &error["exit_code"], &error["run"]],
        [&json!("request"), &Json::Null, &Json::Null]
    );
}

#[test]
fn settings_that_could_never_apply_are_refused() {
    let project = Project::new();
    for (keys, words) in [
        ("success_codes = []", "`success_codes` is empty"),
        ("success_codes = [256]", "an exit code from 0 to 255"),
        ("retries = { count = 1, on = ['out_of_memory'] }", "out-of-memory"),
        ("retries = { count = 1, on = [1], memory_factor = 2 }", "would never apply"),
        ("retries = { count = 1, memory_factor = 0.5 }", "a factor from 1 to 1000"),
        ("retries = { count = 1, memory_factor = 2 }", "no memory limit to multiply"),
    ] {
        project
            .script_task("task.toml", "none", "true", keys)
            .run(&["check", "task.toml"])
            .fails(2, &[words]);
    }
}

#[test]
fn a_command_that_can_hide_a_failure_gets_one_line_from_each_command() {
    let (project, image) = (Project::new(), need!(image::busybox()));
    project.write("sheet.csv", "n\n1\n2\n");
    for (script, lines) in [("false | cat", 1), ("false; true", 1), ("true && echo '|;'", 0)] {
        project.shell_task("task.toml", &image, script, "inputs.n = { type = 'int', default = 0 }");
        for command in
            [&["check", "task.toml"][..], &["run", "task.toml"], &["map", "task.toml", "sheet.csv"]]
        {
            let ran = project.run(command);
            assert_eq!(ran.ok().stderr.matches("`script`").count(), lines, "{ran}");
        }
    }
}

#[test]
fn a_command_whose_user_has_no_home_is_told_the_ways_out() {
    let project = Project::new();
    project.shell_task("task.toml", &need!(image::busybox()), "mkdir $HOME/.cache", "user = '4321'");
    project
        .run(&["run", "task.toml"])
        .fails(1, &["`script`", r#"`env_vars = { HOME = "/tmp" }` and `workdir`"#]);
}

#[test]
fn an_empty_glob_names_workdir_only_where_that_is_the_likely_cause() {
    let (project, image) = (Project::new(), need!(image::busybox()));
    let parts = "outputs.parts = { type = 'list[File]', glob = '*.bed' }";
    project.shell_task("task.toml", &image, "touch a.bed", parts);
    project.run(&["run", "task.toml"]).exits(0, &["matches nothing", r#"`workdir = "/var/outputs"`"#]);
    let ran = project.script_task("task.toml", &image, "true", parts).run(&["run", "task.toml"]);
    assert!(!ran.exits(0, &["matches nothing"]).stderr.contains("workdir"), "{ran}");
}
