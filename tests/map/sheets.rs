//! Sheets as people save them.

use std::io::{BufRead, BufReader};

use serde_json::json;

use super::{column, map, rows};
use crate::support::{Project, Ran};

const INTERFACE: &str = "[inputs]
name = 'str'
count = { type = 'int', default = 7 }
when = 'Optional[datetime]'
";

fn project(sheet: impl AsRef<[u8]>) -> Project {
    let project = Project::new();
    project.write("sheet.csv", sheet).wasi_task("task.toml", "echo", INTERFACE);
    project
}

fn expected() -> serde_json::Value {
    json!([{"name": "é, x", "count": 1, "when": "2024-01-02T00:00:00"}, {"name": "007", "count": 7, "when": null}])
}

#[test]
fn every_way_of_saving_a_sheet_gives_the_same_rows() {
    let tabs = "name\tcount\twhen\r\né, x\t1\t2024-01-02\r\n007\t\t\r\n";
    let utf16: Vec<u8> = format!("\u{feff}{tabs}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for sheet in [
        "name,count,when\n\"é, x\",1,2024-01-02\n007,,".as_bytes(),
        "\u{feff}name,count,when\r\n\"é, x\",1,2024-01-02\r\n007,,\r\n".as_bytes(),
        "name;count;when\né, x;1;2024-01-02\n007;;\n".as_bytes(),
        "Samples of May,,\n\n Name , COUNT,When\n\n\"é, x\", 1 ,2024-01-02 \n,,\n007, ,\n\n".as_bytes(),
        "#count,name,when\n1,\"é, x\",2024-01-02\n,007,\n".as_bytes(),
        "# count,name,when\n1,\"é, x\",2024-01-02\n,007,\n".as_bytes(),
        "name   , count , when\n\"é, x\" , 1     , 2024-01-02\n007    ,       ,\n".as_bytes(),
        "name,count,when\n\"é, x\",1.0,2024-01-02\n007,,NA\n".as_bytes(),
        "[Header],,\nVersion,2,\n,,\n[Data],,\nname,count,when\n\"é, x\",1,2024-01-02\n007,,\n,,\n[More],,\nname,,\nb,,\n"
            .as_bytes(),
        "# May\n- name: é, x\n  count: 1\n  when: 2024-01-02\n- name: 007\n".as_bytes(),
        tabs.as_bytes(),
        &utf16,
    ] {
        let project = project("");
        let saved = project.write("sheet", sheet).run(&["map", "task.toml", "sheet"]);
        assert_eq!(column(saved.ok(), "/inputs"), expected());
        let piped = Ran::with_stdin(&mut project.stevo(&["map", "task.toml", "-"]), sheet);
        assert_eq!(column(piped.ok(), "/inputs"), expected());
    }
}

#[test]
fn a_name_behind_a_hash_gives_way_to_the_name_itself() {
    let ran = map(&project("#count,name,count\n1,a,2\n"), &[]);
    assert_eq!(
        (column(&ran, "/inputs/count"), column(&ran, "/extra")),
        (json!([2]), json!([{"#count": "1"}]))
    );
}

#[test]
fn json_lines_and_a_json_array_give_the_same_rows() {
    let (first, second) =
        (r#"{"name": "é, x", "Count": 1, "when": "2024-01-02"}"#, r#"{"name": "007", "count": null}"#);
    for sheet in [format!("\u{feff}{first}\r\n\r\n{second}"), format!("\n [{first},\n{second}]\n")] {
        let project = project("");
        project.write("sheet.json", sheet);
        assert_eq!(column(project.run(&["map", "task.toml", "sheet.json"]).ok(), "/inputs"), expected());
    }
}

#[test]
fn a_number_for_text_keeps_its_spelling() {
    let ran = Ran::with_stdin(&mut project("").stevo(&["map", "task.toml", "-"]), r#"{"name": 3.10}"#);
    assert_eq!(column(ran.ok(), "/inputs/name"), json!(["3.10"]));
}

#[test]
fn columns_that_match_no_input_are_carried_and_named_once() {
    let ran = map(&project("name,cuont\na,1\nb,2\n"), &[]);
    assert_eq!(column(ran.ok(), "/extra"), json!([{"cuont": "1"}, {"cuont": "2"}]));
    assert_eq!(ran.stderr.matches("for no input: `cuont`").count(), 1, "{ran}");
}

#[test]
fn an_argument_applies_to_every_row() {
    let ran = map(&project("name,count\na,1\nb,\n"), &["count=3"]);
    assert_eq!(column(ran.ok(), "/inputs/count"), json!([3, 3]));
}

#[test]
fn a_bad_sheet_is_refused_with_its_row_and_column_before_anything_starts() {
    for (sheet, words) in [
        ("name,count\na,1\nb,x\nc,1.5\n", &["row 2 (line 3)", "column `count`", "\"x\"", "also row 3"][..]),
        ("name,when\na,01/02/2024\n", &["row 1", "column `when`", "year first"]),
        ("name,when\na,25/12/2024\n", &["column `when`"]),
        ("name,count\n,1\n", &["row 1", "column `name`", "empty"]),
        ("nmae,count\na,1\n", &["required input `name`", "rename the column `nmae`"]),
        ("name,NAME\na,b\n", &["`NAME`", "`name`"]),
        ("name,count\na,1\nb,2,3\n", &["line 3"]),
        ("name,count\n\"a,1\n", &["line 2"]),
        ("name,count\na,1.000\n", &["column `count`"]),
        ("name,count\na,NA\n", &["column `count`"]),
        ("name,count\na,1\n#b,2\n", &["line 3", "double quotes", "--skip-comments"]),
    ] {
        let project = project(sheet);
        map(&project, &[]).fails(2, words).fails(2, &["sheet.csv"]);
        assert!(!project.home().join("runs").exists(), "{sheet}");
    }
}

#[test]
fn a_value_that_would_become_code_is_refused_before_anything_starts() {
    let project = project("name\nfine\nit's\n");
    project.write(
        "task.toml",
        "image = 'none'\ncommand = ['python', '-c', \"print('{{.inputs.name}}')\"]\ninputs.name = 'str'",
    );
    map(&project, &[]).fails(2, &["row 2", "could become code"]);
}

#[test]
fn paths_are_relative_to_the_sheet() {
    let project = Project::new();
    project
        .write("data/a b.txt", "inside")
        .write("a b.txt", "outside")
        .write("data/sheet.tsv", "f\n a b.txt \n");
    project.wasi_task(
        "task.toml",
        "copy /var/inputs/f /var/outputs/o",
        "inputs.f = 'File'\noutputs.o = 'str'",
    );
    assert_eq!(
        column(project.run(&["map", "task.toml", "data/sheet.tsv"]).ok(), "/outputs/o"),
        json!(["inside"])
    );
}

#[test]
fn a_bad_cell_in_a_stream_fails_only_its_row() {
    let ran = Ran::with_stdin(&mut project("").stevo(&["map", "task.toml", "-"]), "name,count\na,x\nb,2\n");
    assert_eq!(column(ran.exits(1, &[]), "/status"), json!(["failed", "succeeded"]));
    assert!(rows(&ran)[0]["error"].to_string().contains("column `count`"));
}

#[test]
fn a_stream_that_breaks_is_an_error_after_the_rows_before_it() {
    let ran = Ran::with_stdin(
        &mut project("").stevo(&["map", "task.toml", "-"]),
        "{\"name\": \"a\"}\n{\"name\": \"b",
    );
    assert_eq!(column(ran.exits(2, &["line 2"]), "/status"), json!(["succeeded"]));
}

#[test]
fn a_sheet_with_no_rows_is_a_map_of_none() {
    assert_eq!(map(&project("name,count\n"), &[]).exits(0, &["0 succeeded"]).stdout, "");
    project("").run(&["map", "task.toml", "-"]).fails(2, &["sent nothing"]);
    map(&project(""), &[]).fails(2, &["sheet.csv", "empty"]);
}

#[test]
fn commented_rows_are_dropped_when_asked_and_quotes_keep_any_cell() {
    let sheet = "name,count\n#a,1\n\"#b\",2\n# a remark\n\" c\r\nd \",3\nNA,4\n[End]\ne,5\n";
    let ran = map(&project(sheet), &["--skip-comments"]);
    assert_eq!(column(ran.ok(), "/inputs/name"), json!(["#b", " c\r\nd ", "NA"]));
    assert_eq!(ran.stderr.matches("[Section] on line 8").count(), 1, "{ran}");
}

#[test]
fn a_column_matches_in_any_spelling_and_a_near_miss_is_pointed_out() {
    let project = Project::new();
    project.wasi_task("task.toml", "echo", "inputs.min_length = { type = 'int', default = 20 }");
    for sheet in ["Min Length\n75\n", "min-length\n75\n", "MinLength\n75\n", "Min Length,min_length\n1,75\n"]
    {
        let ran = map(project.write("sheet.csv", sheet), &[]);
        assert_eq!(column(ran.ok(), "/inputs/min_length"), json!([75]), "{sheet}");
        assert!(!ran.stderr.contains("default"), "{ran}");
    }
    project.write("sheet.csv", "min_len\n75\n76\n");
    for options in [&[][..], &["--dry-run"]] {
        let ran = map(&project, options);
        let note = "`min_length` takes its default; if the column `min_len`";
        assert_eq!(ran.ok().stderr.matches(note).count(), 1, "{ran}");
    }
}

#[test]
fn a_path_that_is_not_found_gets_advice_that_works_in_a_sheet() {
    let project = Project::new();
    project.wasi_task(
        "task.toml",
        "echo",
        "inputs = { one = 'Optional[File]', many = 'Optional[list[File]]' }",
    );
    for (sheet, advice) in [
        ("one\n~/a.fq\n", "write the full path"),
        ("one\n$HOME/a.fq\n", "write the full path"),
        ("one\na.fq;b.fq\n", "the type `list[File]`"),
        ("many\na.fq;b.fq\n", r#"a JSON list: ["a.fq","b.fq"]"#),
    ] {
        map(project.write("sheet.csv", sheet), &[]).fails(2, &[advice]);
    }
}

#[test]
fn a_sheet_that_is_saved_again_during_the_map_changes_nothing() {
    // The rows are more than stevo reads ahead, and their results more than a pipe holds.
    let sheet = |name: &str| format!("name,note\n{}", format!("{name},{}\n", "x".repeat(4000)).repeat(320));
    let project = project(sheet("old"));
    let mut child = Ran::spawn(&mut project.stevo(&["map", "task.toml", "sheet.csv", "-q"]));
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    lines.next().unwrap().unwrap();
    project.write("sheet.csv", sheet("new"));
    assert_eq!(lines.filter(|line| line.as_ref().unwrap().contains(r#""name": "old""#)).count(), 319);
    Ran::wait(child).ok();
}

#[test]
fn carried_json_comes_out_as_it_went_in() {
    let project = project("");
    project.write("sheet.json", "[{\"name\": \"a\",\n\"z\": {\"k\":[3.10,\nNaN, \"\\u00e9\", null, {}]}}]");
    let ran = project.run(&["map", "task.toml", "sheet.json"]);
    assert!(ran.ok().stdout.contains(r#""extra": {"z": {"k": [3.10, "NaN", "é", null, {}]}}"#), "{ran}");
}

#[test]
fn a_json_row_is_refused_exactly_if_it_is_not_json() {
    let project = project("");
    let runner =
        stevo::Runner::new(stevo::Task::load(project.path("task.toml")).unwrap(), &project.config()).unwrap();
    let pieces = ["[", "]", "{", "}", ",", ":", "1", "\"k\"", "\"k\":", "null", "[]", "x", "//", "[1,", "1]"];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let value: Vec<_> = (0..random.usize(1..5)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        let line = format!(r#"{{"z": {}, "name": "a"}}"#, value.join(" "));
        let sheet = stevo::Sheet::Stream(Box::new(std::io::Cursor::new(line.clone())));
        let planned = runner.plan_rows(sheet, &runner.inputs(), &stevo::MapOptions::default(), |_, _| Ok(()));
        assert_eq!(planned.is_ok(), serde_json::from_str::<serde_json::Value>(&line).is_ok(), "{line}");
    }
}
