//! The types `csv`, `tsv` and `jsonl`.

use serde_json::json;

use crate::support::{Project, Ran};

/// Hands `text` to a task that gives it back as the output `table`, and as the text that it `saw`.
fn pass_through(input: &str, output: &str, text: &str) -> Ran {
    let project = Project::new();
    project.write("given", text).wasi_task(
        "task.toml",
        "copy /var/inputs/x /var/outputs/table",
        &format!("inputs = {{ x = {input} }}\noutputs = {{ table = {output}, saw = {{ type = 'str', file = 'table' }} }}"),
    );
    let argument = if text.starts_with('[') { format!("x={text}") } else { "x=given".to_owned() };
    project.run(&["run", "task.toml", &argument])
}

#[test]
fn cells_stay_strings_unless_their_column_has_a_type() {
    let columns = "options = { columns = { n = 'int', ratio = 'Optional[float]' } }";
    for (ty, text) in
        [("csv", "id,n,ratio\n007,1,\n\"a,b\",2,0.5\n"), ("tsv", "id\tn\tratio\n007\t1\t\na,b\t2\t0.5\n")]
    {
        assert_eq!(
            pass_through("'File'", &format!("'{ty}'"), text).json()["table"],
            json!([{"id": "007", "n": "1", "ratio": ""}, {"id": "a,b", "n": "2", "ratio": "0.5"}])
        );
        assert_eq!(
            pass_through("'File'", &format!("{{ type = '{ty}', {columns} }}"), text).json()["table"],
            json!([{"id": "007", "n": 1, "ratio": null}, {"id": "a,b", "n": 2, "ratio": 0.5}])
        );
    }
}

#[test]
fn a_list_of_objects_is_staged_as_a_file_of_its_type() {
    let rows = json!([{"a": "x y", "b": "2"}]);
    for (ty, text) in [
        ("'csv'", "a,b\nx y,2\n"),
        ("'tsv'", "a\tb\nx y\t2\n"),
        ("'jsonl'", "{\"a\": \"x y\", \"b\": \"2\"}\n"),
    ] {
        assert_eq!(pass_through(ty, ty, &rows.to_string()).json(), json!({"table": rows, "saw": text}));
    }
}

#[test]
fn a_sheet_as_excel_saves_it_reaches_the_task_clean() {
    assert_eq!(
        pass_through("'csv'", "'csv'", "\u{feff}sep=;\r\na;b\r\n1;2\r\n;\r\n").json()["saw"],
        "a,b\n1,2\n"
    );
}

#[test]
fn a_wrong_table_is_refused_by_line_as_an_input_and_as_an_output() {
    let typed = "{ type = 'csv', options = { columns = { n = 'int' } } }";
    for (ty, text) in [("'csv'", "a,b\n1,2\n3,4,5\n"), (typed, "n\n1\nmany\n"), ("'jsonl'", "{}\n{}\n{\n")] {
        pass_through(ty, "'str'", text).fails(2, &["input `x`", "line 3"]);
        pass_through("'File'", ty, text).fails(1, &["output `table`", "line 3"]);
    }
    pass_through("'File'", "{ type = 'csv', options = { colums = {} } }", "")
        .fails(2, &["task.toml:4", "colums"]);
}

#[test]
fn an_empty_cell_in_a_table_of_one_column_is_a_row() {
    let rows = json!([{"x": "1"}, {"x": ""}, {"x": " "}]);
    let ran = pass_through("'csv'", "'csv'", &rows.to_string());
    assert_eq!(ran.json(), json!({"table": rows, "saw": "x\n1\n\"\"\n\" \"\n"}));
}

#[test]
fn map_takes_a_lone_empty_cell_as_it_does_any_other() {
    let project = Project::new();
    project.write("sheet.csv", "x\n1\n\"\"\n2\n");
    let map = |ty: &str| {
        project.wasi_task("task.toml", "echo", &format!("inputs = {{ x = {ty} }}"));
        project.run(&["map", "task.toml", "sheet.csv"])
    };
    let ran = map("{ type = 'int', default = 7 }");
    let x = |line: &str| line.parse::<serde_json::Value>().unwrap()["inputs"]["x"].clone();
    assert_eq!(Vec::from_iter(ran.ok().stdout.lines().map(x)), [1, 7, 2]);
    map("'int'").fails(2, &["row 2", "the cell is empty"]);
}

#[test]
fn a_sep_line_does_not_reach_the_task_as_a_row() {
    let ty = "{ type = 'csv', options = { header = ['a', 'b'] } }";
    assert_eq!(pass_through(ty, ty, "sep=,\n1,2\n").json()["saw"], "1,2\n");
}

#[test]
#[cfg(target_os = "linux")]
fn a_file_is_closed_once_it_has_been_read() {
    let project = Project::new();
    let file = project.write("x", "a\n1\n").path("x").canonicalize().unwrap();
    let config = project.config();
    let csv = stevo::plugin::Plugins::new(&config, None).unwrap().converter("csv").unwrap();
    csv.read_path(&file, &stevo::Map::new()).unwrap();
    let mut open = std::fs::read_dir("/proc/self/fd").unwrap().flatten().flat_map(|fd| fd.path().read_link());
    assert!(!open.any(|path| path == file));
}

#[test]
fn the_header_decides_the_delimiter_and_cells_are_read_as_r_and_pandas_write_them() {
    let typed = "{ type = 'csv', options = { columns = { n = 'Optional[int]' } } }";
    assert_eq!(
        pass_through("'csv'", typed, "n,kind\r\n30.0,a;b;c\r\nNA,\"d;\r\ne;f\"\r\n").json()["table"],
        json!([{"n": 30, "kind": "a;b;c"}, {"n": null, "kind": "d;\r\ne;f"}])
    );
}
