//! Each example, run by the command on its first line.

use std::path::Path;

use serde_json::{Value as Json, json};

use crate::support::{Project, Ran, image, repo};

/// Runs in a copy of `examples/`. `flags` come after the example's own.
fn run(project: &Project, example: &str, flags: &str) -> Json {
    for folder in ["", "plugins"] {
        let entries = repo("examples").join(folder).read_dir().unwrap().map(|entry| entry.unwrap().path());
        for file in entries.filter(|path| path.is_file()) {
            project.write(Path::new(folder).join(file.file_name().unwrap()), std::fs::read(&file).unwrap());
        }
    }
    let text = project.read(example);
    let command = text.lines().next().unwrap().strip_prefix("# ").unwrap();
    assert!(command.starts_with(&format!("stevo run {example}")), "{command}");
    Ran::of(&mut project.shell(&format!("{command} {flags}"))).json()
}

#[test]
fn the_wasi_example_needs_no_engine() {
    assert_eq!(run(&Project::new(), "count-wasi.toml", ""), json!({"hits": 12}));
}

#[test]
fn every_other_example_gives_its_result_on_docker() {
    let flags = format!("--image {}", need!(image::busybox()));
    let project = Project::new();
    let result = |name| project.path("results").join(name);
    let expected = json!({
        "count.toml": {"hits": 12},
        "echo.toml": {"echoed": "5\" of $now"},
        "arithmetic.yaml": {"sum": 13, "product": 42},
        "count-lines.toml": {"lines": 14},
        "reverse.toml": {"reversed": result("reversed")},
        "every-type.toml": {
            "count": 42, "ratio": 0.5, "greeting": "hello", "passed": true, "started": "2024-01-02T03:04:05+00:00",
            "took": "PT5400S", "sizes": [1, 2, 3], "scores": {"a": 0.25}, "details": {"tags": ["x"], "depth": 2},
            "warning": null, "report": result("report.txt"), "plots": result("plots"),
        },
        "custom-folders.toml": {"found": "/data/in/text/book.txt"},
        "custom-converter.toml": {"matches": ["In March it's wind, and the gulls fly backwards."]},
        "custom-format.toml": {"length": 10},
        "jinja.toml": {"lines": 2},
    });
    for (example, results) in expected.as_object().unwrap() {
        assert_eq!(run(&project, example, &flags), *results, "{example}");
    }
    assert!(project.read(result("reversed")).lines().rev().eq(project.read("book.txt").lines()));
    assert_eq!(
        [project.read(result("report.txt")), project.read(result("plots/a.svg"))],
        ["done\n", "<svg/>\n"]
    );
    let summary = &run(&project, "fastq.toml", &flags)["summary"];
    assert_eq!([&summary["reads"], &summary["bases"]], [2, 10]);
    assert_eq!(project.containers(), [""; 0]);

    for file in repo("examples").read_dir().unwrap() {
        let name = file.unwrap().file_name().into_string().unwrap();
        let is_run = expected.get(&name).is_some() || ["count-wasi.toml", "fastq.toml"].contains(&&*name);
        assert!(is_run || !(name.ends_with(".toml") || name.ends_with(".yaml")), "no test runs {name}");
    }
}
