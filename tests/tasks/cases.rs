//! The model-labelled cases for outputs and placeholders, each through the command.

use serde_json::{Map, Value as Json, json};
use stevo::TimeDelta;

use crate::support::{Project, repo};

fn cases(path: &str) -> Vec<Json> {
    let text = std::fs::read_to_string(repo(path)).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The cases give a float as Python's `repr`, and a duration in microseconds.
fn as_result(ty: &Json, value: &Json) -> Json {
    match ty.as_str().unwrap() {
        "float" => json!(stevo::Value::Float(value.as_str().unwrap().parse().unwrap())),
        "duration" => json!(TimeDelta { micros: value.as_i64().unwrap() }.to_string()),
        _ => value.clone(),
    }
}

#[test]
fn every_output_text_gives_its_right_value() {
    let project = Project::new();
    let run = |cases: &[Json]| {
        let (mut steps, mut outputs) = (Vec::new(), String::new());
        for (at, case) in cases.iter().enumerate() {
            project.write(format!("texts/o{at}"), case["text"].as_str().unwrap());
            steps.push(format!("copy /var/inputs/texts/o{at} /var/outputs/o{at}"));
            outputs += &format!("o{at} = {}\n", case["type"]);
        }
        let rest = format!("inputs = {{ texts = 'Dir' }}\n[outputs]\n{outputs}");
        project.wasi_task("task.toml", &steps.join(" ; "), &rest).run(&["run", "task.toml", "texts=texts"])
    };
    let cases = cases("guest-sdk/tests/fixtures/outputs.jsonl");
    let (wrong, right): (Vec<_>, Vec<_>) = cases.into_iter().partition(|case| case["right"].is_object());
    assert_eq!(wrong.len() + right.len(), 192);
    for case in wrong {
        run(&[case]).fails(1, &["output `o0` is not a", "found"]);
    }
    let results = run(&right).json();
    for (at, case) in right.iter().enumerate() {
        assert_eq!(results[format!("o{at}")], as_result(&case["type"], &case["right"]), "{case}");
    }
}

#[test]
fn every_command_is_rendered_to_its_right_arguments() {
    let project = Project::new();
    project.write("host/data.txt", "").write("host/d/x", "");
    let cases = cases("plugins/samples/fixtures/render.jsonl");
    assert_eq!(cases.len(), 55);
    for case in cases {
        let (mut types, mut values) = (Map::new(), Map::new());
        for (name, input) in case["inputs"].as_object().unwrap() {
            types.insert(name.clone(), input["type"].clone());
            values.insert(name.clone(), as_result(&input["type"], &input["value"]));
        }
        project
            .write("t.json", json!({"image": "a", "command": case["command"], "inputs": types}).to_string());
        project.write("in.json", json!(values).to_string().replace("\"/host/", "\"host/"));
        let ran = project.run(&["run", "t.json", "--inputs", "in.json", "--dry-run"]);
        if case["right"].is_object() {
            ran.fails(2, &["t.json:1"]);
        } else {
            assert_eq!(ran.json()["argv"], case["right"], "{case}");
        }
    }
}
