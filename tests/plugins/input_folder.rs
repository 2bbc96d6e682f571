//! The input folder, against what Flyte's own downloader made of the same values.

use std::path::Path;
use std::process::Command;

use base64::prelude::*;
use serde_json::{Map, Value as Json, json};

use super::read;
use crate::support::{Project, stdout_of};

/// The fixture also has these, whose types a task file cannot declare.
const UNDECLARABLE: [&str; 2] = ["int_keys", "point"];

const INPUTS: &str = r#"
    [inputs]
    i = { type = "int", default = -42 }
    i_big = { type = "int", default = 9223372036854775807 }
    f = { type = "float", default = 1.5 }
    f_whole = { type = "float", default = 3.0 }
    f_big = { type = "float", default = 1e21 }
    s = { type = "str", default = "héllo <w> \"q\"\n" }
    s_empty = { type = "str", default = "" }
    b = { type = "bool", default = false }
    when = { type = "datetime", default = 2024-01-02T03:04:05.123456+02:00 }
    when_naive = { type = "datetime", default = 2024-01-02T03:04:05 }
    span = { type = "timedelta", default = "PT93784.5S" }
    one = { type = "File", default = "reads.txt" }
    tree = { type = "Dir", default = "tree" }
    many = { type = "list[File]", default = ["a/x.csv", "b/y.csv", "c/x.csv"] }
    ints = { type = "list[int]", default = [1, 2, 3] }
    empty = { type = "list[int]", default = [] }
    nested = { type = "list[list[str]]", default = [["a", "b"], ["c"]] }
    counts = { type = "dict[str,int]", default = { b = 2, a = 1 } }
    untyped = { type = "dict", default = { k = [1, "two"] } }
    maybe = { type = "Optional[int]", default = 7 }
    nothing = "Optional[int]"
    maybe_file = { type = "Optional[File]", default = "reads.txt" }
"#;

/// Runs a task for each format and layout. `check` gets the files of a cluster, and a copy of the task's.
fn for_each_case(check: impl Fn(&Map<String, Json>, &Path)) {
    let project = Project::new();
    project.write("reads.txt", "reads\n").write("tree/top.txt", "top\n").write("tree/sub/deep.txt", "deep\n");
    project.write("a/x.csv", "first\n").write("b/y.csv", "second\n").write("c/x.csv", "third\n");
    let cases = String::from_utf8(read("tests/fixtures/cluster-input-folders.jsonl")).unwrap();
    assert_eq!(cases.lines().count(), 4);
    for case in cases.lines() {
        let case: Json = serde_json::from_str(case).unwrap();
        let mut files = case["files"].as_object().unwrap().clone();
        files.retain(|name, _| !UNDECLARABLE.contains(&name.as_str()));
        let copy = |name: &String| match name.ends_with('/') {
            true => format!("mkdir /var/outputs/copy/{name} ; "),
            false => format!("copy /var/inputs/{name} /var/outputs/copy/{name} ; "),
        };
        let steps = format!(
            "mkdir /var/outputs/copy ; {} list /var/inputs -",
            String::from_iter(files.keys().map(copy))
        );
        let rest = format!(
            "metadata_format = {}\nfile_input_layout = {}
             outputs = {{ copy = 'Dir', names = {{ type = 'str', from = 'stdout' }} }}{INPUTS}",
            case["format"], case["layout"]
        );
        let results = project.wasi_task("task.toml", &steps, &rest).run(&super::RUN).json();
        let mut names: Vec<_> = files.keys().collect();
        names.sort();
        assert_eq!(Vec::from_iter(results["names"].as_str().unwrap().lines()), names);
        check(&files, results["copy"].as_str().unwrap().as_ref());
    }
}

#[test]
fn the_input_folder_equals_a_clusters() {
    let undeclarable = regex::Regex::new(r#""(int_keys|point)":"\w+",|(int_keys|point): \w+\n"#).unwrap();
    for_each_case(|files, copy| {
        for (name, content) in files.iter().filter(|(name, _)| !name.ends_with('/') && *name != "inputs.pb") {
            let found = std::fs::read(copy.join(name)).unwrap();
            match content.as_str() {
                Some(text) => assert_eq!(
                    String::from_utf8(found).unwrap(),
                    undeclarable.replace_all(text, ""),
                    "{name}"
                ),
                None => assert_eq!(json!({"base64": BASE64_STANDARD.encode(found)}), *content, "{name}"),
            }
        }
    });
}

#[test]
fn flytes_own_classes_read_the_same_literals_from_inputs_pb() {
    const TO_JSON: &str = "import sys
from flyteidl2.core.literals_pb2 import LiteralMap
from google.protobuf.json_format import MessageToJson
print(MessageToJson(LiteralMap.FromString(open(sys.argv[1], 'rb').read())))";
    let python = need!(crate::support::python("flyte"));
    for_each_case(|files, copy| {
        let parsed = stdout_of(Command::new(&python).args(["-c", TO_JSON]).arg(copy.join("inputs.pb")));
        let mut expected = files["inputs.pb"]["literalMap"]["literals"].as_object().unwrap().clone();
        expected.retain(|name, _| !UNDECLARABLE.contains(&name.as_str()));
        assert_eq!(serde_json::from_str::<Json>(&parsed).unwrap(), json!({"literals": expected}));
    });
}
