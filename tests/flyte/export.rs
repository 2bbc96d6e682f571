//! `export` and `check --engine flyte`, which need no deployment.

use serde_json::{Value as Json, json};
use stevo::{EngineKind, Runner, Syntax, Task};

use super::{fixture, isolated};
use crate::support::{Project, Ran};

pub fn export(project: &Project, args: &[&str]) -> Ran {
    let scope = ["export", "--org", "acme", "--project", "demo", "--domain", "development"];
    Ran::of(&mut isolated(project, project.stevo(&[&scope, args].concat())))
}

/// The parts of a spec that must be the same whichever tool wrote it.
pub fn comparable(mut spec: Json) -> Json {
    spec["taskTemplate"]["metadata"]["runtime"].take();
    json!([spec["taskTemplate"], spec["shortName"]])
}

#[test]
fn specs_equal_those_that_the_sdk_wrote() {
    let project = Project::new();
    let names = "arguments cache_auto calculate compound_proto custom_config line_count minimal \
                 process_and_output resources_gpu secrets typed_results write_result";
    for name in names.split_whitespace() {
        let (mut task, mut spec) =
            (fixture(&format!("{name}.def.json")), fixture(&format!("{name}.spec.json")));
        if name == "compound_proto" {
            let is_ours = |name: &str| !matches!(name, "point" | "int_keys");
            task["inputs"].as_object_mut().unwrap().retain(|name, _| is_ours(name));
            let inputs = spec["taskTemplate"]["interface"]["inputs"]["variables"].as_array_mut().unwrap();
            inputs.retain(|entry| is_ours(entry["key"].as_str().unwrap()));
        }
        project.write("task.json", task.to_string());
        assert_eq!(
            comparable(export(&project, &["task.json", "--version", "v1"]).json()),
            comparable(spec),
            "{name}"
        );
    }
}

#[test]
fn defaults_overrides_and_output_paths_are_in_the_spec() {
    let project = Project::new();
    let rest = r#"entrypoint = ["tini", "--"]
        inputs = { n = { type = "int", default = 3 }, f = { type = "File", default = "s3://b/k" }, s = "str" }
        outputs = { o = "int" }"#;
    project.shell_task("t.toml", "alpine:3", "echo {{.inputs.n}} > {{.outputs.o}}", rest);
    let spec =
        export(&project, &["t.toml", "--cpu", "[1,2]", "--short-name", "short", "--env", "A=b"]).json();
    let container = &spec["taskTemplate"]["container"];
    assert_eq!(container["command"], json!(["tini", "--"]));
    assert_eq!(container["args"][2], "echo {{.inputs.n}} > /var/outputs/o");
    assert_eq!(container["resources"]["limits"], json!([{"name": "CPU", "value": "2"}]));
    assert_eq!(container["env"], json!([{"key": "A", "value": "b"}]));
    assert_eq!(spec["shortName"], "short");
    let defaults = spec["defaultInputs"].as_array().unwrap().iter();
    let defaults =
        Json::from_iter(defaults.map(|it| json!([it["name"], it["parameter"]["default"]["scalar"]])));
    let blob = json!({"blob": {"metadata": {"type": {}}, "uri": "s3://b/k"}});
    assert_eq!(defaults, json!([["n", {"primitive": {"integer": "3"}}], ["f", blob]]));
}

#[test]
fn the_default_version_changes_with_the_task_and_with_nothing_else() {
    let project = Project::new();
    let labels = "pod_template.labels = { a = '1', b = '2', c = '3', d = '4', e = '5' }";
    project.shell_task("t.toml", "alpine:3", "true", labels);
    let version = |args: &[&str]| export(&project, args).json()["taskTemplate"]["id"]["version"].take();
    assert_eq!(version(&["t.toml"]), version(&["t.toml"]));
    assert_ne!(version(&["t.toml"]), version(&["t.toml", "--retries", "1"]));
}

#[test]
fn what_flyte_cannot_express_is_refused_by_name() {
    let project = Project::new();
    project.write("data.txt", "").wasi_task("wasm.toml", "", "");
    export(&project, &["wasm.toml"]).fails(2, &["`wasm` image"]);
    for (script, rest, named) in [
        ("echo {{.inputs.s | raw}}", "inputs.s = 'str'", "the filter `raw`"),
        ("cat {{.inputs.f|path}}", "inputs.f = 'File'", "the filter `path`"),
        ("true", "renderer = 'jinja'", "the renderer `jinja`"),
        ("true", "metadata_format = 'toml'", "the metadata format `toml`"),
        ("true", "outputs.rows = 'csv'", "the plugin's type `csv`"),
        ("true", "outputs.o = { type = 'str', from = 'stdout' }", "`from` on output `o`"),
        ("true", "network = 'none'", "`network`"),
        ("true", "secrets = [{ key = 'k', mount = '/run/keys' }]", "`mount` at /run/keys"),
        ("true", "inputs.f = { type = 'File', default = 'data.txt' }", "the default of `f`"),
        ("true", "pod_template.pod_spec.containers = [{ name = 'other' }]", "no container called `primary`"),
    ] {
        project.shell_task("t.toml", "alpine:3", script, rest);
        export(&project, &["t.toml"]).fails(2, &[named]);
    }
    project.shell_task("t.toml", "alpine:3", "true", "");
    export(&project, &["t.toml", "--secret", "key=@data.txt"]).fails(2, &["cannot be sent to Flyte"]);
    export(&project, &["t.toml", "--version", "latest"]).fails(2, &["cannot be a version"]);
    Ran::of(&mut isolated(&project, project.stevo(&["export", "t.toml"]))).fails(2, &["--project"]);
}

#[test]
fn check_lists_all_that_would_fail_or_differ_on_a_cluster() {
    let project = Project::new();
    let differing =
        "inputs = { wait = 'timedelta', x = 'float' }\noutputs = { text = 'str', took = 'timedelta' }";
    project.shell_task("differs.toml", "alpine:3", "echo '{{.inputs.wait}}' {{.inputs.x}}", differing);
    let words = [
        "`text` is trimmed, and may hold 1,024 bytes",
        "`took` must be a Go duration",
        "seconds:5400",
        "1e+06",
    ];
    project.run(&["check", "differs.toml", "--engine", "flyte"]).exits(0, &words);

    let failing = "inputs.n = 'Optional[int]'\noutputs = { all = 'list[int]', text = 'str' }";
    project.shell_task("fails.toml", "alpine:3", "echo {{.inputs.n}}", failing);
    project.run(&["check", "fails.toml"]).ok();
    let words = ["cannot read output `all`", "fails.toml:4", "cannot put `n` in a command", "1,024"];
    project.run(&["check", "fails.toml", "--engine", "flyte"]).fails(2, &words);
}

#[test]
fn a_dry_run_renders_values_as_flytes_own_code_does() {
    let (project, values) = (Project::new(), fixture("values.def.json"));
    let mut compared = 0;
    for (template, expected) in fixture("copilot.templates.json").as_object().unwrap() {
        let name = template.trim_end_matches(['}', ' ']).rsplit('.').next().unwrap();
        let Some(input) =
            values.get(name).filter(|it| !it["type"].to_string().contains("File") && it["type"] != "Dir")
        else {
            continue;
        };
        let value = if name == "span" { json!("93784.5s") } else { input["value"].clone() };
        let task =
            json!({"image": "alpine:3", "command": ["echo", template], "inputs": {name: input["type"]}});
        project.write("t.json", task.to_string()).write("in.json", json!({name: value}).to_string());
        let ran = project.run(&["run", "t.json", "--inputs", "in.json", "--engine", "flyte", "--dry-run"]);
        match expected["text"].as_str() {
            Some(text) => assert_eq!(ran.json()["argv"][1], text.replace("  ", " "), "{template}"),
            None => drop(ran.fails(2, &["cannot put"])),
        }
        compared += 1;
    }
    assert!(compared >= 10, "only {compared} templates were compared");
}

#[test]
fn placeholders_are_found_where_the_renderer_finds_them() {
    let project = Project::new();
    let config = project.config();
    let slots: [&[&str]; 7] = [
        &["{{", "{{", "{{{", "{", "é{{"],
        &["", "", " ", "\n\t"],
        &[".", "$", ""],
        &["inputs.n", "INPUTS.n", "Outputs.o", "input.n", "inputs. n", "inputs."],
        &["", "", " ", " x"],
        &["}}", "}}", "}}}", "}", ""],
        &["", "-"],
    ];
    let mut random = fastrand::Rng::with_seed(6);
    let mut argument =
        || String::from_iter(slots.iter().cycle().take(14).map(|slot| slot[random.usize(..slot.len())]));
    let command: Vec<_> = ["echo".to_owned()].into_iter().chain((0..1000).map(|_| argument())).collect();
    let inputs = json!({"n": {"type": "int", "default": 42}});
    let task = json!({"image": "x", "command": command, "inputs": inputs, "outputs": {"o": "int"}});
    let [here, there] = [EngineKind::Docker, EngineKind::Flyte].map(|engine| {
        let task = Task::parse(&task.to_string(), Syntax::Json, project.path("")).unwrap();
        let runner = Runner::for_engine(task, &config, engine).unwrap();
        runner.plan(&runner.inputs()).unwrap().argv().to_vec()
    });
    assert!(here.iter().filter(|argument| argument.contains("42")).count() > 100);
    (0..command.len()).for_each(|at| assert_eq!(here[at], there[at], "{:?}", command[at]));
}

#[test]
fn a_value_that_needs_quoting_is_refused_though_it_runs_elsewhere() {
    let project = Project::new();
    let dry_run = |command: Json, value: &str| {
        let task = json!({"image": "alpine:3", "command": command, "inputs": {"safe": "str", "s": "str"}});
        project.write("t.json", task.to_string());
        project.run(&["run", "t.json", "safe=ok", &format!("s={value}"), "--engine", "flyte", "--dry-run"])
    };
    for (command, value) in [
        (json!(["sh", "-c", "echo {{.inputs.safe}} {{.inputs.s}}"]), "a b"),
        (json!(["sh", "-c", "echo '{{.inputs.s}}'"]), "5' UTR"),
        (json!(["sh", "-c", "echo \"{{.inputs.s}}\""]), "`date`"),
        (json!(["python", "-c", "print('{{.inputs.s}}')"]), "it's"),
        // For an image whose ENTRYPOINT is a shell.
        (json!(["echo {{.inputs.s}}"]), "a;b"),
        (json!(["-c", "echo {{.inputs.s}}"]), "a;b"),
    ] {
        dry_run(command, value).fails(2, &["the value of `s`", "could become code"]);
    }
    dry_run(json!(["echo", "{{.inputs.s}}"]), "$(API_TOKEN)").fails(2, &["would be changed on a cluster"]);
    assert_eq!(dry_run(json!(["sh", "-c", "echo '{{.inputs.s}}'"]), "a b").json()["argv"][2], "echo 'a b'");
    assert_eq!(dry_run(json!(["echo", "{{.inputs.s}}"]), "5' UTR").json()["argv"][1], "5' UTR");
}
