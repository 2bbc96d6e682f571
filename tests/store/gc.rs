//! `gc` deletes the least recently used results, whatever else is going on.

use super::{map, usage, word_task};
use crate::docker::site::Site;
use crate::support::{Ran, files_in, wait_for};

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
fn a_killed_run_is_as_old_as_its_last_call_and_a_live_one_makes_no_result_go() {
    let site = Site::without_engine();
    site.wasi("sleep {{.inputs.seconds}}", "inputs = { seconds = 'int', f = 'File' }");
    site.write("large", "x".repeat(8 << 20));
    let run = map(&site, "seconds,f 0,large", &[]).json()["run"].as_str().unwrap().to_owned();
    // A killed run's folder has not changed since it began.
    let began = std::time::SystemTime::now() - std::time::Duration::from_secs(2 * 24 * 3600);
    std::fs::File::open(site.home().join("runs").join(run)).unwrap().set_modified(began).unwrap();
    assert_eq!(Ran::wait(start_gc(&site, &["--older-than", "1d"])).json()["runs"], 0);

    let mut live = Ran::spawn(&mut site.stevo(&["run", "task.toml", "seconds=600", "f=large"]));
    let links = || std::os::unix::fs::MetadataExt::nlink(&site.path("large").metadata().unwrap());
    wait_for("the input's link", || (links() > 1).then_some(()));
    let reclaimed = Ran::wait(start_gc(&site, &["--max-size", "4Mi"]));
    live.kill().and_then(|()| live.wait()).unwrap();
    assert_eq!(reclaimed.json()["runs"], 0);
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
