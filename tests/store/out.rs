//! `--out` holds what the last command gave, and whatever the caller put there.

use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime};

use serde_json::json;

use super::{map, overwrite_unseen, word_task};
use crate::docker::site::Site;
use crate::map::column;
use crate::support::{Ran, files_in, program, wrapped};

const RESUME: &[&str] = &["--out", "out", "--resume"];

/// Each file in `out` with its content.
fn out(site: &Site) -> Vec<String> {
    files_in(&site.path("out"))
        .iter()
        .map(|file| format!("{file}={}", site.read(format!("out/{file}"))))
        .collect()
}

#[test]
fn rows_that_are_moved_added_or_left_out_for_a_while_are_not_run_again() {
    let site = word_task("");
    map(&site, "word a b c", &["--out", "out"]).ok();
    map(&site, "word d c a b", RESUME).exits(0, &["4 succeeded (3 reused)"]);
    assert_eq!(out(&site), ["1/f=d", "2/f=c", "3/f=a", "4/f=b"]);
    map(&site, "word b", RESUME).exits(0, &["(1 reused)"]);
    assert_eq!((out(&site), site.path("out").read_dir().unwrap().count()), (vec!["1/f=b".to_owned()], 1));
    map(&site, "word a b c d", RESUME).exits(0, &["(4 reused)"]);
    assert_eq!(out(&site), ["1/f=a", "2/f=b", "3/f=c", "4/f=d"]);
}

#[test]
fn what_the_caller_changed_or_added_and_what_another_task_gave_is_never_removed() {
    let site = word_task("");
    map(&site, "word a b c", RESUME).ok();
    site.wasi_task("other.toml", "write /var/outputs/g other", "outputs.g = 'File'");
    site.run(&[&["map", "other.toml", "sheet.csv"], RESUME].concat()).ok();
    overwrite_unseen(&site.path("out/2/f"), b'B');
    site.write("out/3/notes", "mine").write("out/9/f", "mine");
    map(&site, "word a", &["--out", "out", "--force"]).exits(0, &["out/2/f`, which you have changed"]);
    let expected = ["1/f=a", "1/g=other", "2/f=B", "2/g=other", "3/g=other", "3/notes=mine", "9/f=mine"];
    assert_eq!(out(&site), expected);
    map(&site, "word a b", RESUME).fails(2, &["out/2/f", "--force"]);
}

#[test]
fn a_stale_result_that_the_store_lacks_is_kept_with_the_run() {
    let site = word_task("");
    map(&site, "word a b c", RESUME).ok();
    map(&site, "word a b", RESUME).exits(0, &["removed 1 result from --out"]);
    Ran::wait(Ran::spawn(site.stevo(&["gc", "--older-than=0"]).env("STEVO_CACHE_DIR", site.path("own"))))
        .ok();
    site.write("one.csv", "word\na\n");
    let ran = site.run(&[&["map", "../project/task.toml", "one.csv"], RESUME].concat());
    let kept = ran.ok().stderr.lines().find_map(|line| line.split_once("are kept in ")).unwrap().1;
    assert_eq!((out(&site), site.read(format!("{kept}/2/f"))), (vec!["1/f=a".to_owned()], "b".to_owned()));
}

#[test]
fn a_stale_result_is_not_removed_through_a_link_or_from_an_input() {
    let site = word_task("inputs.d = 'Optional[Dir]'");
    let keyed = ["--out", "out", "--force", "--key", "word"];
    map(&site, "word a b c", &keyed).ok();
    std::fs::rename(site.path("out/a"), site.path("archive")).unwrap();
    std::os::unix::fs::symlink("../archive", site.path("out/a")).unwrap();
    // As on a file system that ignores letter case.
    std::os::unix::fs::symlink("b", site.path("out/B")).unwrap();
    map(&site, "word,d B,out/c", &keyed).ok();
    assert_eq!(["archive/f", "out/B/f", "out/c/f"].map(|file| site.read(file)), ["a", "B", "c"]);
}

#[test]
fn a_replicate_keeps_its_own_result_by_its_key() {
    let site = word_task("cache = { behavior = 'disable', ignored_inputs = ['word'] }");
    let keyed = [RESUME, &["--key", "id"]].concat();
    map(&site, "id,word r1,one r2,two", &keyed).ok();
    map(&site, "id,word r2,-", &keyed).exits(0, &["(1 reused)"]);
    assert_eq!(out(&site), ["r2/f=two"]);
    map(&site, "id,word r0,new r2,- r1,-", &keyed).exits(0, &["(2 reused)"]);
    assert_eq!(out(&site), ["r0/f=new", "r1/f=one", "r2/f=two"]);
}

#[test]
fn a_renamed_row_keeps_its_result_and_never_shares_it() {
    let site = word_task("cache = { behavior = 'disable', ignored_inputs = ['word'] }");
    let keyed = [RESUME, &["--key", "id"]].concat();
    map(&site, "id,word old,one", &keyed).ok();
    map(&site, "id,word new,-", &keyed).exits(0, &["(1 reused)"]);
    assert_eq!(out(&site), ["new/f=one"]);
    map(&site, "id,word new,two old,two", &keyed).exits(0, &["(1 reused)"]);
    assert_ne!(site.read("out/new/f"), site.read("out/old/f"));
}

#[test]
fn a_map_that_fails_removes_nothing() {
    let site = Site::without_engine();
    site.wasi("write O/f x ; exit {{.inputs.code}}", "inputs.code = 'int'\noutputs.f = 'File'");
    map(&site, "code 0 0", RESUME).ok();
    map(&site, "code 1", RESUME).exits(1, &[]);
    assert_eq!(out(&site), ["1/f=x", "2/f=x"]);
}

#[test]
fn keys_name_folders_messages_and_logs() {
    let site = Site::without_engine();
    let keys = "inputs = { sample_id = 'str', code = 'int' }\noutputs.f = 'File'";
    site.wasi("copy I/sample_id O/f ; copy I/sample_id - ; exit {{.inputs.code}}", keys);
    let options = &[RESUME, &["--key", "Sample ID,lane"]].concat();
    let ran = map(&site, "sample_id,lane,code liver,L1,0 lung,L1,1", options);
    ran.exits(1, &["row lung/L1 failed", "failed rows: lung/L1", "--row lung/L1"]);
    assert_eq!(column(&ran, "/key"), json!(["liver/L1", "lung/L1"]));
    assert_eq!(site.run(&["logs", "last", "--row", "lung/L1"]).ok().stdout, "lung");

    let liver =
        || site.path("out/liver/L1/f").metadata().map(|file| (file.ino(), file.modified().unwrap())).unwrap();
    let before = liver();
    map(&site, "sample_id,lane,code heart,L2,0 liver,L1,0", options).exits(0, &["(1 reused)"]);
    assert_eq!((out(&site), liver()), (vec!["heart/L2/f=heart".into(), "liver/L1/f=liver".into()], before));
    map(&site, "sample_id,lane,code liver,L1,0", options).ok();
    assert!(!site.path("out/heart").exists());
}

#[test]
fn a_key_that_is_repeated_missing_or_no_file_name_is_refused() {
    let site = word_task("");
    for (sheet, why) in [
        ("id,word a,1 A,2", "row 1 has the key \"A\" too"),
        ("id,word ../a,1", "no plain file name"),
        ("id,word ,1", "no plain file name"),
        ("name,word a,1", "no column `id`"),
    ] {
        map(&site, sheet, &["--out", "out", "--key", "id"]).fails(2, &[why]);
    }
    let piped = &mut site.stevo(&["map", "task.toml", "-", "--out", "out", "--key", "id"]);
    Ran::with_stdin(piped, "id,word\na,1\na,2\n").exits(1, &["1 succeeded, 1 failed"]);
    assert_eq!(out(&site), ["a/f=1"]);
}

#[test]
fn a_resumed_run_gives_its_own_file_and_it_is_new_to_make() {
    let site = word_task("");
    let long_ago = SystemTime::now() - Duration::from_secs(3600);
    for (word, is_reused) in [("AAA", false), ("BBB", false), ("AAA", true), ("AAA", true)] {
        let ran = site.call(&[&[&*format!("word={word}")], RESUME].concat());
        assert_eq!((ran.ok().stderr.contains("cached result"), site.read("out/f")), (is_reused, word.into()));
        let file = std::fs::File::open(site.path("out/f")).unwrap();
        assert!(file.metadata().unwrap().modified().unwrap() > long_ago + Duration::from_secs(60));
        file.set_modified(long_ago).unwrap();
    }
}

#[test]
fn a_result_that_a_power_cut_left_empty_is_replaced() {
    let site = word_task("");
    map(&site, "word a", RESUME).ok();
    std::fs::remove_dir_all(site.home().join("deliveries")).unwrap();
    map(site.write("out/1/f", ""), "word a", RESUME).ok();
    assert_eq!(out(&site), ["1/f=a"]);
}

#[test]
fn a_map_refuses_a_dir_input_that_holds_its_out() {
    let site = Site::without_engine();
    site.wasi("write O/f x", "inputs = { d = 'Dir', n = 'int' }\noutputs.f = 'File'");
    map(&site, "n 1", &["d=.", "--out", "out"]).fails(2, &["input `d`", "holds --out"]);
    site.call(&["d=.", "n=1", "--out", "out"]).ok();
}

#[test]
fn a_replaced_result_is_synced_first_and_is_the_old_or_the_new_at_every_rename() {
    let (site, strace) = (Site::without_engine(), need!(program("strace")));
    let keys = "inputs.word = 'str'\noutputs = { f = 'File', d = 'Dir' }";
    site.wasi("copy I/word O/f ; mkdir O/d ; copy I/word O/d/f", keys);
    let force = |word: &str, fault: &str| {
        let strace = [strace.to_str().unwrap(), "-fyo", "trace", "-e", "trace=/^rename,fsync", "-e", fault];
        Ran::of(&mut wrapped(&strace, &site.command(&[word, "--out", "out", "--force"])))
    };
    // strace counts each system call of each thread by itself.
    for (call, number) in
        ["rename", "renameat", "renameat2"].iter().flat_map(|call| (1..5).map(move |n| (call, n)))
    {
        site.call(&["word=old", "--out", "out", "--force"]).ok();
        force("word=new", &format!("inject=?{call}:signal=KILL:when={number}"));
        site.run(&["runs"]).ok();
        let left = out(&site).join(" ").replace("new", "old");
        assert_eq!(left, "d/f=old f=old", "killed at {call} {number}");
    }
    force("word=newer", "signal=none").ok();
    let trace = site.read("trace");
    let line_of =
        |wanted: &dyn Fn(&str) -> bool| trace.lines().position(wanted).unwrap_or_else(|| panic!("{trace}"));
    let synced = line_of(&|line| line.contains("fsync") && line.contains("/d/f>"));
    assert!(synced < line_of(&|line| line.contains("rename") && line.contains("/out/d\"")));
}
