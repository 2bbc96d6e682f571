//! One `map` piped into the next.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::json;

use super::{column, map, rows, with_numbers};
use crate::support::{Project, Ran, repo, signal};

#[test]
fn outputs_win_over_inputs_and_a_failed_row_stays_failed() {
    let project = Project::new();
    project.write("sheet.csv", "id,code,text,size\na,0,old,3\nb,5,old,4\n");
    project.wasi_task(
        "task.toml",
        "write /var/outputs/text new ; write /var/outputs/file content ; exit {{.inputs.code}}",
        "inputs = { code = 'int', text = 'str' }\noutputs = { text = 'str', file = 'File' }",
    );
    project.wasi_task(
        "next.toml",
        "copy /var/inputs/file /var/outputs/o",
        "inputs = { text = 'str', file = 'File', size = 'int' }\noutputs = { o = 'str' }",
    );
    let ran = Ran::with_stdin(&mut project.stevo(&["map", "next.toml", "-"]), map(&project, &[]).stdout);
    let [good, bad] = &rows(ran.exits(1, &["failed rows: 2"]))[..] else { panic!("{ran}") };
    assert_eq!((&good["inputs"]["text"], &good["inputs"]["size"]), (&json!("new"), &json!(3)));
    assert_eq!(
        (&good["extra"], &good["outputs"]),
        (&json!({"id": "a", "code": 0}), &json!({"o": "content"}))
    );
    assert!(bad["error"].to_string().contains("code 5"), "{bad}");
    assert_eq!(column(&ran, "/extra/id"), json!(["a", "b"]));
}

#[test]
fn a_cell_means_the_same_after_any_number_of_maps() {
    let project = Project::new();
    project.write("batch/ref", "the sheet's").write("ref", "another").write("only-here", "");
    project.wasi_task("first.toml", "echo", "inputs.name = 'str'").wasi_task("idle.toml", "echo", "");
    project.wasi_task(
        "last.toml",
        "echo",
        "[inputs]\nf = 'Optional[File]'\nfs = 'Optional[list[File]]'\nname = 'str'\nlist = 'Optional[list[str]]'\n\
         tag = { type = 'str', default = 'hg38' }\nnote = 'Optional[str]'",
    );
    let file = json!(project.path("batch/ref").canonicalize().unwrap());
    for (sheet, place, expected) in [
        ("name,f\na,ref\n", "/inputs/f", file.clone()),
        ("name,fs\na,\"[\"\"ref\"\"]\"\n", "/inputs/fs/0", file.clone()),
        (r#"{"name": "a", "fs": ["ref"]}"#, "/inputs/fs/0", file.clone()),
        ("name,tag,note\na,,\n", "/inputs/tag", json!("hg38")),
        (r#"{"name": "a", "tag": ""}"#, "/inputs/tag", json!("")),
        (r#"{"name": "a", "tag": 3.10, "list": [1e3, 2]}"#, "/inputs/list", json!(["1e3", "2"])),
    ] {
        let direct = project.write("batch/sheet", sheet).run(&["map", "last.toml", "batch/sheet"]);
        assert_eq!(column(direct.ok(), place), json!([expected]), "{sheet}");
        let script = "stevo map first.toml batch/sheet | stevo map idle.toml - | stevo map last.toml -";
        assert_eq!(
            column(&Ran::of(&mut project.shell(script)), "/inputs"),
            column(&direct, "/inputs"),
            "{sheet}"
        );
    }
    project.write("batch/sheet", "name,f\na,late.txt\n");
    project.write("saved", project.run(&["map", "first.toml", "batch/sheet"]).stdout);
    project.write("batch/late.txt", "").write("late.txt", "");
    assert!(project.run(&["map", "last.toml", "saved"]).ok().stdout.contains("batch/late.txt"));

    project.write("batch/sheet", "name,f\na,only-here\n");
    let piped = Ran::of(&mut project.shell("stevo map first.toml batch/sheet | stevo map last.toml -"));
    assert!(piped.exits(1, &[]).stdout.contains("cannot find"), "{piped}");
}

#[test]
fn rows_start_as_they_arrive() {
    for (header, row) in [("n\n", "4\n"), ("", "{\"n\": 4}\n")] {
        let project = Project::new();
        project.wasi_task(
            "task.toml",
            "copy /var/inputs/n /var/outputs/o",
            "inputs.n = 'int'\noutputs.o = 'int'",
        );
        let mut child = Ran::spawn(project.stevo(&["map", "task.toml", "-"]).stdin(Stdio::piped()));
        let (mut stdin, mut lines) =
            (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
        stdin.write_all(header.as_bytes()).unwrap();
        for _ in 0..2 {
            stdin.write_all(row.as_bytes()).unwrap();
            assert!(lines.next().unwrap().unwrap().ends_with(r#""outputs": {"o": 4}}"#));
        }
        drop(stdin);
        Ran::wait(child).ok();
    }
}

#[test]
fn a_default_is_not_passed_on() {
    let project = Project::new();
    let inputs = |step| format!("inputs = {{ mode = {{ type = 'str', default = '{step}' }}, n = 'int' }}");
    project.wasi_task("task.toml", "echo", &inputs("first"));
    project.wasi_task("next.toml", "echo", &inputs("second")).write("sheet.csv", "n,mode\n1,\n2,first\n");
    let ran = Ran::of(&mut project.shell("stevo map task.toml sheet.csv | stevo map next.toml -"));
    assert_eq!(column(ran.ok(), "/inputs/mode"), json!(["second", "first"]));
}

/// A project whose `task.toml` does `steps` with `n`, and whose `next.toml` does nothing.
fn two_steps(numbers: &[u32], steps: &str) -> Project {
    let project = with_numbers(numbers.iter().copied());
    project.wasi_task("task.toml", steps, "inputs.n = 'int'").wasi_task("next.toml", "echo", "");
    project
}

#[test]
fn the_second_map_fails_if_the_first_was_killed() {
    for how in [rustix::process::Signal::KILL, rustix::process::Signal::TERM] {
        let project = two_steps(&[0, 600], "sleep {{.inputs.n}}");
        let mut first = Ran::spawn(&mut project.stevo(&["map", "task.toml", "sheet.csv"]));
        let mut second =
            Ran::spawn(project.stevo(&["map", "next.toml", "-"]).stdin(first.stdout.take().unwrap()));
        BufReader::new(second.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
        signal(&first, how);
        Ran::wait(second).exits(2, &["did not finish"]);
        first.wait().unwrap();
    }
}

#[test]
fn a_filter_or_another_store_hides_no_unfinished_map_and_fails_no_finished_one() {
    let project = two_steps(&[0, 1, 0], "exit {{.inputs.n}}");
    let pipe = |options: &str| {
        let first = format!("STEVO_HOME=other stevo map task.toml sheet.csv -j1 {options}");
        Ran::of(&mut project.shell(&format!("{first} | grep succeeded | tee saved | stevo map next.toml -")))
    };
    assert_eq!(column(pipe("").ok(), "/extra/n"), json!([0, 0]));
    project.run(&["map", "next.toml", "saved"]).ok();

    pipe("--fail-fast").exits(2, &["did not finish: stopped by --fail-fast"]);
    project.run(&["map", "next.toml", "saved"]).fails(2, &["did not finish"]);
    let third = "stevo map next.toml - <saved | stevo map next.toml -";
    Ran::of(&mut project.shell(third)).exits(2, &[]);

    std::fs::remove_dir_all(project.path("other")).unwrap();
    project.run(&["map", "next.toml", "saved"]).exits(0, &["cannot tell"]);
    Ran::of(&mut project.shell("stevo map next.toml - <saved")).exits(2, &["cannot tell"]);

    project.write("sheet.csv", "n\nx\n");
    pipe("").fails(2, &["sent nothing"]);
}

#[test]
fn the_result_of_a_plugins_type_can_be_given_to_a_dict_or_a_list() {
    let project = Project::new();
    project.write("plugins/fastq.wasm", std::fs::read(repo("examples/plugins/fastq.wasm")).unwrap());
    project.write("a.fq", "@a\nACGT\n+\nIIII\n").write("sheet.csv", "f\na.fq\n").wasi_task(
        "task.toml",
        "copy /var/inputs/f /var/outputs/summary ; copy /var/inputs/f /var/outputs/lines",
        "inputs.f = 'File'\noutputs = { summary = 'fastq', lines = 'csv' }",
    );
    project.wasi_task("next.toml", "echo", "inputs = { summary = 'dict', lines = 'list[dict]' }");
    let first = map(&project, &[]);
    let second = Ran::with_stdin(&mut project.stevo(&["map", "next.toml", "-"]), &first.ok().stdout);
    assert_eq!(column(second.ok(), "/inputs"), column(&first, "/outputs"));
}
