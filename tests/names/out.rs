//! `--out`, for results whose names differ by call or are known only afterwards.

use crate::docker::site::Site;
use crate::support::{Ran, files_in};

const RESUME: &[&str] = &["--out", "out", "--resume"];
const SOURCES: [&str; 2] = ["file = '{{.inputs.s}}.txt'", "glob = '*.txt'"];

/// A task that writes `<s>.txt`. `source` says how its output finds that.
fn task(source: &str) -> Site {
    let site = Site::without_engine();
    let keys =
        format!("inputs = {{ s = 'str', f = 'Optional[File]' }}\noutputs.o = {{ type = 'File', {source} }}");
    site.wasi("write O/{{.inputs.s}}.txt result", &keys);
    site
}

fn map(site: &Site, sheet: &str, options: &[&str]) -> Ran {
    site.write("sheet.csv", sheet).run(&[&["map", "task.toml", "sheet.csv"], options].concat())
}

fn out(site: &Site) -> Vec<String> {
    files_in(&site.path("out"))
}

#[test]
fn a_map_leaves_no_result_under_a_name_that_its_row_no_longer_gives() {
    for site in SOURCES.map(task) {
        map(&site, "s\na\nb\n", &["--out", "out"]).ok();
        map(&site, "s\na\nb\n", &["--out", "out"]).fails(2, &["out/1/a.txt", "already exists"]);
        map(&site, "s\na\nb\n", RESUME).exits(0, &["(2 reused)"]);
        assert_eq!(out(&site), ["1/a.txt", "2/b.txt"]);
        map(&site, "s\nb\nc\n", RESUME).exits(0, &["(1 reused)"]);
        assert_eq!(out(&site), ["1/b.txt", "2/c.txt"]);
    }
}

#[test]
fn runs_with_other_values_share_a_folder_and_never_replace_the_callers_file() {
    for (source, status) in SOURCES.into_iter().zip([2, 3]) {
        let site = task(source);
        for value in ["s=a", "s=b", "s=a"] {
            site.call(&[&[value], RESUME].concat()).ok();
        }
        assert_eq!(out(&site), ["a.txt", "b.txt"]);
        site.write("out/c.txt", "mine");
        site.call(&["s=c", "--out", "out"]).fails(status, &["out/c.txt", "already exists"]);
        site.call(&[&["s=c"], RESUME].concat()).fails(2, &["out/c.txt", "already exists"]);
        assert_eq!(site.read("out/c.txt"), "mine");
        site.call(&["s=c", "--out", "out", "--force"]).ok();
        assert_eq!(site.read("out/c.txt"), "result");
    }
}

#[test]
fn a_renamed_result_takes_the_old_one_and_its_side_file_away_unless_the_caller_changed_it() {
    let site = Site::without_engine();
    let run = |name: &str, side_file: &str| {
        let steps = format!("write O/{name}.txt result ; write O/{name}.{side_file} index");
        site.wasi(&steps, "outputs.o = { type = 'File', glob = '*.txt', beside = ['^.i?'] }")
            .call(RESUME)
            .ok();
        out(&site)
    };
    assert_eq!(run("a", "i"), ["a.i", "a.txt"]);
    assert_eq!(run("b", "i"), ["b.i", "b.txt"]);
    assert_eq!(run("b", "other"), ["b.txt"]);
    site.write("out/b.txt", "mine");
    assert_eq!(run("c", "other"), ["b.txt", "c.txt"]);
}

#[test]
fn no_row_replaces_anothers_input_whatever_its_result_is_called() {
    for source in SOURCES {
        let site = task(source);
        site.write("out/2/b.txt", "mine");
        let ran = map(&site, "s,f\na,out/2/b.txt\nb,\n", &["--out", "out", "--force"]);
        assert!(ran.code != Some(0) && ran.stderr.contains("would replace"), "{ran}");
        assert_eq!(site.read("out/2/b.txt"), "mine");
    }
}
