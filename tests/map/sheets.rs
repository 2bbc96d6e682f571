//! Sheets as people save them.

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
fn every_way_of_saving_a_table_gives_the_same_rows() {
    let tabs = "name\tcount\twhen\r\né, x\t1\t2024-01-02\r\n007\t\t\r\n";
    let utf16: Vec<u8> = format!("\u{feff}{tabs}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for sheet in [
        "name,count,when\n\"é, x\",1,2024-01-02\n007,,".as_bytes(),
        "\u{feff}name,count,when\r\n\"é, x\",1,2024-01-02\r\n007,,\r\n".as_bytes(),
        "name;count;when\né, x;1;2024-01-02\n007;;\n".as_bytes(),
        "Samples of May,,\n\n Name , COUNT,When\n\n\"é, x\", 1 ,2024-01-02 \n,,\n007, ,\n\n".as_bytes(),
        "#count,name,when\n1,\"é, x\",2024-01-02\n,007,\n".as_bytes(),
        "# count,name,when\n1,\"é, x\",2024-01-02\n,007,\n".as_bytes(),
        tabs.as_bytes(),
        &utf16,
    ] {
        let project = project(sheet);
        assert_eq!(column(map(&project, &[]).ok(), "/inputs"), expected());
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
    assert_eq!(ran.stderr.matches("`cuont`").count(), 1, "{ran}");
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
    project("").run(&["map", "task.toml", "-"]).exits(0, &["0 succeeded"]);
    map(&project(""), &[]).fails(2, &["sheet.csv", "empty"]);
}
