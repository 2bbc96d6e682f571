//! Each result's content is kept once, and is known by its hash.

use std::os::unix::fs::MetadataExt;

use serde_json::json;

use super::{map, overwrite_unseen, usage, word_task};
use crate::docker::site::Site;
use crate::support::{Ran, after};

#[test]
fn a_hit_or_a_resume_takes_no_new_space_and_hashes_nothing_large() {
    for (cache, flag) in [("cache = 'auto'", "-vv"), ("", "--resume")] {
        let site = Site::without_engine();
        site.wasi("flood O/f 4", &format!("outputs.f = 'File'\n{cache}"));
        let first = site.call(&[]).json();
        let (before, _) = usage(&site.home());
        for _ in 0..2 {
            let hit = site.call(&[flag, "-v", "-v"]);
            hit.exits(0, &["cached result"]);
            assert!(!hit.stderr.contains("/objects/"), "{hit}");
        }
        assert!(usage(&site.home()).0 < before + (200 << 10));
        let file = |result: &serde_json::Value| site.path(result["f"].as_str().unwrap()).metadata().unwrap();
        assert_eq!(file(&first).ino(), file(&site.call(&[flag]).json()).ino());
        assert_eq!(file(&first).mode() & 0o222, 0);
    }
}

#[test]
fn a_large_value_is_kept_once_too() {
    let site = Site::without_engine();
    site.write("text", "x".repeat(1 << 20));
    site.wasi("copy I/text O/text", "cache = 'auto'\ninputs.text = 'File'\noutputs.text = 'str'");
    let result = site.call(&["text=text"]).json();
    let (before, _) = usage(&site.home());
    assert_eq!(site.call(&["text=text"]).exits(0, &["cached result"]).json(), result);
    assert!(usage(&site.home()).0 < before + (100 << 10));
    assert_eq!(site.last_record()["outputs"], result);
}

#[test]
fn an_edit_of_a_stored_file_is_never_given_as_a_result() {
    for size in [10, 1 << 20] {
        let site = Site::without_engine();
        site.write("in", "a".repeat(size))
            .wasi("copy I/f O/f", "cache = 'auto'\ninputs.f = 'File'\noutputs.f = 'File'");
        let result = || site.path(site.call(&["f=in"]).json()["f"].as_str().unwrap());
        overwrite_unseen(&result(), b'b');
        assert!(site.read(result()) == site.read("in"));
        site.call(&["f=in"]).exits(0, &["cached result"]);
    }
}

#[test]
fn a_row_with_one_small_file_takes_at_most_three_inodes() {
    let site = word_task("");
    let sheet = (0..400).fold("word".to_owned(), |sheet, row| format!("{sheet} w{row}"));
    map(&site, &sheet, &[]).ok();
    assert!(usage(&site.home()).1 <= 3 * 400);
}

#[test]
fn holes_stay_holes_in_the_store_and_in_out() {
    let site = need!(Site::local());
    site.task(
        "echo a >O/f; truncate -s 30M O/f; echo b >>O/f; truncate -s 60M O/f",
        "cache = 'auto'\noutputs.f = 'File'",
    );
    for out in ["first", "second"] {
        site.call(&["--out", out]).ok();
        let content = site.read(format!("{out}/f"));
        assert_eq!(
            (content.len(), content.find('a'), content.find('b')),
            (60 << 20, Some(0), Some(30 << 20))
        );
    }
    assert!(usage(&site.path("..")).0 < 5 << 20);
}

#[test]
fn results_follow_the_umask_whether_they_are_new_or_reused() {
    let site = word_task("cache = 'auto'");
    let mode = |umask: &str, args: &[&str]| {
        let ran = Ran::of(&mut after(&format!("umask {umask}"), &site.command(args)));
        site.path(ran.json()["f"].as_str().unwrap()).metadata().unwrap().mode() & 0o777
    };
    assert_eq!(mode("077", &["word=a", "--out", "new"]), 0o600);
    assert_eq!(mode("002", &["word=a", "--out", "reused"]), 0o664);
    assert_eq!(mode("027", &["word=b"]), 0o440);
}

#[test]
fn resources_and_a_rebuilt_renderer_are_no_change_but_another_command_is() {
    let site = word_task("");
    map(&site, "word a b", &[]).ok();
    let mut renderer = std::fs::read(crate::support::repo("host/bundled/flyte.wasm")).unwrap();
    // A custom section called `x`.
    renderer.extend(b"\0\x02\x01x");
    site.write("rebuilt/flyte.wasm", renderer);
    map(&site, "word b a", &["--resume", "--memory=64Mi", "--cpu=1", "--plugin-dir=rebuilt"])
        .exits(0, &["(2 reused)"]);
    map(&site, "word b a", &["--resume", "--env=A=1"]).exits(0, &["2 succeeded, 0 failed"]);
}

#[test]
fn a_result_from_a_warm_container_is_not_taken_for_a_fresh_one() {
    let site = word_task("cache = 'auto'\nreusable = true");
    map(&site, "word a b", &[]).ok();
    map(&site, "word a b", &[]).exits(0, &["(2 reused)"]);
    site.write("task.toml", site.read("task.toml").replace("reusable = true", ""));
    map(&site, "word a b", &["--resume"]).exits(0, &["2 succeeded, 0 failed"]);
}

#[test]
fn a_dry_run_says_what_would_be_reused_and_why_not() {
    let site = Site::without_engine();
    site.write("a", "1").write("b", "2").write("c", "3").wasi("echo", "inputs.f = 'File'");
    assert_eq!(site.call(&["f=a", "--dry-run"]).json().get("status"), None);
    assert_eq!(
        site.call(&["f=a", "--dry-run", "--resume"]).json()["reason"],
        "no result of this task is stored"
    );
    map(&site, "f a b", &[]).ok();
    site.write("b", "changed");
    let ran = map(&site, "f c a b a", &["--dry-run", "--resume"]);
    let column = |name| crate::map::column(ran.ok(), name);
    assert_eq!(column("/status"), json!(["would run", "reused", "would run", "would run"]));
    let reasons = json!([
        "no stored result has these inputs",
        null,
        "input `f` changed since the task's last stored result",
        "an equal call before it takes the stored result",
    ]);
    assert_eq!(column("/reason"), reasons);
    assert_eq!(site.run(&["runs", "--json"]).json().as_array().unwrap().len(), 1);
}

#[test]
fn resuming_again_and_again_needs_no_more_descriptors() {
    let site = Site::without_engine();
    site.wasi("exit {{.inputs.code}}", "inputs.code = 'int'").write("sheet.csv", "code\n0\n1\n");
    let resume =
        || Ran::of(&mut after("ulimit -n 40", &site.stevo(&["map", "task.toml", "sheet.csv", "--resume"])));
    resume();
    for _ in 0..40 {
        resume().exits(1, &["1 succeeded (1 reused), 1 failed"]);
    }
}

#[test]
fn a_stream_that_is_a_file_output_is_neither_shown_nor_logged() {
    let site = Site::without_engine();
    let keys = "inputs.code = 'int'\noutputs.o = { type = 'File', from = 'stdout' }";
    site.wasi("copy I/code - ; eprint warned ; exit {{.inputs.code}}", keys);
    let ran = site.call(&["code=0", "-q"]);
    assert_eq!(site.read(ran.json()["o"].as_str().unwrap()), "0");
    let logs = site.run(&["logs", "last"]);
    assert_eq!([&logs.stdout, &logs.stderr], ["", "warned"]);
    site.call(&["code=1"]).fails(1, &["is kept in"]);
    let kept = format!("runs/{}/kept/stdout", site.last_record()["id"].as_str().unwrap());
    assert_eq!(site.read(site.home().join(kept)), "1");
}
