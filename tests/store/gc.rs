//! `gc` deletes the least recently used results, whatever else is going on.

use super::{map, usage, word_task};
use crate::docker::site::Site;
use crate::support::{Ran, files_in};

fn start_gc(site: &Site, args: &[&str]) -> std::process::Child {
    // The compile cache is shared with other tests.
    Ran::spawn(site.stevo(&[&["gc", "--json"], args].concat()).env("STEVO_CACHE_DIR", site.path("own-cache")))
}

#[test]
fn max_size_keeps_what_was_used_last_even_if_its_first_run_goes() {
    let site = Site::without_engine();
    site.wasi(
        "flood O/f 1 ; append O/f {{.inputs.n}}",
        "cache = 'auto'\ninputs.n = 'int'\noutputs.f = 'File'",
    );
    let is_hit = |n| site.call(&[n, "--out", "out", "--force"]).ok().stderr.contains("cached result");
    assert_eq!(["n=1", "n=2", "n=3", "n=1"].map(is_hit), [false, false, false, true]);
    let planned = Ran::wait(start_gc(&site, &["--max-size", "2600Ki", "--dry-run"])).json();
    let done = Ran::wait(start_gc(&site, &["--max-size", "2600Ki"])).json();
    assert_eq!((&planned, &done["runs"], &done["cache_entries"]), (&done, &2.into(), &1.into()));
    assert!(usage(&site.home()).0 <= 2600 << 10);
    assert_eq!(["n=1", "n=3", "n=2"].map(is_hit), [true, true, false]);
}

#[test]
fn two_at_once_both_succeed_and_leave_nothing_that_grows() {
    let site = word_task("cache = 'auto'");
    for _ in 0..5 {
        map(&site, "word a b c d e f", &[]).ok();
        map(&site, "word g h", &["--out", "out", "--resume"]).ok();
    }
    std::fs::remove_dir_all(site.path("out")).unwrap();
    for gc in [(); 2].map(|()| start_gc(&site, &["--older-than", "0"])) {
        Ran::wait(gc).ok();
    }
    assert_eq!(files_in(&site.home()), ["gc.lock", "salt"]);
}

#[test]
fn a_map_is_right_while_gc_deletes_all_that_it_can() {
    let site = word_task("cache = 'auto'");
    site.write(
        "sheet.csv",
        (0..150).fold("word\n".to_owned(), |sheet, row| format!("{sheet}w{}\n", row % 10)),
    );
    site.call(&["word=w1"]).ok();
    let mut map =
        Ran::spawn(&mut site.stevo(&["map", "task.toml", "sheet.csv", "--out", "out", "--format", "csv"]));
    while map.try_wait().unwrap().is_none() {
        Ran::wait(start_gc(&site, &["--max-size", "0"])).ok();
    }
    Ran::wait(map).ok();
    assert!((0..150).all(|row| site.read(format!("out/{}/f", row + 1)) == format!("w{}", row % 10)));
}
