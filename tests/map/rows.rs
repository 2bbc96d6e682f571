//! Order, failures, logs and the forms of the results.

use std::io::{BufRead, BufReader};

use serde_json::json;

use super::{column, map, rows, with_numbers};
use crate::support::{Project, Ran, signal};

const EXITS_WITH_N: &str =
    "eprint row-{{.inputs.n}} ; copy /var/inputs/n /var/outputs/o ; exit {{.inputs.n}}";
const N_TO_O: &str = "inputs = { n = 'int' }\noutputs = { o = 'int' }";

#[test]
fn a_line_has_the_shape_that_scripts_rely_on() {
    let project = Project::new();
    project.write("sheet.csv", "id,n\na,0\n").wasi_task("task.toml", EXITS_WITH_N, N_TO_O);
    let ran = map(&project, &[]);
    let run = &project.run(&["runs", "last", "--json"]).json()["id"];
    let (folder, store) = (json!(project.path(".").canonicalize().unwrap()), json!(project.home()));
    let line = format!(
        r#"{{"row": 1, "status": "succeeded", "inputs": {{"n": 0}}, "extra": {{"id": "a"}}, "folder": {folder}, "run": {run}, "store": {store}, "outputs": {{"o": 0}}}}"#
    );
    assert_eq!(ran.ok().stdout, format!("{line}\n"));
}

#[test]
fn rows_come_out_in_order_though_they_end_out_of_it() {
    let project = with_numbers([1, 0, 0, 0, 0, 0]);
    project.wasi_task("task.toml", "sleep {{.inputs.n}} ; copy /var/inputs/n /var/outputs/o", N_TO_O);
    let ran = map(&project, &["-j", "3"]);
    assert_eq!(column(ran.ok(), "/row"), json!([1, 2, 3, 4, 5, 6]));
    assert_eq!(column(&ran, "/outputs/o"), json!([1, 0, 0, 0, 0, 0]));
}

#[test]
fn no_more_rows_run_at_once_than_asked_for() {
    let project = with_numbers(0..9);
    project.wasi_task("task.toml", "sleep 0.3", "inputs = { n = 'int' }");
    map(&project, &["-j", "3"]).ok();
    let id = project.run(&["runs", "last", "--json"]).json()["id"].clone();
    let journal = project.read(project.home().join("runs").join(id.as_str().unwrap()).join("calls.jsonl"));
    let time =
        |text: &serde_json::Value| text.as_str().unwrap().parse::<chrono::DateTime<chrono::Utc>>().unwrap();
    let attempts = journal
        .lines()
        .map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap()["attempts"][0].take());
    let spans: Vec<_> =
        attempts.map(|attempt| time(&attempt["started"])..time(&attempt["finished"])).collect();
    let running =
        |span: &std::ops::Range<_>| spans.iter().filter(|other| other.contains(&span.start)).count();
    assert!((2..=3).contains(&spans.iter().map(running).max().unwrap()), "{spans:?}");
}

#[test]
fn a_failed_row_is_named_and_does_not_stop_the_rest() {
    let project = with_numbers([0, 3, 0, 4]);
    project.wasi_task("task.toml", EXITS_WITH_N, N_TO_O);
    let ran = map(&project, &[]);
    ran.exits(1, &["2 succeeded, 2 failed", "failed rows: 2, 4"]);
    assert_eq!(column(&ran, "/status"), json!(["succeeded", "failed", "succeeded", "failed"]));
    let error = rows(&ran)[1]["error"].to_string();
    assert!(error.contains("code 3") && error.contains("row-3"), "{error}");
    assert!(rows(&ran)[1].get("outputs").is_none());
    assert_eq!(project.run(&["logs", "last", "--row", "4"]).ok().stderr, "row-4");
}

#[test]
fn fail_fast_stops_the_rows_that_are_running() {
    let project = with_numbers([600, 0, 600, 600]);
    project.wasi_task("task.toml", "sleep {{.inputs.n}} ; exit 1", N_TO_O);
    let ran = map(&project, &["--fail-fast", "-j", "2"]);
    assert_eq!(column(ran.exits(1, &["--fail-fast"]), "/row"), json!([2]));
}

#[test]
fn rows_are_printed_as_they_end_and_a_signal_stops_the_rest() {
    let project = with_numbers([0, 600]);
    project.wasi_task("task.toml", "sleep {{.inputs.n}}", "inputs = { n = 'int' }");
    let mut child = Ran::spawn(&mut project.stevo(&["map", "task.toml", "sheet.csv"]));
    let mut stdout = BufReader::new(child.stdout.take().unwrap()).lines();
    assert!(stdout.next().unwrap().unwrap().starts_with(r#"{"row": 1, "status": "succeeded""#));
    signal(&child, rustix::process::Signal::INT);
    Ran::wait(child).exits(130, &[]);
    assert!(stdout.next().is_none());
    assert_eq!(project.run(&["runs", "last", "--json"]).json()["status"], "interrupted");
}

#[test]
fn a_reader_that_goes_away_ends_the_map() {
    let project = with_numbers([0, 600, 600]);
    project.wasi_task("task.toml", "sleep {{.inputs.n}}", "inputs = { n = 'int' }");
    let mut child = Ran::spawn(&mut project.stevo(&["map", "task.toml", "sheet.csv"]));
    drop(child.stdout.take());
    Ran::wait(child).exits(3, &["stdout"]);
}

#[test]
fn out_gets_a_folder_for_each_row_that_succeeded_and_replaces_nothing() {
    let project = with_numbers([0, 3, 0]);
    project.wasi_task("task.toml", EXITS_WITH_N, "inputs = { n = 'int' }\noutputs = { o = 'File' }");
    let ran = map(&project, &["--out", "out"]);
    assert_eq!(
        column(ran.exits(1, &[]), "/outputs/o"),
        json!([project.path("out/1/o"), null, project.path("out/3/o")])
    );
    assert_eq!(project.path("out").read_dir().unwrap().count(), 2);

    project.write("out/3/o", "mine");
    map(&project, &["--out", "out"]).fails(2, &["out/1/o", "already exists", "--force", "--resume"]);
    assert_eq!(project.read("out/3/o"), "mine");
    map(&project, &["--out", "out", "--force"]).exits(1, &[]);
    assert_eq!(project.read("out/3/o"), "0");
}

#[test]
fn csv_cells_stay_text_in_a_spreadsheet() {
    let project = Project::new();
    project.write("sheet.csv", "s,n,@note\n=1+2,-5,+x\n\"a,\"\"b\"\"\",0,-2+3\n");
    project.wasi_task(
        "task.toml",
        "copy /var/inputs/s /var/outputs/s",
        "inputs = { s = 'str', n = 'int' }\noutputs = { s = 'str' }",
    );
    let expected = "row,status,inputs.s,n,'@note,outputs.s,error\n\
                    1,succeeded,'=1+2,-5,'+x,'=1+2,\n\
                    2,succeeded,\"a,\"\"b\"\"\",0,'-2+3,\"a,\"\"b\"\"\",\n";
    assert_eq!(map(&project, &["--format", "csv"]).ok().stdout, expected);
}

#[test]
fn a_sign_that_starts_no_formula_is_written_as_it_is() {
    let project = Project::new();
    project.write("sheet.csv", "strand,x,t,shift\n+,-inf,-1s,5\n-,1,1s,-5\n");
    project.wasi_task("task.toml", "echo", "inputs = { strand = 'str', x = 'float', t = 'timedelta' }");
    let expected = "row,status,strand,x,t,shift,error\n\
                    1,succeeded,+,-Infinity,-PT1S,5,\n\
                    2,succeeded,-,1.0,PT1S,-5,\n";
    assert_eq!(map(&project, &["--format", "csv"]).ok().stdout, expected);
}

#[test]
fn a_dry_run_shows_each_row_and_starts_nothing() {
    let project = with_numbers([1, 2]);
    project.write("task.toml", "image = 'none'\ncommand = ['echo', '{{.inputs.n}}']\ninputs = { n = 'int' }");
    assert_eq!(column(map(&project, &["--dry-run"]).ok(), "/argv"), json!([["echo", "1"], ["echo", "2"]]));
    assert!(!project.home().join("runs").exists());
}

#[test]
fn rows_use_the_cache_and_retries() {
    let project = with_numbers([0, 1]);
    project.wasi_task("task.toml", EXITS_WITH_N, &format!("cache = 'auto'\nretries = 2\n{N_TO_O}"));
    map(&project, &[]).exits(1, &["1 succeeded, 1 failed"]);
    let ran = map(&project, &[]);
    assert!(rows(ran.exits(1, &["1 succeeded (1 reused)"]))[1]["error"].to_string().contains("attempt 3"));
}

#[test]
fn a_secret_in_a_row_is_kept_out_of_the_store_and_the_errors() {
    let project = with_numbers([0, 1]);
    let rest = "secrets = ['token']\ninputs = { n = 'int' }\noutputs = { o = 'str' }";
    project.wasi_task(
        "task.toml",
        "getenv TOKEN -2 ; getenv TOKEN /var/outputs/o ; exit {{.inputs.n}}",
        rest,
    );
    let run = |options: &[&str]| {
        Ran::of(
            project
                .stevo(&["map", "task.toml", "sheet.csv"])
                .args(options)
                .env("STEVO_SECRET_TOKEN", "hunter2"),
        )
    };
    for ran in [run(&[]), run(&["--resume"])] {
        assert_eq!(column(ran.exits(1, &[]), "/outputs/o"), json!(["hunter2", null]));
        assert!(!rows(&ran)[1].to_string().contains("hunter2") && !ran.stderr.contains("hunter2"), "{ran}");
    }
    let stored =
        walkdir::WalkDir::new(project.home()).into_iter().flatten().map(walkdir::DirEntry::into_path);
    for path in stored.filter(|path| path.extension().is_some_and(|extension| extension != "lock")) {
        assert!(!project.read(&path).contains("hunter2"), "{}", path.display());
    }
}

#[test]
fn a_terminal_gets_a_bar_with_rate_failures_and_time_left() {
    let script = need!(crate::support::program("script"));
    let project = with_numbers([0, 1, 0]);
    project.wasi_task("task.toml", "sleep 0.5 ; exit {{.inputs.n}}", "inputs = { n = 'int' }");
    let line = format!("stty cols 120; {} map task.toml sheet.csv -j1 >rows", env!("CARGO_BIN_EXE_stevo"));
    let mut terminal = project.command(script);
    let shown = Ran::with_stdin(terminal.args(["-qc", &line, "/dev/null"]).env("TERM", "xterm"), "").stdout;
    for part in ["2/3 rows, 1 failed", " a second, ", " left"] {
        assert!(shown.contains(part), "{shown}");
    }
    assert!(!project.read("rows").contains('\u{1b}'));
}
