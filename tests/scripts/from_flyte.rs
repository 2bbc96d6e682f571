//! Python's and flytekit's spellings, and a `script` on its way to a Flyte cluster.

use serde_json::json;

use crate::support::{Project, Ran, docker, image};

const EXPORT: [&str; 6] = ["export", "task.toml", "--project", "demo", "--domain", "development"];

#[test]
fn a_union_with_none_is_an_optional_at_any_depth() {
    let project = Project::new();
    let task = |ty: &str| project.script_task("task.toml", "none", "true", &format!("inputs.x = '{ty}'"));
    for (spelling, ty) in [
        ("File | None", "Optional[File]"),
        ("None|int", "Optional[int]"),
        ("dict[str, list[Dir | None]] | None", "Optional[dict[str,list[Optional[Dir]]]]"),
    ] {
        assert_eq!(task(spelling).run(&["show", "task.toml", "--json"]).json()["inputs"]["x"]["type"], ty);
    }
    let deep = format!("{}int | None{}", "list[".repeat(5000), "]".repeat(5000));
    for spelling in ["int | str", "None | None", "int |", "list[int | None", "]|[", &deep] {
        task(spelling).run(&["check", "task.toml"]).fails(2, &["is not a type"]);
    }
}

#[test]
fn each_spelling_of_flytekit_gets_ours() {
    let project = Project::new();
    for (keys, ours) in [
        ("inputs.x = 'FlyteFile'", "`File`"),
        ("inputs.x = 'FlyteFile[\"csv\"]'", "`File`"),
        ("outputs.x = 'list[FlyteDirectory]'", "`Dir`"),
        ("environment.A = 'b'", "`env_vars`"),
        ("requests.cpu = 1", "`resources = "),
        ("limits.cpu = 1", "`resources = "),
        ("resources.limits.cpu = 1", "[request, limit]"),
        ("metadata.retries = 1", "`retries`"),
        ("resources.ephemeral_storage = '1G'", "`disk`"),
    ] {
        project.script_task("task.toml", "none", "true", keys);
        project.run(&["check", "task.toml"]).fails(2, &["flytekit 1", ours]);
    }
    let check = |keys| {
        project.script_task("task.toml", "none", "ls /var/flyte/inputs", keys).run(&["check", "task.toml"])
    };
    check("").exits(0, &["/var/inputs", "`input_data_dir`"]);
    assert_eq!(check("input_data_dir = '/var/flyte/inputs'").ok().stderr, "");
}

#[test]
fn an_exported_script_runs_strictly_in_a_plain_container() {
    let (project, image) = (Project::new(), need!(image::busybox()));
    let script = "echo {{.inputs.text}} $PWD $HOME $STEVO_CPUS; test $$ = 1; false | cat; echo on";
    let keys = "inputs.text = 'File'\noutputs.n = 'int'\nresources.cpu = 2";
    let exported = project.script_task("task.toml", &image, script, keys).run(&EXPORT);
    let container =
        &exported.exits(0, &["does not keep its file's name"]).json()["taskTemplate"]["container"];
    assert_eq!(
        container["env"],
        json!([{"key": "STEVO_CPUS", "value": "2"}, {"key": "HOME", "value": "/tmp"}])
    );

    let words = ["command", "args"].into_iter().flat_map(|key| container[key].as_array().unwrap());
    let as_kubernetes_expands = words.map(|word| word.as_str().unwrap().replace("$$", "$"));
    let mut plain = docker(None);
    plain.args(["run", "--rm", "--tmpfs=/var/outputs", "-eSTEVO_CPUS=2", "-eHOME=/tmp", &image]);
    let ran = Ran::of(plain.args(as_kubernetes_expands));
    assert_eq!(ran.exits(1, &[]).stdout, "/var/inputs/text /var/outputs /tmp 2\n");
}

#[test]
fn check_and_export_say_what_a_cluster_would_not_do() {
    let project = Project::new();
    for (script, keys, status, words) in [
        ("true", "success_codes = [0, 1]", 2, "cannot express `success_codes`"),
        ("cat {{.inputs.x}}", "inputs.x = 'list[File]'", 2, "the paths of the list[File] `x`"),
        ("cat {{.inputs.x}}", "inputs.x = 'File'\nfile_input_layout = 'NAMED_DIR'", 2, "/var/inputs/x/"),
        ("cat {{.inputs.x}}", "inputs.x = 'File | None'", 0, "holds `null`"),
        ("echo {{.inputs.x}}", "inputs.x = 'str'", 0, "is not quoted"),
        ("true", "retries = { count = 1, on = [3] }", 0, "`retries.on` does not apply"),
        (
            "true",
            "retries = { count = 1, memory_factor = 2 }\nresources.memory = '1G'",
            0,
            "`retries.memory_factor`",
        ),
    ] {
        project.script_task("task.toml", "tool:1", script, keys);
        project.run(&["check", "task.toml", "--engine", "flyte"]).exits(status, &[words]);
        project.run(&EXPORT).exits(status, &[words]);
    }
    project.write("task.toml", "image = 'tool:1'\ncommand = ['tool']\ninputs.x = 'File | None'");
    let differences = ["does not keep its file's name", "holds `null`", "a URL for a File is passed on"];
    project.run(&["check", "task.toml", "--engine", "flyte"]).exits(0, &differences);
}
