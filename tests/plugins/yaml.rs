//! YAML means the same in a task file, which stevo reads, and in `--inputs`, which a plugin reads.

use serde_json::Value as Json;

use crate::support::{Project, Ran};

/// What each reader makes of `yaml` inside a `dict`.
fn read_by_both(project: &Project, yaml: &str) -> [Ran; 2] {
    project
        .write("own.yaml", format!("image: a\ninputs:\n d:\n  type: dict\n  default:\n   v: {yaml}\n"))
        .write("task.toml", "image = 'a'\ninputs = { d = 'dict' }")
        .write("in.yaml", format!("d:\n v: {yaml}\n"));
    [&["own.yaml"][..], &["task.toml", "--inputs", "in.yaml"]]
        .map(|task| project.run(&[&["run", "--dry-run"], task].concat()))
}

#[test]
fn both_readers_give_the_same_value() {
    let project = Project::new();
    for (yaml, json) in [
        (
            "[0b11, 0x-5, -0x5, 1_0, .iNf, -.nan, nan, no]",
            r#"["0b11","0x-5","-0x5","1_0",".iNf","-.nan","nan","no"]"#,
        ),
        ("[0xFFFFFFFFFFFFFFFF, 0x1e, 0o17, 007, +1, -2]", "[18446744073709551615,30,15,7,1,-2]"),
        ("[1e3, .5, 1., -.inf, .NaN, True, ~, '~']", r#"[1000.0,0.5,1.0,"-Infinity","NaN",true,null,"~"]"#),
        ("[!!str 1, !!int '3', !!float 1, !!bool 'true', !!null '']", r#"["1",3,1.0,true,null]"#),
        ("!!seq [!!map {}, !!timestamp 2024-01-02, '! x']", r#"[{},"2024-01-02","! x"]"#),
        ("{null: 1, 3.10: 2}", r#"{"null":1,"3.10":2}"#),
        ("[{'<<': {a: 1}}, {!!str <<: 2}]", r#"[{"<<":{"a":1}},{"<<":2}]"#),
        ("{c: 0, b: 0, <<: [{a: 1}, [{a: 2, b: 2}]]}", r#"{"a":1,"b":0,"c":0}"#),
    ] {
        for ran in read_by_both(&project, yaml) {
            assert_eq!(Json::to_string(&ran.json()["inputs"]["d"]["v"]), json, "{yaml}");
        }
    }
}

#[test]
fn both_readers_refuse_the_same_text() {
    let project = Project::new();
    for (yaml, words) in [
        ("! grep -q x f", &["the tag `!` is not", "in quotes"][..]),
        ("!ENV HOME", &["the tag `!ENV` is not", "in quotes"]),
        ("!str 1", &["the tag `!str` is not"]),
        ("!Join [a]", &["the tag `!Join` is not"]),
        ("!!set {a}", &["the tag `!!set` is not"]),
        ("{!k a: 1}", &["the tag `!k` is not"]),
        ("!!int x", &["`!!int` does not fit"]),
        ("!!null x", &["`!!null` does not fit"]),
        ("!!str [a]", &["`!!str` does not fit"]),
        ("0x10000000000000000", &["64 bits"]),
        ("{<<: 1}", &["merge"]),
        ("{<<: {a: 1}, a: 2, a: 3}", &["repeat"]),
    ] {
        for ran in read_by_both(&project, yaml) {
            ran.fails(2, words);
        }
    }
}
