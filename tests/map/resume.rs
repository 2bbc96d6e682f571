//! `--resume`.

use std::io::{BufRead, BufReader};

use serde_json::json;
use stevo::{MapOptions, Runner, Sheet, Task, Value};

use super::{column, map, with_numbers};
use crate::support::{Project, Ran, image};

const COPY: &str = "copy /var/inputs/f /var/outputs/o ; exit {{.inputs.code}}";
const INTERFACE: &str = "inputs = { f = 'File', code = 'int' }\noutputs = { o = 'File' }";

fn after_a_failure(options: &[&str]) -> Project {
    let project = Project::new();
    project.write("a", "first").write("b", "second").write("sheet.csv", "f,code\na,0\nb,1\n");
    project.wasi_task("task.toml", COPY, INTERFACE);
    map(&project, options).exits(1, &[]);
    project.write("sheet.csv", "f,code\na,0\nb,0\n");
    project
}

fn contents(project: &Project, ran: &Ran) -> Vec<String> {
    let paths = column(ran, "/outputs/o");
    paths.as_array().unwrap().iter().map(|path| project.read(path.as_str().unwrap())).collect()
}

#[test]
fn only_what_did_not_succeed_runs_again() {
    for out in [&[][..], &["--out", "out"]] {
        let project = after_a_failure(out);
        for reused in ["(1 reused)", "(2 reused)", "(2 reused)"] {
            let ran = map(&project, &[out, &["--resume"]].concat());
            assert_eq!(contents(&project, ran.exits(0, &[reused])), ["first", "second"]);
        }
    }
}

#[test]
fn a_reused_row_keeps_an_infinity_in_a_dict_apart_from_its_name() {
    let project = Project::new();
    project.write("d", r#"{"a": Infinity, "b": "Infinity"}"#).write("sheet.csv", "d\nd\n");
    project.wasi_task(
        "task.toml",
        "copy /var/inputs/d /var/outputs/d",
        "inputs.d = 'File'\noutputs.d = 'dict'",
    );
    let runner = Runner::new(Task::load(project.path("task.toml")).unwrap(), &project.config()).unwrap();
    let options = MapOptions { resume: true, ..MapOptions::default() };
    for is_reused in [false, true, true] {
        let (sheet, mut seen) = (Sheet::File(project.path("sheet.csv")), Vec::new());
        let note = |row: stevo::Row| {
            seen.push((row.reused, row.outputs?["d"].clone()));
            Ok(())
        };
        runner.map(sheet, &runner.inputs(), &options, note).unwrap();
        let entries =
            [("a".into(), Value::Float(f64::INFINITY)), ("b".into(), Value::Str("Infinity".into()))];
        assert_eq!(seen, [(is_reused, Value::Map(entries.into()))]);
    }
}

#[test]
fn a_row_whose_input_or_task_changed_runs_again() {
    for out in [&["--resume"][..], &["--resume", "--out", "out"]] {
        let project = after_a_failure(out);
        project.write("a", "FIRST");
        let ran = map(&project, out);
        assert_eq!(contents(&project, ran.exits(0, &["2 succeeded, 0 failed"])), ["FIRST", "second"]);
        map(&project, &[out, &["--env", "A=1"]].concat()).exits(0, &["2 succeeded, 0 failed"]);
    }
}

#[test]
fn a_result_that_was_deleted_comes_back_and_one_that_was_edited_is_kept() {
    let options = ["--resume", "--out", "out"];
    let project = after_a_failure(&options);
    std::fs::remove_file(project.path("out/1/o")).unwrap();
    assert_eq!(contents(&project, map(&project, &options).exits(0, &["(1 reused)"])), ["first", "second"]);
    project.write("out/2/o", "my notes");
    map(&project, &options).fails(2, &["out/2/o", "--force"]);
    assert_eq!(project.read("out/2/o"), "my notes");
}

#[test]
fn no_row_replaces_the_input_of_another() {
    let project = after_a_failure(&["--out", "out"]);
    map(&project, &["--out", "out", "--resume"]).ok();
    let swapped = "f,code\nout/2/o,0\nout/1/o,0\n";
    project.write("sheet.csv", swapped);
    for option in ["--resume", "--force"] {
        map(&project, &["--out", "out", option]).fails(2, &["row 1", "a result would replace"]);
        let piped =
            Ran::with_stdin(&mut project.stevo(&["map", "task.toml", "-", "--out", "out", option]), swapped);
        piped.exits(1, &["0 succeeded"]);
    }
    assert_eq!([project.read("out/1/o"), project.read("out/2/o")], ["first", "second"]);
}

#[test]
fn a_row_that_was_half_replaced_is_still_known_as_its_own() {
    let project = with_numbers([1]);
    project.wasi_task(
        "task.toml",
        "copy /var/inputs/n /var/outputs/a ; copy /var/inputs/n /var/outputs/b",
        "inputs.n = 'int'\noutputs = { a = 'File', b = 'File' }",
    );
    let options = ["--resume", "--out", "out"];
    map(&project, &options).ok();
    std::fs::remove_file(project.path("out/1/a")).unwrap();
    map(&project, &options).ok();
    assert_eq!([project.read("out/1/a"), project.read("out/1/b")], ["1", "1"]);
    project.write("out/1/b", "my notes");
    map(&project, &options).fails(2, &["--force"]);
}

#[test]
fn rows_that_moved_get_their_own_results() {
    for out in [&["--resume"][..], &["--resume", "--out", "out"]] {
        let project = after_a_failure(out);
        project.write("sheet.csv", "f,code\nb,0\na,0\n");
        assert_eq!(contents(&project, map(&project, out).ok()), ["second", "first"]);
    }
}

#[test]
fn resumed_results_outlive_the_run_that_made_them() {
    let project = after_a_failure(&[]);
    let first = project.run(&["runs", "last", "--json"]).json()["id"].clone();
    let ran = map(&project, &["--resume"]);
    std::fs::remove_dir_all(project.home().join("runs").join(first.as_str().unwrap())).unwrap();
    assert_eq!(contents(&project, ran.exits(0, &["1 reused"])), ["first", "second"]);
}

#[test]
fn a_killed_map_goes_on_from_where_it_was() {
    let project = with_numbers([0, 0, 2]);
    project.wasi_task(
        "task.toml",
        "sleep {{.inputs.n}} ; copy /var/inputs/n /var/outputs/o",
        "inputs.n = 'int'\noutputs.o = 'File'",
    );
    let mut child = Ran::spawn(&mut project.stevo(&["map", "task.toml", "sheet.csv", "--out", "out", "-j1"]));
    assert_eq!(BufReader::new(child.stdout.as_mut().unwrap()).lines().take(2).count(), 2);
    child.kill().unwrap();
    child.wait().unwrap();
    let ran = map(&project, &["--resume", "--out", "out"]);
    assert_eq!(contents(&project, ran.exits(0, &["reused"])), ["0", "0", "2"]);
    assert_eq!(project.path("out").read_dir().unwrap().count(), 3);
}

#[test]
fn equal_rows_never_share_one_result() {
    let image = need!(image::busybox());
    let project = with_numbers([1]);
    project.shell_task(
        "task.toml",
        &image,
        "cat /proc/sys/kernel/random/uuid > /var/outputs/o",
        "inputs.n = 'int'\noutputs.o = 'str'",
    );
    let first = column(map(&project, &[]).ok(), "/outputs/o")[0].clone();
    project.write("sheet.csv", "n\n1\n1\n1\n");
    let ran = map(&project, &["--resume"]);
    let results = column(ran.exits(0, &["(1 reused)"]), "/outputs/o");
    assert_eq!(results.as_array().unwrap().iter().filter(|result| **result == first).count(), 1);
    assert_eq!(column(map(&project, &["--resume"]).exits(0, &["(3 reused)"]), "/outputs/o"), json!(results));
}
