//! The bundled formats, in each of their four uses.

use serde_json::{Value as Json, json};

use crate::support::Project;

const FORMATS: [(&str, &str); 5] =
    [("JSON", "json"), ("yaml", "yaml"), ("Proto", "pb"), ("msgpack", "msgpack"), ("toml", "toml")];

const TYPES: &str = "
    i = 'int'\nf = 'float'\ninf = 'float'\ns = 'str'\nb = 'bool'\nwhen = 'datetime'\nspan = 'timedelta'
    nested = 'list[list[str]]'\ncounts = 'dict[str,int]'\nany = 'dict'\nsome = 'Optional[int]'\nnone = 'Optional[str]'\n";

fn values() -> Json {
    json!({
        "i": i64::MAX, "f": 3.0, "inf": "-Infinity", "s": " no: \"é\"\n", "b": false,
        "when": "2024-01-02T03:04:05.000006+02:00", "span": "PT93784.5S", "nested": [["007", "null"], []],
        "counts": {"a": 1}, "any": {"k": [1, "two", 0.5]}, "some": 7, "none": null,
    })
}

#[test]
fn results_in_any_format_read_back_as_inputs_and_as_an_outputs_document() {
    let project = Project::new();
    let copy = |format: &str, extension: &str| {
        let rest = format!("metadata_format = '{format}'\ninputs = {{ from = 'File' }}\n[outputs]{TYPES}");
        project.wasi_task(
            "copy.toml",
            &format!("copy /var/inputs/from /var/outputs/outputs.{extension}"),
            &rest,
        )
    };
    project
        .write("given.json", values().to_string())
        .write("task.toml", format!("image = 'a'\n[inputs]{TYPES}"));
    for (format, extension) in FORMATS {
        let file = format!("results.{extension}");
        let written =
            copy("json", "json").stevo(&["run", "copy.toml", "from=given.json", "--format", format]).output();
        project.write(&file, written.unwrap().stdout);
        assert_eq!(project.preview(&["--inputs", &file])["inputs"], values(), "{format}");
        let ran = copy(format, extension).run(&["run", "copy.toml", &format!("from={file}")]);
        assert_eq!(ran.json(), values(), "{format}");
    }
}

#[test]
fn a_task_reads_its_inputs_from_the_metadata_document() {
    let project = Project::new();
    for (format, extension) in FORMATS {
        let types = "{ n = 'int', words = 'list[str]' }";
        project.wasi_task(
            "task.toml",
            &format!("copy /var/inputs/inputs.{extension} /var/outputs/outputs.{extension}"),
            &format!("metadata_format = '{format}'\ninputs = {types}\noutputs = {types}"),
        );
        let ran = project.run(&["run", "task.toml", "n=3", "words=1.0", "words=b"]);
        assert_eq!(ran.json(), json!({"n": 3, "words": ["1.0", "b"]}), "{format}");
    }
}

#[test]
fn a_malformed_document_is_refused_by_name() {
    let project = Project::new();
    project.write("task.toml", "image = 'a'");
    for (format, extension) in FORMATS {
        let file = format!("in.{extension}");
        let ran = project.write(&file, "{[").run(&["run", "task.toml", "--inputs", &file]);
        ran.fails(2, &[&file, &format!("not valid {}", format.to_lowercase())]);
    }
    project.run(&["run", "task.toml", "--format", "yml2"]).fails(2, &["unknown format `yml2`"]);
}
