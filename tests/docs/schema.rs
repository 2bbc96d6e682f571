//! The JSON Schema agrees with the reader of task files, by a validator that editors' own resemble.

use std::collections::BTreeSet;

use serde_json::Value as Json;

use crate::support::{Project, Ran, python, repo};

/// Prints the name of each file that the schema refuses.
const VALIDATE: &str = "import json, sys, tomllib, jsonschema
schema = json.load(open('schema.json'))
jsonschema.Draft202012Validator.check_schema(schema)
for name in sys.argv[1:]:
    task = (tomllib.load if name.endswith('.toml') else json.load)(open(name, 'rb'))
    if not jsonschema.Draft202012Validator(schema).is_valid(task): print(name)";

#[test]
fn the_schema_takes_what_stevo_takes_and_refuses_slips() {
    let python = need!(python("schema"));
    let project = Project::new();
    project.write("schema.json", &project.run(&["schema"]).ok().stdout);
    let every_key = repo("tests/docs/every-key.toml");
    project.write(
        "shown.json",
        &project.run(&["show", every_key.to_str().unwrap(), "--format", "json"]).ok().stdout,
    );
    let examples = walkdir::WalkDir::new(repo("examples"))
        .max_depth(2)
        .into_iter()
        .map(|entry| entry.unwrap().into_path());
    let examples = examples.filter(|path| {
        path.extension().is_some_and(|extension| extension == "toml") && !path.ends_with("Cargo.toml")
    });

    let slips = [
        "comand = []",
        "command = 'ls'",
        "inputs.x.typ = 'int'",
        "retries = -1",
        "resources.cpus = 1",
        "cache = 'on it'",
    ];
    let names = (0..slips.len()).map(|number| format!("slip-{number}.toml")).collect::<Vec<_>>();
    for (name, slip) in names.iter().zip(slips) {
        project.write(name, format!("image = 'x'\n{slip}")).run(&["check", name]).fails(2, &[]);
    }
    let mut validate = project.command(python);
    validate.args(["-c", VALIDATE, "shown.json"]).arg(every_key).args(examples).args(&names);
    assert_eq!(Ran::of(&mut validate).ok().stdout.lines().collect::<Vec<_>>(), names);
}

#[test]
fn the_schema_has_no_key_that_stevo_refuses() {
    fn keys(value: &Json, only_properties: bool, found: &mut BTreeSet<String>) {
        let own = if only_properties { &value["properties"] } else { value };
        found.extend(own.as_object().into_iter().flat_map(|object| object.keys().cloned()));
        let children = value.as_object().into_iter().flat_map(|object| object.values());
        children
            .chain(value.as_array().into_iter().flatten())
            .for_each(|child| keys(child, only_properties, found));
    }
    let project = Project::new();
    project.run(&["check", repo("tests/docs/every-key.toml").to_str().unwrap()]).ok();
    let (mut offered, mut used) = (BTreeSet::new(), BTreeSet::new());
    keys(&project.run(&["schema"]).json(), true, &mut offered);
    keys(&toml::from_str(include_str!("every-key.toml")).unwrap(), false, &mut used);
    // Each of these stands in place of a key that the file has.
    assert_eq!(Vec::from_iter(offered.difference(&used)), ["dockerfile", "mem", "script", "wasm"]);
}
