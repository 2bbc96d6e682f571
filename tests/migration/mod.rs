//! The same definitions through flyte-sdk and stevo. Only the differences that the docs list may show.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Value as Json, json};

use crate::support::{Project, Ran, image, python, repo};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    script: String,
    /// More of the definition.
    #[serde(default)]
    keys: serde_json::Map<String, Json>,
    #[serde(default)]
    values: serde_json::Map<String, Json>,
    /// The output `o`, a File by its content; or `"fails"`.
    stevo: Json,
    /// The docs' row, with what flyte-sdk gives instead.
    differs: Option<(String, Json)>,
}

fn listed_differences() -> BTreeSet<String> {
    let page = std::fs::read_to_string(repo("docs/from-flyte.md")).unwrap();
    let section =
        page.split("\n## ").find(|section| section.starts_with("Differences from the SDK")).unwrap();
    let rows = section.lines().filter_map(|line| line.strip_prefix("| ")?.split(" | ").next());
    rows.skip(1).map(str::to_owned).collect()
}

#[test]
fn stevo_differs_from_flyte_sdk_only_as_listed() {
    let (image, python) = (need!(image::busybox()), need!(python("flyte")));
    let mut file: std::collections::HashMap<String, Vec<Case>> =
        toml::from_str(include_str!("cases.toml")).unwrap();
    let cases = file.remove("case").unwrap();

    let project = Project::new();
    let reset =
        || project.write("data.txt", "one\ntwo\n").write("private.txt", "private").write("tree/a/b", "deep");
    let mut ours = Vec::new();
    for (number, case) in cases.iter().enumerate() {
        let script = case.script.replace("$PROJECT", project.path("").to_str().unwrap());
        let mut definition =
            json!({"name": "case", "image": image, "command": ["sh", "-c", script], "outputs": {"o": "str"}});
        definition.as_object_mut().unwrap().extend(case.keys.clone());
        let (task, values) = (format!("{number}.json"), format!("{number}.values.json"));
        reset().write(&task, definition.to_string()).write(&values, json!(case.values).to_string());

        let ran = project.run(&["run", &task, "--inputs", &values]);
        ours.push(match ran.code {
            Some(1 | 2) => json!("fails"),
            _ if definition["outputs"]["o"] == "File" => {
                json!(project.read(ran.json()["o"].as_str().unwrap()))
            }
            _ => ran.json()["o"].take(),
        });
    }
    let mut sdk = project.command(python);
    sdk.arg(repo("tests/migration/run_sdk.py")).arg(cases.len().to_string());
    let theirs =
        Ran::of(sdk.env("DO_NOT_TRACK", "1").env("HOME", project.path("")).env("TMPDIR", project.path("")))
            .json();

    for (number, (case, ours)) in cases.iter().zip(ours).enumerate() {
        assert_eq!(ours, case.stevo, "stevo, on {}", case.script);
        let expected = case.differs.as_ref().map_or(&case.stevo, |(_, instead)| instead);
        assert_eq!(&theirs[number], expected, "flyte-sdk, on {}", case.script);
        assert_eq!(case.differs.is_some(), *expected != ours, "{}", case.script);
    }
    let seen: BTreeSet<_> = cases.into_iter().filter_map(|case| Some(case.differs?.0)).collect();
    assert_eq!(seen, listed_differences());
}
