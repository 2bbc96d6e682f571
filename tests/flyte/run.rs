//! `run` and `map` on Flyte.

use rustix::process::Signal;
use serde_json::{Value as Json, json};

use super::{Deployment, fixture, registered, variables};
use crate::support::{Ran, signal, wait_for};

const ON_FLYTE: [&str; 4] = ["run", "t.toml", "--engine", "flyte"];
/// The server runs tasks in `server/pods`.
const UNTIL_RELEASED: &str = "until [ -e ../../release ]; do sleep 0.05; done";

fn run(flyte: &Deployment, args: &[&str]) -> Ran {
    flyte.run(&[&ON_FLYTE, args].concat())
}

#[test]
fn files_and_folders_are_uploaded_whole_and_results_are_typed() {
    let flyte = need!(Deployment::start(
        json!({"data_server": true, "faults": {"PUT": ["unavailable"], "GetActionData": ["not_found"]}})
    ));
    let script = "cd /var/inputs; echo working; test ! -e none; cat tree/a tree/sub/deep/a many/0 many/1 note > /var/outputs/all; \
                  echo {{.inputs.n}} > /var/outputs/n; echo true > /var/outputs/done";
    let rest = "inputs = { tree = 'Dir', none = 'Dir', many = 'list[File]', note = 'File', n = { type = 'int', default = 7 } }
        outputs = { n = 'int', all = 'File', done = 'bool' }";
    flyte.task("t.toml", script, rest).write("tree/a", "1").write("tree/sub/deep/a", "2");
    flyte.write("x/é #.txt", "3").write("y/é #.txt", "4").write("in.json", r#"{"note": {"contents": "5"}}"#);
    ["none", "tree/empty"].iter().for_each(|folder| std::fs::create_dir(flyte.path(folder)).unwrap());

    let ran =
        run(&flyte, &["tree=tree", "none=none", "many=x/é #.txt", "many=y/é #.txt", "--inputs", "in.json"]);
    let name =
        flyte.calls("started").pop().unwrap_or_default()["name"].as_str().unwrap_or_default().to_owned();
    assert_eq!(
        ran.ok().stdout,
        format!("{{\"n\": 7, \"all\": \"s3://bucket/{name}/all\", \"done\": true}}\n")
    );
    assert_eq!(flyte.read(format!("server/store/{name}/all")), "12345");
    ran.exits(0, &["working\n", "the empty folders in"]);
    assert!(flyte.run(&["logs", "last"]).ok().stdout.contains("working"));
}

#[test]
fn a_script_runs_strictly_in_the_output_folder() {
    let flyte = need!(Deployment::start(json!({})));
    let rest = "inputs = { text = 'File', word = 'str' }\noutputs.n = 'int'";
    flyte.script_task("t.toml", "alpine:3", "grep {{.inputs.word}} {{.inputs.text}} | wc -l > n", rest);
    flyte.write("text", "a\nb\na\n");
    assert_eq!(run(&flyte, &["text=text", "word=a"]).json(), json!({"n": 2}));
    run(&flyte, &["text=text", "word=c"]).fails(1, &["exit code 1"]);
    run(&flyte, &["text=text", "word=a;b"]).fails(2, &["could become code"]);
}

#[test]
fn a_name_that_flyte_would_read_as_a_url_is_kept_or_refused() {
    let flyte = need!(Deployment::start(json!({})));
    flyte
        .task("t.toml", "true", "inputs = { f = 'Optional[File]', d = 'Optional[Dir]' }")
        .write("d/a%20b#1?", "");
    run(&flyte, &["d=d"]).fails(2, &["would change the name \"a%20b#1?\""]);
    run(&flyte, &["f=d/a%20b#1?"]).ok();
    assert!(
        walkdir::WalkDir::new(flyte.path("server/store"))
            .into_iter()
            .flatten()
            .any(|it| it.file_name() == "a%20b#1?")
    );
}

#[test]
fn a_changed_pod_template_gets_another_cache_version() {
    let flyte = need!(Deployment::start(json!({"outputs": {}})));
    for pool in ["a", "b", "a"] {
        run(
            flyte.task(
                "t.toml",
                "true",
                &format!("cache = 'auto'\npod_template.pod_spec.hostname = '{pool}'"),
            ),
            &[],
        )
        .ok();
    }
    let version = |call: &Json| call["taskSpec"]["taskTemplate"]["metadata"]["discoveryVersion"].clone();
    let versions = Vec::from_iter(flyte.calls("CreateRun").iter().map(version));
    assert!(versions[0] != versions[1] && versions[0] == versions[2], "{versions:?}");
}

#[test]
fn the_keys_of_a_dict_come_in_one_order() {
    let keys = Vec::from_iter(('a'..='z').map(String::from));
    let one = json!({"scalar": {"primitive": {"integer": 1}}});
    let declared = variables(json!({"counts": {"mapValueType": {"simple": "INTEGER"}}}));
    let flyte = need!(Deployment::start(json!({
        "tasks": [registered("t", "v1", json!({"type": "python", "interface": {"outputs": declared}}))],
        "outputs": {"literals": [
            {"name": "counts", "value": {"map": {"literals": Json::from_iter(keys.iter().map(|key| (key, one.clone())))}}},
        ]},
    })));
    assert!(flyte.run(&["run", "flyte:t"]).json()["counts"].as_object().unwrap().keys().eq(&keys));
}

#[test]
fn values_are_sent_as_the_sdk_sends_them_and_read_back() {
    let mut values = fixture("values.def.json").as_object().unwrap().clone();
    values.retain(|name, _| !matches!(&**name, "point" | "int_keys"));
    values["span"]["value"] = json!("PT93784.5S");
    let column = |key: &str| Json::from_iter(values.iter().map(|(name, it)| (name.clone(), it[key].clone())));
    let project = crate::support::Project::new();
    project.write("t.json", json!({"image": "x", "inputs": column("type")}).to_string());
    let inputs =
        super::export::export(&project, &["t.json"]).json()["taskTemplate"]["interface"]["inputs"].take();
    let echo = registered(
        "echo",
        "v1",
        json!({"type": "python", "interface": {"inputs": inputs, "outputs": inputs}}),
    );
    let flyte = need!(Deployment::start(json!({"tasks": [echo]})));

    let mut expected = column("value");
    flyte.write("in.json", expected.to_string());
    expected["when"] = json!("2024-01-02T01:04:05.123456+00:00");
    expected["when_naive"] = json!("2024-01-02T03:04:05+00:00");
    assert_eq!(flyte.run(&["run", "flyte:echo", "--inputs", "in.json"]).json(), expected);
    let (sent, theirs) = (flyte.calls("UploadInputs").remove(0), fixture("values.inputs.json"));
    let sent = sent["inputs"]["literals"].as_array().unwrap();
    assert_eq!(sent.len(), values.len());
    sent.iter().for_each(|ours| assert!(theirs["literals"].as_array().unwrap().contains(ours), "{ours}"));
}

#[test]
fn a_wrong_request_starts_nothing() {
    let flyte = need!(Deployment::start(json!({"upload_limit": 4})));
    flyte
        .task("t.toml", "echo {{.inputs.s}}", "inputs = { s = 'str', f = 'Optional[File]' }")
        .write("big", "12345");
    flyte.run(&["deploy", "t.toml"]).ok();
    flyte.write("rows.csv", "s\nfine\nnot fine\n");
    for (args, word) in [
        ("run flyte:t", "required input `s`"),
        ("run flyte:t positional", "names no input"),
        ("run flyte:t s=a;b", "could become code"),
        ("run flyte:t s=a --out results", "--out cannot be used"),
        ("run flyte:t s=a --secret k=@big", "cannot be sent to Flyte"),
        ("run flyte:t s=a f=big", "the upload is too large"),
        ("map flyte:t rows.csv", "could become code"),
    ] {
        flyte.run(&Vec::from_iter(args.split(' '))).fails(2, &[word]);
    }
    assert!(flyte.requests("CreateRun").is_empty());
}

#[test]
fn a_files_uri_in_a_script_is_checked_once_it_is_known() {
    let template = json!({
        "type": "raw-container",
        "container": {"image": "x", "args": ["sh", "-c", "echo {{.inputs.f}}"]},
        "interface": {"inputs": variables(json!({"f": {"blob": {}}}))},
    });
    let flyte = need!(Deployment::start(json!({"tasks": [registered("t", "v1", template)], "outputs": {}})));
    flyte.write("a;b", "").run(&["run", "flyte:t", "f=a;b"]).fails(2, &["`f`", "could become code"]);
    flyte.write("plain", "").run(&["run", "flyte:t", "f=plain"]).ok();
    assert_eq!(flyte.calls("started").len(), 1);
}

#[test]
fn a_failed_task_shows_its_cause_and_the_logs_of_each_attempt() {
    let flyte = need!(Deployment::start(json!({})));
    flyte.task("t.toml", "echo tried $(ls | wc -l); exit 3", "retries = 1");
    run(&flyte, &[]).fails(1, &["exit code 3", "tried 1\n", "tried 2\n", "on Flyte it is the run s"]);
    assert_eq!(flyte.calls("started").len(), 1);
}

#[test]
fn success_with_a_missing_or_mistyped_output_is_a_failure() {
    let flyte = need!(Deployment::start(json!({})));
    flyte.task("t.toml", "true", "outputs.n = 'int'");
    run(&flyte, &[]).fails(1, &["reports success, but the output `n` is missing"]);
    flyte.task("t.toml", "mkdir /var/outputs/f", "outputs.f = 'File'");
    run(&flyte, &[]).fails(1, &["`f` is not of type File: found a Dir"]);
}

#[test]
fn a_run_that_timed_out_or_was_aborted_is_a_failure() {
    for (ending, word) in [("TIMED_OUT", "timed out"), ("ABORTED", "was aborted")] {
        let flyte = need!(Deployment::start(json!({"ending": ending})));
        run(flyte.task("t.toml", "true", ""), &[]).fails(1, &[word]);
    }
}

#[test]
fn outputs_of_types_that_stevo_lacks_are_given_as_plain_data() {
    let either = json!({"unionType": {"variants": [{"simple": "INTEGER"}, {"simple": "STRING"}]}});
    let declared = variables(json!({"frame": {"structuredDatasetType": {}}, "either": either}));
    let flyte = need!(Deployment::start(json!({
        "tasks": [registered("t", "v1", json!({"type": "python", "interface": {"outputs": declared}}))],
        "outputs": {"literals": [
            {"name": "either", "value": {"scalar": {"union": {"value": {"scalar": {"primitive": {"integer": 1}}}}}}},
            {"name": "frame", "value": {"scalar": {"structuredDataset": {"uri": "s3://b/frame"}}}},
        ]},
    })));
    assert_eq!(flyte.run(&["run", "flyte:t"]).json(), json!({"frame": "s3://b/frame", "either": 1}));
}

#[test]
fn dropped_streams_and_lost_replies_start_no_second_run_and_repeat_no_line() {
    let faults = json!({"CreateRun": ["lost"], "WatchActionDetails": ["cut", "unavailable"], "TailLogs": ["cut", "cut"]});
    let flyte = need!(Deployment::start(json!({"faults": faults})));
    flyte.task("t.toml", &format!("echo same; echo same; echo same; {UNTIL_RELEASED}; echo last"), "");
    let child = Ran::spawn(&mut flyte.stevo(&ON_FLYTE));
    let has_come_back =
        || flyte.requests("WatchActionDetails").len() >= 3 && flyte.requests("TailLogs").len() >= 3;
    wait_for("both streams to be opened again", || has_come_back().then_some(()));
    flyte.write("release", "");

    assert_eq!(Ran::wait(child).exits(0, &[" is running"]).stderr.matches(" is running").count(), 1);
    assert_eq!(flyte.run(&["logs", "last"]).ok().stdout, "same\nsame\nsame\nlast\n");
    assert_eq!((flyte.calls("CreateRun").len(), flyte.calls("started").len()), (2, 1));
}

#[test]
fn a_run_that_cannot_be_watched_is_named_and_left_running() {
    let flyte = need!(Deployment::start(json!({"faults": {"WatchActionDetails": ["unavailable*"]}})));
    run(flyte.task("t.toml", UNTIL_RELEASED, ""), &[])
        .fails(3, &["down for repairs", "it is the run s", "may go on"]);
    assert_eq!((flyte.requests("WatchActionDetails").len(), flyte.calls("aborted").len()), (6, 0));
}

#[test]
fn logs_that_are_served_only_after_the_run_has_ended_are_shown() {
    let flyte =
        need!(Deployment::start(json!({"faults": {"TailLogs": ["not_found", "not_found", "not_found"]}})));
    run(flyte.task("t.toml", "echo $((6 * 7))nd; false", ""), &[]).fails(1, &["42nd"]);
}

#[test]
fn unreadable_logs_do_not_fail_a_run() {
    let flyte = need!(Deployment::start(json!({"faults": {"TailLogs": ["garbage*"]}})));
    run(flyte.task("t.toml", "echo hello", ""), &[]).exits(0, &["are incomplete"]);
}

#[test]
fn an_interrupt_aborts_the_run_even_while_it_is_being_created() {
    for (faults, moment) in [(json!({}), "TailLogs"), (json!({"CreateRun": ["slow"]}), "CreateRun")] {
        let flyte = need!(Deployment::start(json!({"faults": faults})));
        let child = Ran::spawn(&mut flyte.task("t.toml", UNTIL_RELEASED, "").stevo(&ON_FLYTE));
        wait_for(moment, || flyte.requests(moment).pop());
        signal(&child, Signal::INT);
        Ran::wait(child).fails(130, &["was aborted"]);
        assert_eq!(flyte.calls("aborted")[0]["name"], flyte.calls("started")[0]["name"]);
    }
}

#[test]
fn a_map_uploads_a_shared_file_once_and_resumes_only_the_same_task() {
    let flyte = need!(Deployment::start(json!({})));
    let rest = "inputs = { text = 'File', word = 'str' }\noutputs = { hits = 'int' }\ncache = 'auto'";
    flyte.task("t.toml", "grep -c {{.inputs.word}} /var/inputs/text > /var/outputs/hits", rest);
    flyte
        .write("book", "a\nb\na\n")
        .write("rows.csv", "word\na\nmissing\nb\n")
        .run(&["deploy", "t.toml"])
        .ok();
    let map = |more: &[&str]| {
        let ran = flyte.run(&[&["map", "flyte:t", "rows.csv", "text=book", "--resume"], more].concat());
        let rows = ran.exits(1, &[]).stdout.lines().map(|line| serde_json::from_str::<Json>(line).unwrap());
        assert_eq!(Json::from_iter(rows.map(|row| row["outputs"]["hits"].clone())), json!([2, null, 1]));
        flyte.calls("started").len()
    };
    assert_eq!((map(&[]), flyte.requests("PUT").len()), (3, 1));
    assert_eq!(map(&[]), 4);
    flyte.run(&["deploy", "t.toml", "--version", "next"]).ok();
    assert_eq!(map(&[]), 7);
    assert_eq!(map(&["--image", "other"]), 10);
}
