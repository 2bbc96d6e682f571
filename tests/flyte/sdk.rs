//! Flyte's own SDK and descriptors, as the judge of both stevo and the test server.

use serde_json::{Value as Json, json};

use super::export::{comparable, export};
use super::{Deployment, isolated, python};
use crate::support::{Need, Project, Ran, repo};

fn script(project: &Project, name: &str, args: &[&str]) -> Need<Ran> {
    let mut command = isolated(project, project.command(python()?));
    Ok(Ran::of(command.arg(repo("tests/flyte").join(name)).args(args)))
}

#[test]
fn every_field_of_our_protocol_is_flytes() {
    let descriptors = concat!(env!("OUT_DIR"), "/flyte.descriptors");
    assert_eq!(need!(script(&Project::new(), "compare_protocol.py", &[descriptors])).ok().stdout, "");
}

#[test]
fn pod_templates_and_the_remaining_settings_are_exported_as_by_the_sdk() {
    let primary = json!({
        "name": "main",
        "env": [{"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}],
        "resources": {"limits": {"example.com/fuse": "1"}},
        "securityContext": {"runAsUser": 1000},
    });
    let mut tasks = json!([
        {"name": "bare", "pod_template": {"pod_spec": {"containers": [], "nodeSelector": {"disk_type": "ssd"}}}},
        {"name": "full", "env_vars": {"B": "1", "A": ""}, "resources": {"cpu": ["1", "2"], "gpu": 1, "disk": "9Gi"},
         "pod_template": {"primary_container_name": "main", "labels": {"team": "x"}, "annotations": {"a": "b"},
                          "pod_spec": {"containers": [{"name": "side", "image": "envoy"}, primary]}}},
        {"name": "fed", "inputs": {"n": "int"}, "pod_template": {"pod_spec": {"containers": []}}},
        {"name": "cached", "cache": "auto", "file_input_layout": "NAMED_DIR", "metadata_format": "YAML",
         "arguments": ["\"\u{1f9ec}\"\n\u{7f}"]},
        {"name": "pinned", "cache": {"behavior": "override", "version_override": "7", "serialize": true},
         "retries": {"count": 2, "backoff": {"base": 1.5, "factor": 3, "cap": 60}}, "timeout": 30,
         "resources": {"memory": ["1Gi", "2Gi"], "gpu": "A100:4"}, "secrets": ["a-b"], "env_vars": {"Z": "1", "A": "2"}},
    ]);
    for task in tasks.as_array_mut().unwrap() {
        (task["image"], task["command"]) = (json!("alpine:3"), json!(["sh", "-c", "true"]));
    }
    let project = Project::new();
    let specs =
        need!(script(project.write("all.json", tasks.to_string()), "sdk.py", &["spec", "all.json"])).json();
    let specs: Vec<Json> =
        serde_json::from_str(&specs.to_string().replace("1000.0", "1000").replace("3.0", "3")).unwrap();
    for (task, theirs) in tasks.as_array().unwrap().iter().zip(specs) {
        let mut ours =
            export(project.write("t.json", task.to_string()), &["t.json", "--version", "v1"]).json();
        if task["name"] == "fed" {
            // The SDK leaves it out, and without it a cluster gives the task no inputs.
            let data = ours["taskTemplate"]["k8sPod"].as_object_mut().unwrap().remove("dataConfig");
            assert_eq!(data.unwrap()["inputPath"], "/var/inputs");
        }
        assert_eq!(comparable(ours), comparable(theirs), "{}", task["name"]);
    }
}

#[test]
fn the_binary_export_is_the_same_message() {
    let flyte = need!(Deployment::start(json!({})));
    flyte.task("t.toml", "true", "inputs.n = { type = 'int', default = 3 }\ntimeout = 1.5");
    flyte.write("spec.pb", flyte.stevo(&["export", "t.toml", "--format", "proto"]).output().unwrap().stdout);
    assert_eq!(
        need!(script(&flyte, "sdk.py", &["decode", "spec.pb"])).json(),
        flyte.run(&["export", "t.toml"]).json()
    );
}

#[test]
fn the_sdk_inspects_what_stevo_deployed() {
    let flyte = need!(Deployment::start(json!({})));
    let rest = "inputs = { text = 'File', n = { type = 'int', default = 3 } }
        resources.cpu = ['1', '2']\nsecrets = ['token']\ncache = 'auto'";
    flyte.task("t.toml", "true", rest).run(&["deploy", "t.toml", "--version", "v7"]).ok();
    assert_eq!(
        need!(script(&flyte, "sdk.py", &["inspect", "t"])).json(),
        json!({
            "version": "v7", "type": "raw-container", "inputs": {"n": "int", "text": "File"}, "secrets": ["token"],
            "required": ["text"], "defaulted": ["n"], "cache": "override", "requests": ["1"], "limits": ["2"],
        })
    );
}

#[test]
fn stevo_inspects_and_runs_what_the_sdk_deployed() {
    let flyte = need!(Deployment::start(json!({})));
    need!(script(&flyte, "sdk.py", &["deploy"])).ok();
    flyte.write("book.txt", "whale\nship\nwhale\n");
    assert_eq!(flyte.run(&["run", "flyte:count", "text=book.txt", "word=whale"]).json(), json!({"hits": 2}));
    let file = flyte.run(&["show", "flyte:count@sdk1", "--format", "json"]).json();
    assert_eq!(
        json!([file["command"], file["cache"], file["env_vars"]]),
        json!([["sh", "-c"], {"behavior": "auto"}, {}])
    );

    let shown = flyte.run(&["show", "flyte:python.paint", "--json"]).json();
    let expected = json!({
        "version": "sdk1", "type": "python", "required_inputs": ["colour"],
        "default_inputs": {"at": null, "coats": 2, "either": 5},
        "requests": {"cpu": "1", "memory": "1Gi"}, "limits": {"cpu": "2"},
        "cache": {"behavior": "override", "version_override": "7"},
        "secrets": [{"key": "token", "as_env_var": "TOKEN"}],
    });
    expected.as_object().unwrap().iter().for_each(|(key, value)| assert_eq!(shown[key], *value, "{key}"));
    assert_eq!(shown["inputs"]["either"]["type"], "Union[int,str]");

    flyte.run(&["run", "flyte:python.paint", "either=1"]).fails(2, &["lacks the type Union[int,str]"]);
    flyte.run(&["run", "flyte:python.paint", "colour=green"]).fails(2, &["one of", "`RED`"]);
    flyte
        .run(&["run", "flyte:python.paint", "colour=RED", "--engine", "docker"])
        .fails(2, &["it is a `python` task"]);
    flyte.run(&["run", "flyte:python.paint", "colour=RED", r#"at={"x": 1}"#]).ok();
    let sent = &flyte.calls("UploadInputs")[1]["inputs"]["literals"];
    assert_eq!(
        sent[0]["value"]["scalar"]["union"]["type"]["structure"]["tag"],
        "Object-Dataclass-Transformer"
    );
    assert_eq!(sent[3]["value"]["scalar"]["union"]["value"]["scalar"]["primitive"]["integer"], "5");
}
