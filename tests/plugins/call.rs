//! `stevo plugin call`.

use serde_json::json;
use sha2::{Digest, Sha256};

use super::in_repo;
use crate::support::{Project, Ran};

fn call(project: &Project, plugin: &str, rest: &[&str]) -> Ran {
    project.run(&[&["plugin", "call", plugin], rest].concat())
}

/// `frozen-0.1-lines.wasm` was built with the first SDK. Never rebuild it: every later host must load it.
#[test]
fn a_plugin_built_for_api_0_1_still_loads() {
    let (project, plugin) = (Project::new(), in_repo("tests/fixtures/frozen-0.1-lines.wasm"));
    assert_eq!(Sha256::digest(std::fs::read(&plugin).unwrap())[..4], [0x22, 0xd1, 0xa0, 0xe2]);
    assert_eq!(call(project.write("x", "a\nb\n"), &plugin, &["x"]).json(), json!(["a", "b"]));
}

#[test]
fn a_converter_streams_a_file_far_larger_than_its_memory() {
    let (project, plugin) = (Project::new(), in_repo("examples/plugins/fastq.wasm"));
    project.write("big.fq", format!("@r\n{}\n+\n{}\n", "GATC".repeat(25), "I".repeat(100)).repeat(100_000));
    let summary = call(&project, &plugin, &["big.fq", "--plugin-memory", "2Mi"]).json();
    assert_eq!([&summary["bases"], &summary["gc_fraction"]], [&json!(10_000_000), &json!(0.5)]);
    call(project.write("a.fa", ">one\nGATC\n"), &plugin, &["a.fa"]).fails(1, &["a.fa", "line 1"]);
    call(&project, &plugin, &["absent.fq"]).fails(2, &["absent.fq"]);
}

#[test]
fn a_converter_reads_a_folder() {
    let project = Project::new();
    project.write("d/a", "1").write("d/sub/b", "2");
    let ran = call(&project, &in_repo("tests/fixtures/unruly.wasm"), &["d", "--type", "TREE"]);
    assert_eq!(ran.json(), json!({"a": "1", "sub": {"b": "2"}}));
}

#[test]
fn a_format_is_tried_in_both_directions() {
    let (project, plugin) = (Project::new(), in_repo("examples/plugins/dotenv.wasm"));
    project.write("a.env", "x='a b'\n").write("a.json", r#"{"n": 1, "s": "a b", "none": null}"#);
    assert_eq!(call(&project, &plugin, &["a.env"]).json(), json!({"x": "a b"}));
    assert_eq!(call(&project, &plugin, &["a.json", "--encode"]).ok().stdout, "n=1\ns='a b'\n");
    call(&project, &plugin, &["a.env", "--options", "{}"]).fails(2, &["--options is for a type"]);
}

#[test]
fn a_renderer_is_tried_on_a_task_file() {
    let project = Project::new();
    project.write(
        "t.toml",
        "image = 'a'\ncommand = ['sh', '-c', 'echo {{ inputs.x }}']\ninputs = { x = 'str' }",
    );
    for plugin in ["jinja", &in_repo("host/bundled/jinja.wasm")] {
        assert_eq!(call(&project, plugin, &["t.toml", "x=a b"]).json(), json!(["sh", "-c", "echo 'a b'"]));
    }
}

#[test]
fn one_of_several_offers_must_be_chosen() {
    let project = Project::new();
    project.write("t", "n\n1\n");
    call(&project, "table", &["t"]).fails(2, &["offers several", "`--type csv`"]);
    call(&project, "table", &["t", "--format", "json"]).fails(2, &["offers no format `json`"]);
    call(&project, "absent.wasm", &["t"]).fails(2, &["`absent.wasm` is neither"]);
    let ran = call(&project, "table", &["t", "--type", "csv", "--options", r#"{"columns": {"n": "int"}}"#]);
    assert_eq!(ran.json(), json!([{"n": 1}]));
}
