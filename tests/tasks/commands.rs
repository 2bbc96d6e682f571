//! `check`, `show`, `run --help` and `--dry-run`, none of which needs an engine.

use serde_json::json;

use crate::support::{Project, Ran};

fn project() -> Project {
    let project = Project::new();
    project.write("book.txt", "").write(
        "task.toml",
        "description = 'Counts a word'
         image = 'alpine:3'
         command = ['sh', '-c', 'grep -e {{.inputs.word}} {{.inputs.text | path}} > {{.outputs.hits}}']
         env_vars = { LANG = 'C' }
         resources = { cpu = 2 }
         inputs = { text = 'File', word = { type = 'str', default = 'the', help = 'What to look for' } }
         outputs = { hits = 'int' }",
    );
    project
}

fn with_no_engine(project: &Project, arguments: &[&str]) -> Ran {
    let socket = format!("unix://{}", project.path("absent.sock").display());
    Ran::of(project.stevo(arguments).env("DOCKER_HOST", socket))
}

#[test]
fn a_dry_run_shows_what_would_run_and_writes_nothing() {
    let project = project();
    let arguments =
        ["run", "task.toml", "text=book.txt", "word=it's", "--dry-run", "--image=other:1", "--out=out"];
    let preview = with_no_engine(&project, &arguments).json();
    assert_eq!(preview["image"], "other:1");
    assert_eq!(
        preview["argv"],
        json!(["sh", "-c", r"grep -e 'it'\''s' /var/inputs/.text/book.txt > /var/outputs/hits"])
    );
    assert_eq!(preview["env"]["LANG"], "C");
    let mounts = preview["mounts"].as_array().unwrap();
    assert!(mounts.iter().any(|mount| mount["target"] == "/var/inputs" && mount["read_only"] == true));
    assert_eq!(project.path("").read_dir().unwrap().count(), 2);
}

#[test]
fn check_reports_on_every_file() {
    let project = project();
    project.write("bad.toml", "imag = 'a'").write("worse.yaml", "");
    assert_eq!(with_no_engine(&project, &["check", "task.toml"]).ok().stdout, "task.toml: ok\n");
    let ran = with_no_engine(&project, &["check", "bad.toml", "task.toml", "worse.yaml"]);
    assert_eq!(ran.exits(2, &["bad.toml:1", "worse.yaml"]).stdout, "task.toml: ok\n");
}

#[test]
fn show_and_help_tell_required_inputs_from_defaulted_ones() {
    let project = project();
    for arguments in [&["show", "task.toml"][..], &["run", "task.toml", "--help"]] {
        let ran = with_no_engine(&project, arguments);
        for word in ["Counts a word", "required", "default \"the\"", "What to look for", "hits"] {
            assert!(ran.ok().stdout.contains(word), "{word}\n{ran}");
        }
    }
    let shown = project.run(&["show", "task.toml", "--json", "--memory", "1Gi"]).json();
    assert_eq!(shown["required_inputs"], json!(["text"]));
    assert_eq!(shown["default_inputs"], json!({"word": "the"}));
    assert_eq!(shown["resources"], json!({"cpu": "2", "memory": "1Gi"}));
}

#[test]
fn a_task_that_show_writes_reads_back_the_same() {
    let project = project();
    let original = project.run(&["show", "task.toml", "--json"]).json();
    for format in ["toml", "yaml", "json"] {
        let copy = format!("copy.{format}");
        project.write(&copy, &project.run(&["show", "task.toml", "--format", format]).ok().stdout);
        assert_eq!(project.run(&["show", &copy, "--json"]).json(), original, "{format}");
    }
}

#[test]
fn a_value_that_could_become_code_is_refused_with_the_safe_forms() {
    let project = Project::new();
    let task = |filter: &str| {
        let code = format!("print('{{{{.inputs.x{filter}}}}}')");
        project.write(
            "task.toml",
            format!("image = 'a'\ncommand = ['python', '-c', {code:?}]\ninputs = {{ x = 'str' }}"),
        )
    };
    task("").run(&["run", "task.toml", "x=5' UTR"]).fails(2, &["task.toml:2", "could become code", "| raw"]);
    assert_eq!(task("").preview(&["x=a b"])["argv"][2], "print('a b')");
    assert_eq!(task(" | raw").preview(&["x=a', 'b"])["argv"][2], "print('a', 'b')");
}

#[test]
fn an_input_typed_as_a_flag_and_a_workdir_that_cannot_exist_are_explained() {
    let project = Project::new();
    project.write("task.toml", "image = 'x'\nworkdir = '/var/inputs/dta/sub'\ninputs.data = 'Dir'");
    project.run(&["run", "task.toml", "--data", "d"]).fails(2, &["name=value"]);
    project.run(&["check", "task.toml"]).fails(2, &["task.toml:2", "holds no `dta`", "did you mean `data`"]);
}
