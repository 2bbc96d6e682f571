//! Reading what a task wrote.

use serde_json::json;

use crate::support::Project;

const RUN: [&str; 2] = ["run", "task.toml"];

#[test]
fn every_result_reads_back_as_an_input() {
    let outputs = [
        ("i", "int", "-9223372036854775808\n", json!(i64::MIN)),
        ("f", "float", "nan", json!("NaN")),
        ("g", "list[float]", "[0.1, 1e300, -Infinity]", json!([0.1, 1e300, "-Infinity"])),
        ("s", "str", " null\n", json!(" null\n")),
        ("b", "bool", "YES", json!(true)),
        ("naive", "datetime", "2024-01-02 03:04:05.5", json!("2024-01-02T03:04:05.500000")),
        ("zoned", "datetime", "2024-01-02T03:04:05-08:00", json!("2024-01-02T03:04:05-08:00")),
        ("span", "timedelta", "-1h0.5s", json!("-PT3600.5S")),
        ("spans", "dict[str,timedelta]", r#"{"a": "15:30"}"#, json!({"a": "PT930S"})),
        ("any", "dict", r#"{"a": [1, 1.0, "1", null]}"#, json!({"a": [1, 1.0, "1", null]})),
        ("none", "Optional[int]", "null", json!(null)),
    ];
    let project = Project::new();
    let mut types = "file = 'File'\nfolder = 'Dir'\nabsent = 'Optional[File]'\n".to_owned();
    let mut steps = vec!["write", "file", "x", ";", "mkdir", "folder/empty"];
    for (name, ty, text, _) in &outputs {
        types += &format!("{name} = '{ty}'\n");
        steps.extend([";", "write", name, text]);
    }
    let ran = project.toolbox(&[&steps], &format!("workdir = '/var/outputs'\n[outputs]\n{types}")).run(&RUN);
    let results = ran.json();
    outputs.iter().for_each(|(name, .., expected)| assert_eq!(results[name], *expected, "{name}"));
    assert_eq!(project.read(results["file"].as_str().unwrap()), "x");
    assert!(project.path(results["folder"].as_str().unwrap()).join("empty").is_dir());

    project
        .write("task.toml", format!("image = 'alpine:3'\n[inputs]\n{types}"))
        .write("results.json", &ran.stdout);
    assert_eq!(project.preview(&["--inputs", "results.json"])["inputs"], results);
}

#[test]
fn an_output_can_come_from_another_file_a_stream_or_a_pattern() {
    let project = Project::new();
    project.wasi_task(
        "task.toml",
        "mkdir sub ; write sub/r.txt 7 ; echo out ; eprint err ; write b.bed B ; write a.bed A ; write c.txt C",
        "workdir = '/var/outputs'
         [outputs]
         n = { type = 'int', file = 'sub/r.txt' }
         raw = { type = 'str', from = 'stdout' }
         cut = { type = 'str', from = 'stdout', trim = true }
         log = { type = 'File', from = 'stderr' }
         beds = { type = 'list[File]', glob = '*.bed' }
         bams = { type = 'list[File]', glob = '*.bam' }",
    );
    let out = |name| project.path("out").join(name);
    assert_eq!(
        project.run(&["run", "task.toml", "--out", "out"]).json(),
        json!({"n": 7, "raw": "out\n", "cut": "out", "log": out("log"), "beds": [out("beds/a.bed"), out("beds/b.bed")], "bams": []})
    );
    assert_eq!([project.read("out/log"), project.read("out/beds/b.bed")], ["err", "B"]);
}

#[test]
fn an_outputs_own_file_wins_over_the_document() {
    let project = Project::new();
    let document = r#"{"a": 1, "b": 1, "report": "/var/outputs/r.html", "other": true}"#;
    project.toolbox(
        &[&["write", "outputs.json", document], &["write", "b", "2"], &["write", "r.html", "<p>"]],
        "workdir = '/var/outputs'\noutputs = { a = 'int', b = 'int', report = 'File' }",
    );
    let results = project.run(&["run", "task.toml", "--out", "out"]).json();
    assert_eq!(results, json!({"a": 1, "b": 2, "report": project.path("out/report")}));
    assert_eq!(project.read("out/report"), "<p>");
}

#[test]
fn a_folder_is_a_list_in_the_order_of_its_numbers() {
    let project = Project::new();
    let steps = "mkdir ns ; write ns/10 3 ; write ns/2 2 ; write ns/1 1";
    project.wasi_task("task.toml", steps, "workdir = '/var/outputs'\noutputs = { ns = 'list[int]' }");
    assert_eq!(project.run(&RUN).json(), json!({"ns": [1, 2, 3]}));
}

#[test]
fn a_bad_or_missing_output_fails_the_run_and_says_what_was_found() {
    let project = Project::new();
    for (steps, ty, words) in [
        ("write o n/a", "float", &["output `o` is not a float", "\"n/a\""][..]),
        ("write o [1,true]", "list[int]", &["output `o[1]` is not an int"]),
        ("write o.log 1", "int", &["output `o` is missing", "it wrote `o.log`", "file = \"o.log\""]),
        ("mkdir o", "File", &["is a folder"]),
        ("write o 1", "Dir", &["is a file"]),
        ("write outputs.json {", "int", &["outputs.json", "not valid json"]),
        (r#"write outputs.json {"o":1.5}"#, "int", &["output `o` is not an int"]),
        ("write o 1 ; write _ERROR spoilt", "int", &["spoilt"]),
    ] {
        project.wasi_task(
            "task.toml",
            steps,
            &format!("workdir = '/var/outputs'\noutputs = {{ o = '{ty}' }}"),
        );
        project.run(&RUN).fails(1, words);
    }
}

#[test]
fn force_leaves_no_earlier_file_in_the_place_of_a_null_result() {
    for written in ["write /var/outputs/b new", "echo"] {
        let project = Project::new();
        project.wasi_task("task.toml", written, "outputs = { a = 'Optional[File]', b = 'Optional[File]' }");
        project.write("out/a", "old").write("out/other", "mine");
        let result = project.run(&["run", "task.toml", "--out", "out", "--force"]).json();
        assert!(result["a"].is_null() && !project.path("out/a").exists());
        assert_eq!(project.read("out/other"), "mine");
    }
}

#[test]
fn force_updates_an_input_but_never_just_deletes_one() {
    let project = Project::new();
    project.write("out/f", "a").write("out/d/raw", "b");
    std::os::unix::fs::symlink("out/d", project.path("link")).unwrap();
    let run = |output: &str, input: &str| {
        let steps = "copy /var/inputs/f /var/outputs/f ; append /var/outputs/f + ; mkdir /var/outputs/d";
        project.wasi_task("task.toml", steps, &format!("inputs.f = 'File'\noutputs.{output}"));
        project.run(&["run", "task.toml", input, "--out", "out", "--force"])
    };
    for (output, input) in [
        ("f = 'Optional[File]'", "f=out/f"),
        ("f = 'list[File]'", "f=out/f"),
        ("d = 'Dir'", "f=out/d/raw"),
        ("d = 'Dir'", "f=link/raw"),
    ] {
        run(output, input).fails(2, &["a result would replace"]);
    }
    run("f = 'File'", "f=out/f").ok();
    assert_eq!([project.read("out/f"), project.read("out/d/raw")], ["a+", "b"]);
}

#[test]
fn out_replaces_nothing_short_of_force_and_nothing_after_a_failure() {
    let project = Project::new();
    project.wasi_task(
        "task.toml",
        "eprint started ; write /var/outputs/o {{.inputs.code}} ; exit {{.inputs.code}}",
        "inputs = { code = 'int' }\noutputs = { o = 'File' }",
    );
    project.write("out/o", "mine").write("out/other", "mine too");
    let refused = project.run(&["run", "task.toml", "code=0", "--out", "out"]);
    assert!(!refused.fails(2, &["already exists", "--force"]).stderr.contains("started"));
    project.run(&["run", "task.toml", "code=3", "--out", "out", "--force"]).fails(1, &["started"]);
    assert_eq!(project.read("out/o"), "mine");
    project.run(&["run", "task.toml", "code=0", "--out", "out", "--force"]).ok();
    assert_eq!([project.read("out/o"), project.read("out/other")], ["0", "mine too"]);
    assert_eq!(project.path("out").read_dir().unwrap().count(), 2);
}
