//! `format-1` is a store as the first release wrote it. It is never made again or edited: every later
//! version must open it.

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

/// A key covers the bundled plugins, which change. So the entry is put under today's key.
#[test]
fn its_cache_entry_is_a_hit() {
    let site = Site::without_engine();
    site.wasi("write O/n 0 ; write O/f today", "cache = 'auto'\noutputs = { n = 'int', f = 'File' }");
    site.call(&[]).ok();
    let cache = site.home().join("cache");
    let entry = files_in(&cache).into_iter().find(|file| file.ends_with("entry.json")).unwrap();
    let frozen = repo("tests/trust/format-1/cache").read_dir().unwrap().next().unwrap().unwrap();
    copy(&format!("{}/.", frozen.path().display()), cache.join(entry).parent().unwrap());
    let result = site.call(&[]).exits(0, &["cached result"]).json();
    assert_eq!((&result["n"], site.read(result["f"].as_str().unwrap())), (&json!(7), "7".to_owned()));
}
