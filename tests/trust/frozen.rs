//! `format-1` and `format-1-released` are stores as the first release wrote them, the second with its
//! project. They are never made again or edited: every later version must open them.

use std::process::Command;

use serde_json::json;

use crate::docker::site::Site;
use crate::support::{files_in, repo, stdout_of};

fn copy(from: &str, to: &std::path::Path) {
    stdout_of(Command::new("cp").arg("-R").arg(repo("tests/trust/format-1").join(from)).arg(to));
}

#[test]
fn its_runs_logs_and_rows_can_be_read_and_collected() {
    let site = Site::without_engine();
    copy("", &site.home());
    let listed = site.run(&["runs", "--json"]);
    assert_eq!(listed.stderr, "");
    let runs = listed.json();
    let [map, failed, cached, first] = &runs.as_array().unwrap()[..] else { panic!("{listed}") };
    assert_eq!((&first["status"], &first["outputs"]["n"]), (&json!("succeeded"), &json!(7)));
    assert_eq!(cached["cached_from"], first["id"]);
    assert_eq!((&failed["status"], &failed["attempts"][1]["exit_code"]), (&json!("failed"), &json!(3)));
    assert_eq!(map["rows"], json!({"succeeded": 2, "reused": 1, "failed": 0}));
    assert_eq!(site.run(&["logs", cached["id"].as_str().unwrap()]).ok().stdout, "7");
    assert_eq!(site.run(&["logs", "last", "--row", "1"]).ok().stdout, "7");
    assert_eq!(site.run(&["logs", "last", "--row", "2"]).ok().stdout, "8");

    let store = stevo::Store::new(&stevo::Config::new(site.home()));
    let record = store.record(map["id"].as_str().unwrap()).unwrap();
    assert_eq!(stevo::Task::parse(&record.task.to_string(), stevo::Syntax::Json, "/").unwrap().name, "task");
    assert_eq!(json!(store.inputs_of(&record, Some(2)).unwrap()), json!({"n": 8}));
    let reclaimed = store.collect_garbage(&stevo::Config::new(site.home()), Some(Default::default()), true);
    assert!(reclaimed.is_ok_and(|reclaimed| reclaimed.cache_entries == 1));
}

fn released_project() -> Site {
    let site = Site::without_engine();
    copy("../format-1-released/.", &site.path(".."));
    // git keeps neither the store's own path nor the times by which it knows the files in `out`.
    let rows = site.home().join("runs/20270104-165838-4aaf8cb1/rows.jsonl");
    site.write(&rows, site.read(&rows).replace("/example/project/", site.path("").to_str().unwrap()));
    let delivered = std::time::UNIX_EPOCH + std::time::Duration::new(1_799_081_918, 322_034_195);
    for file in ["out/1/f", "out/2/f"] {
        std::fs::File::open(site.path(file)).unwrap().set_modified(delivered).unwrap();
    }
    site
}

#[test]
fn its_rows_are_reused_even_if_another_row_takes_their_folder_first() {
    let site = released_project();
    site.write("sheet.csv", "n\n3\n1\n2\n");
    site.run(&["map", "task.toml", "sheet.csv", "--out", "out", "--resume", "-j1"]).exits(0, &["(2 reused)"]);
    assert_eq!(files_in(&site.path("out")), ["1/f", "2/f", "3/f"]);
}

#[test]
fn its_cached_results_and_rows_are_reused() {
    let site = released_project();
    for _ in 0..2 {
        let hit = site.run(&["run", "cached.toml", "n=5"]);
        let result = hit.exits(0, &["cached result of run 20270104-165837-b8cba0c4"]).json();
        assert_eq!((&result["x"], site.read(result["f"].as_str().unwrap())), (&json!(7.0), "7".to_owned()));
        site.write("sheet.csv", "n\n1\n2\n3\n");
    }
    for reused in ["3 succeeded (2 reused)", "3 succeeded (3 reused)"] {
        site.run(&["map", "task.toml", "sheet.csv", "--out", "out", "--resume"]).exits(0, &[reused]);
        assert_eq!(files_in(&site.path("out")), ["1/f", "2/f", "3/f"]);
    }
    assert_eq!(site.run(&["logs", "last", "--row", "2"]).ok().stdout, "7");
}
