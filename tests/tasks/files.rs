//! Reading task files.

use serde_json::json;

use crate::support::{Project, repo};

const TOML: &str = r#"
image = "alpine:3"
command = ["tool", 3.10, true]
arguments = ["{{.inputs.n}}"]
env_vars = { VERSION = 1.50 }
inputs = { n = { type = "INT", default = 3 } }
outputs = { z = "str", a = "list[File]" }
"#;
const YAML: &str = "
image: alpine:3
command: [tool, 3.10, true]
arguments:
  - '{{.inputs.n}}'
env_vars: {VERSION: 1.50}
inputs:
  n: {type: INT, default: 3}
outputs:
  z: str
  a: list[File]
";
const JSON: &str = r#"{
  // As a person keeps it.
  "image": "alpine:3", "command": ["tool", 3.10, true], "arguments": ["{{.inputs.n}}"],
  "env_vars": {"VERSION": 1.50},
  "inputs": {"n": {"type": "INT", "default": 3}},
  "outputs": {"z": "str", "a": "list[File]"},
}"#;

#[test]
fn a_task_is_the_same_in_each_syntax_and_numbers_keep_their_spelling() {
    let project = Project::new();
    for (name, text) in [("t.toml", TOML), ("t.yaml", YAML), ("t.YML", YAML), ("t.json", JSON)] {
        let from_windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        for text in [text, &from_windows] {
            let preview = project.write(name, text).run(&["run", name, "--dry-run"]).json();
            assert_eq!(preview["argv"], json!(["tool", "3.10", "true", "3"]), "{name}");
            assert_eq!(preview["env"], json!({"VERSION": "1.50"}), "{name}");
        }
        let shown = project.run(&["show", name, "--json"]).json();
        assert_eq!(shown["name"], "t");
        assert_eq!(Vec::from_iter(shown["outputs"].as_object().unwrap().keys()), ["z", "a"]);
    }
}

#[test]
fn a_script_saved_on_windows_has_no_carriage_returns() {
    let project = Project::new();
    project.write("task.toml", "image = 'a'\r\ncommand = ['sh', '-c', '''\r\necho 1 > o\r\n''']\r\n");
    assert_eq!(project.preview(&[])["argv"][2], "echo 1 > o\n");
}

#[test]
fn a_wrong_key_or_value_is_shown_with_its_line_and_a_way_out() {
    let project = Project::new();
    for (line, words) in [
        ("comand = []", &["unknown key `comand`", "did you mean `command`?"][..]),
        ("command = 'ls -l'", &["is not a list", "the key `script`"]),
        ("command = [['a']]", &["`command[0]` is not text"]),
        ("command = ['{{.inputs.nme}}']\ninputs = { name = 'str' }", &["nme", "name"]),
        ("command = ['{{.inputs.f}}']\ninputs = { f = 'File' }", &["/var/inputs/f"]),
        ("inputs = { n = 'itn' }", &["unknown type `itn`", "`int`"]),
        ("inputs = { n = 'integer' }", &["unknown type `integer`", "did you mean `int`?"]),
        ("inputs = { n = 'string' }", &["did you mean `str`?"]),
        ("inputs = { n = 'list' }", &["list[str]"]),
        ("inputs = { n = 3 }", &["is not a type", "default = 3"]),
        ("inputs = { n = { type = 'int', defualt = 1 } }", &["did you mean `default`?"]),
        ("inputs = { n = { type = 'int', default = 'x' } }", &["`inputs.n.default` is not an int"]),
        ("inputs = { n = { type = 'int', default = 1, choices = [2] } }", &["is not one of `2`"]),
        ("inputs = { n = { type = 'int', writable = true } }", &["only for files"]),
        ("inputs = { n = { type = 'int', options = { a = 1 } } }", &["only for a plugin's type"]),
        ("inputs = { f = { type = 'File', default = '..' } }", &["outside the task file's folder"]),
        ("inputs = { '../n' = 'int' }", &["not a valid name"]),
        ("inputs = { 'inputs.json' = 'int' }", &["stevo reads or writes itself"]),
        ("outputs = { o = { type = 'str', file = '../o' } }", &["within the output folder"]),
        ("outputs = { o = { type = 'str', glob = '*' } }", &["list[File]"]),
        ("outputs = { o = { type = 'str', from = 'stdot' } }", &["did you mean `stdout`?"]),
        ("outputs = { o = { type = 'str', from = 'stdout', file = 'o' } }", &["cannot stand beside"]),
        ("metadata_format = 'jsno'", &["unknown format `jsno`", "did you mean `json`?"]),
        ("renderer = 'ninja'", &["did you mean `jinja`?"]),
        ("file_input_layout = 'NAMED'", &["did you mean `NAMED_DIR`?"]),
        ("input_data_dir = 'in'", &["absolute path"]),
        ("output_data_dir = '/var/inputs/out'", &["overlaps"]),
        ("resources = { memory = '4GB' }", &["is not a size", "4Gi"]),
        ("retries = -1", &["a whole number"]),
        ("timeout = 'soon'", &["`timeout` is not"]),
        ("image = 'again'", &["not valid TOML"]),
        ("command = ['open]", &["not valid TOML"]),
    ] {
        project.write("t.toml", format!("image = 'alpine:3'\n{line}\n"));
        project.run(&["check", "t.toml"]).fails(2, &[&["t.toml:2"], words].concat());
    }
}

#[test]
fn a_fault_in_yaml_or_json_is_shown_with_its_line() {
    let project = Project::new();
    for (name, text, word) in [
        ("t.yaml", "name: é日本\nimgae: a\n", "did you mean `image`?"),
        ("t.yaml", "image: a\nimage: b\n", "the key \"image\" is repeated"),
        ("t.yaml", "image: a\ncommand: [echo, {{.inputs.x}}]\n", "in quotes"),
        ("t.yaml", "image: a\ncommand: [echo, null]\n", "in quotes"),
        ("t.yaml", "command:\n- ! grep -q x f\nimage: a\n", "in quotes"),
        ("t.yaml", "image: a\nenv_vars: {A: !ENV HOME}\n", "the tag `!ENV`"),
        ("t.yaml", "image: a\n  command: b\n", "not valid YAML"),
        ("t.yaml", "image: a\n---\nimage: b\n", "a second document"),
        ("t.json", "{\"image\": \"a\",\n\"image\": \"b\"}", "repeats the key `image`"),
        ("t.json", "{\"image\": \"a\",\n'command': []}", "not valid JSON"),
    ] {
        project.write(name, text).run(&["check", name]).fails(2, &[&format!("{name}:2"), word]);
    }
}

#[test]
fn a_file_that_is_no_task_is_refused_by_name() {
    let project = Project::new();
    project.write("folder.toml/x", "").run(&["check", "folder.toml"]).fails(2, &["folder.toml"]);
    project.run(&["run", "absent.toml"]).fails(2, &["cannot read `absent.toml`"]);
    for (name, content, word) in [
        ("t.txt", &b"image = 'a'"[..], "ends in .toml"),
        ("t.toml", b"", "needs the key `image`"),
        ("t.yaml", b"# nothing\n", "is empty"),
        ("t.json", b"[]", "is not a table"),
        ("t.toml", b"image = 'a'\nname = '\xe9'", "line 2 is not UTF-8"),
        ("t.json", &[b'['; 100_000], "t.json:1"),
        ("t.toml", &[b' '; (4 << 20) + 1], "larger than the limit of 4Mi"),
    ] {
        project.write(name, content).run(&["run", name]).fails(2, &[name, word]);
    }
    assert!(!project.home().join("runs").exists());
}

#[test]
fn flytes_own_arguments_are_task_files_as_they_stand() {
    let project = Project::new();
    let files = repo("tests/fixtures/tasks").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let files: Vec<_> = files.collect();
    assert_eq!(files.len(), 12);
    for file in files {
        let shown = project.run(&["show", file.to_str().unwrap(), "--json"]).json();
        let written: serde_json::Value = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
        assert_eq!((&shown["name"], &shown["command"]), (&written["name"], &written["command"]));
    }
    let calculate = repo("tests/fixtures/tasks/calculate.json");
    let ran =
        project.run(&["run", calculate.to_str().unwrap(), "x=1", "y=-2", "prefix=The sum", "--dry-run"]);
    assert_eq!(ran.json()["argv"], json!(["python3", "-c", "print('The sum:', 1 + -2)"]));
}

#[test]
fn a_default_path_cannot_leave_the_tasks_folder_through_a_link() {
    let project = Project::new();
    project.write("outside/x", "").write("task/own", "").write("task/folder/x", "");
    for (link, target) in
        [("file", "../outside/x"), ("way", "../outside"), ("folder/link", "../../outside/x"), ("near", "own")]
    {
        std::os::unix::fs::symlink(target, project.path("task").join(link)).unwrap();
    }
    let run = |ty: &str, default: &str| {
        let task = format!("image = 'a'\ninputs = {{ x = {{ type = '{ty}', default = {default} }} }}");
        project.write("task/t.toml", task).run(&["run", "task/t.toml", "--dry-run"])
    };
    for (ty, default) in [
        ("File", "'file'"),
        ("File", "'way/x'"),
        ("Dir", "'way'"),
        ("Dir", "'folder'"),
        ("list[File]", "['own', 'file']"),
        ("csv", "'file'"),
    ] {
        run(ty, default).fails(2, &["outside the task file's folder"]);
    }
    run("File", "'near'").ok();
}
