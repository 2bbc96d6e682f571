//! The examples of real work, in images made from Debian's packages.

mod reads;

use std::process::{Command, Stdio};

use serde_json::{Value as Json, json};

use crate::support::{Project, Ran, image, repo};

/// `stevo`, in an example's own folder.
fn stevo(project: &Project, example: &str, image: &str, args: &[&str]) -> Command {
    let mut command = project.stevo(args);
    command.args(["--image", image]).current_dir(repo("examples").join(example));
    command
}

#[test]
fn a_samtools_pipeline_goes_from_a_sheet_to_records() {
    let (image, project) = (need!(image::debian()), Project::new());
    let mut sort = Ran::spawn(&mut stevo(&project, "samtools", &image, &["map", "sort.toml", "samples.csv"]));
    let mut stats = stevo(&project, "samtools", &image, &["map", "stats.toml", "-", "region=chr1:1-100"]);
    let ran = Ran::of(stats.stdin(Stdio::from(sort.stdout.take().unwrap())));
    Ran::wait(sort).ok();
    let found = ran.ok().stdout.lines().map(|line| {
        let row: Json = serde_json::from_str(line).unwrap();
        let flags = ["total", "mapped", "duplicates", "qc_failed"].map(|name| &row["outputs"]["flags"][name]);
        json!([row["extra"]["sample"], row["outputs"]["in_region"], flags])
    });
    assert_eq!(found.collect::<Json>(), json!([["liver", 2, [4, 3, 1, 0]], ["5' UTR", 1, [2, 2, 0, 1]]]));
    let logs = project.run(&["logs", "last"]);
    assert!(!logs.ok().stderr.contains("older"), "samtools doubts the index: {logs}");
}

#[test]
fn a_python_script_gives_typed_results() {
    let (image, project) = (need!(image::debian()), Project::new());
    let args = [
        "run",
        "summarise.toml",
        "readings=2.5",
        "readings=4",
        "readings=8.5",
        "start=2024-03-01T08:00",
        "step=90m",
    ];
    assert_eq!(
        Ran::of(&mut stevo(&project, "python", &image, &args)).json(),
        json!({
            "mean": 5.0,
            "rising": true,
            "peak_at": "2024-03-01T11:00:00+00:00",
            "span": "PT10800S",
            "quartiles": [3.25, 4.0, 6.25],
        })
    );
}

#[test]
fn an_sqlite_query_gives_a_table() {
    let (image, project) = (need!(image::debian()), Project::new());
    let totals = |customer| {
        let args = ["run", "totals.toml", "orders=orders.csv", customer];
        Ran::of(&mut stevo(&project, "sqlite", &image, &args)).json()["totals"].take()
    };
    assert_eq!(
        totals("customer=O'Brien"),
        json!([{"product": "cake, lemon", "orders": 1, "total": 4.0}, {"product": "tea", "orders": 2, "total": 6.75}])
    );
    assert_eq!(totals("customer=' OR 1=1 --"), json!([]));
}

#[test]
fn a_rust_program_embeds_the_library() {
    let build = ["build", "--workspace", "--example", "embed", "--message-format", "json"];
    let built = Ran::of(Command::new(env!("CARGO")).args(build).current_dir(repo("")));
    let artifacts = built.ok().stdout.lines().map(|line| serde_json::from_str::<Json>(line).unwrap());
    let embed =
        artifacts.filter_map(|artifact| artifact["executable"].as_str().map(str::to_owned)).next_back();

    let project = Project::new();
    project.write("text", "a whale, a whale, a ship");
    let mut command = project.command(embed.unwrap());
    command.arg(repo("examples/count-wasi.toml")).args(["text", "whale", "ship"]);
    assert_eq!(Ran::of(&mut command).exits(0, &["running"]).stdout, "whale: 2\nship: 1\n");
}
