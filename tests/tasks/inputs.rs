//! Giving values to a task.

use serde_json::{Value as Json, json};

use crate::support::{Project, Ran};

fn with_inputs(inputs: &str) -> Project {
    let project = Project::new();
    project.write("task.toml", format!("image = 'alpine:3'\n[inputs]\n{inputs}"));
    project
}

#[test]
fn an_argument_is_read_by_its_declared_type() {
    for (ty, texts, expected) in [
        ("int", &[" -7 "][..], json!(-7)),
        ("float", &["1e3"], json!(1000.0)),
        ("float", &["-inf"], json!("-Infinity")),
        ("str", &[" a=b "], json!(" a=b ")),
        ("str", &[""], json!("")),
        ("bool", &["Off"], json!(false)),
        ("datetime", &["2024-01-02 03:04:05+02:00"], json!("2024-01-02T03:04:05+02:00")),
        ("timedelta", &["1 day, 2:03:04.5"], json!("PT93784.5S")),
        ("duration", &["1h30m"], json!("PT5400S")),
        ("list[int]", &["[1, 2]"], json!([1, 2])),
        ("list[int]", &["1", "2"], json!([1, 2])),
        ("list[str]", &["a,b"], json!(["a,b"])),
        ("list[str]", &["[]"], json!([])),
        ("list[list[int]]", &["[1]", "[2, 3]"], json!([[1], [2, 3]])),
        ("list[Optional[int]]", &["[1, null]"], json!([1, null])),
        ("dict[str,float]", &[r#"{"a": 1}"#], json!({"a": 1.0})),
        ("dict", &[r#"{"a/b": [1, "x", null]}"#], json!({"a/b": [1, "x", null]})),
        ("Optional[int]", &[], json!(null)),
        ("Optional[int]", &["null"], json!(null)),
        ("Optional[int]", &["4"], json!(4)),
        ("Optional[str]", &["null"], json!("null")),
    ] {
        let arguments: Vec<_> = texts.iter().map(|text| format!("x={text}")).collect();
        let arguments: Vec<_> = arguments.iter().map(String::as_str).collect();
        assert_eq!(with_inputs(&format!("x = '{ty}'")).preview(&arguments)["inputs"]["x"], expected, "{ty}");
    }
}

#[test]
fn a_wrong_input_is_refused_before_anything_starts() {
    let project = with_inputs(
        "count = 'int'\nspan = 'Optional[timedelta]'\nns = 'Optional[list[int]]'\nfile = 'Optional[File]'
         folder = 'Optional[Dir]'\nmap = 'Optional[dict[str,int]]'
         mode = { type = 'str', default = 'fast', choices = ['fast', 'careful'] }",
    );
    project.run(&["run", "task.toml"]).fails(2, &["required input `count`", "count=<int>"]);
    project.run(&["run", "task.toml", "count=1.5"]).fails(2, &["input `count` is not an int", "1.5"]);
    for (argument, words) in [
        ("count=2", &["given twice"][..]),
        ("cuont=2", &["no input `cuont`", "did you mean `count`?"]),
        ("book.txt", &["name=value"]),
        ("span=15:30", &["input `span`", "15:30"]),
        (r#"ns=[1, "a"]"#, &["input `ns[1]` is not an int"]),
        ("ns=[1,", &["JSON"]),
        ("ns=[9223372036854775808]", &["ns[0]"]),
        ("file=absent.txt", &["input `file`", "absent.txt"]),
        ("file=.", &["is a folder"]),
        ("folder=task.toml", &["is not a folder"]),
        (r#"map={"../a": 1}"#, &["no plain file name"]),
        ("mode=carefull", &["did you mean `careful`?"]),
    ] {
        project.run(&["run", "task.toml", "count=1", argument, "--out", "out"]).fails(2, words);
    }
    assert!(!project.path("out").exists() && !project.home().join("runs").exists());
}

#[test]
fn an_argument_wins_over_a_file_and_a_file_over_a_default() {
    let project = with_inputs(
        &["a", "out", "help"].map(|name| format!("{name} = {{ type = 'int', default = 1 }}\n")).concat(),
    );
    project.write("in.json", r#"{"out": 2, "help": 2}"#);
    assert_eq!(
        project.preview(&["help=3", "--inputs", "in.json"])["inputs"],
        json!({"a": 1, "out": 2, "help": 3})
    );
}

#[test]
fn an_inputs_file_has_the_same_values_in_each_syntax_and_on_stdin() {
    let project = with_inputs("version = 'str'\nwhen = 'datetime'\nns = 'list[float]'");
    let expected = json!({"version": "3.10", "when": "2024-01-02T03:04:05+00:00", "ns": [1.0, 2.5]});
    for (name, text) in [
        ("in.json", r#"{"version": 3.10, "when": "2024-01-02T03:04:05Z", "ns": [1, 2.5]}"#),
        ("in.yaml", "version: 3.10\nwhen: 2024-01-02T03:04:05Z\nns:\n- 1\n- 2.5\n"),
        ("in.toml", "version = 3.10\nwhen = 2024-01-02T03:04:05Z\nns = [1, 2.5]\n"),
    ] {
        assert_eq!(project.write(name, text).preview(&["--inputs", name])["inputs"], expected, "{name}");
        let piped =
            Ran::with_stdin(&mut project.stevo(&["run", "task.toml", "--dry-run", "--inputs", "-"]), text);
        assert_eq!(piped.json()["inputs"], expected, "{name}");
    }
}

#[test]
fn a_fault_in_an_inputs_file_is_shown_with_its_line() {
    let project = with_inputs("a = 'int'\ncount = 'int'");
    for (name, text, words) in [
        ("in.yaml", "a: 1\ncount: many\n", ["in.yaml:2", "is not an int"]),
        ("in.toml", "a = 1\ncuont = 2\n", ["in.toml:2", "did you mean `count`?"]),
        ("in.json", "{\"a\": 1,\n\"count\": null}", ["in.json:2", "found null"]),
        ("in.json", "{\"a\": 1,\n\"count\": }", ["in.json", "line 2"]),
        ("in.jsn", "{}", ["`jsn`", "did you mean `json`?"]),
    ] {
        project.write(name, text).run(&["run", "task.toml", "--inputs", name]).fails(2, &words);
    }
}

#[test]
fn a_path_starts_at_the_file_that_holds_it() {
    let project = Project::new();
    let names = ["default", "listed", "typed", "inline"];
    let steps = names.map(|name| format!("copy /var/inputs/{name} /var/outputs/{name}")).join(" ; ");
    project.wasi_task(
        "tasks/t.toml",
        &steps,
        "inputs = { default = { type = 'File', default = 'x' }, listed = 'File', typed = 'File', inline = 'File' }
         outputs = { default = 'str', listed = 'str', typed = 'str', inline = 'str' }",
    );
    project.write("tasks/x", "by the task").write("data/x", "by the inputs").write("é: x", "here");
    project.write("data/in.json", r#"{"listed": "x", "inline": {"contents": "given"}}"#);
    let results: Json =
        project.run(&["run", "tasks/t.toml", "--inputs", "data/in.json", "typed=é: x"]).json();
    assert_eq!(names.map(|name| results[name].clone()), ["by the task", "by the inputs", "here", "given"]);
}
