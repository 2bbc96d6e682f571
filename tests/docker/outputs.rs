//! What comes back from the output folder, which the task controls.

use std::os::unix::fs::MetadataExt;

use serde_json::json;

use super::site::{LARGE, Site};
use crate::support::files_in;

on_every_engine!(
    a_folder_comes_back_whole,
    a_link_to_an_input_or_an_output_gives_its_content,
    other_links_and_fifos_are_refused,
    a_device_is_refused,
);

fn a_folder_comes_back_whole(site: Site) {
    site.task(
        "mkdir -p O/d/a/b O/d/empty; cd O/d; echo 1 >a/b/f; ln a/b/f twin; echo 2 >run; chmod 4755 run; truncate -s 3M holes",
        "outputs.d = 'Dir'",
    );
    assert_eq!(site.call(&["--out", "out"]).json(), json!({"d": site.path("out/d")}));
    assert_eq!(files_in(&site.path("out")), ["d/a/b/f", "d/holes", "d/run", "d/twin"]);
    assert!(site.path("out/d/empty").is_dir());
    assert_eq!((site.read("out/d/twin"), site.read("out/d/holes").len()), ("1\n".to_owned(), 3 << 20));
    assert_eq!(site.path("out/d/run").metadata().unwrap().mode() & 0o7100, 0o100);
}

fn a_link_to_an_input_or_an_output_gives_its_content(site: Site) {
    site.write("large", vec![b'x'; LARGE]).task(
        "ln -s I/f O/o; echo 5 >O/raw; ln -s raw O/n",
        "inputs.f = 'File'\noutputs = { o = 'File', n = 'int' }",
    );
    assert_eq!(site.call(&["f=large", "--out", "out"]).json()["n"], 5);
    assert_eq!(site.read("out/o"), site.read("large"));
    site.write("out/o", "edited");
    assert_eq!(site.read("large").len(), LARGE);
}

fn other_links_and_fifos_are_refused(site: Site) {
    site.write("private", "the caller's");
    for (script, ty, why) in [
        (format!("ln -s {} O/o", site.path("private").display()), "str", "leads outside"),
        ("mkdir O/o; ln -s ../../../etc/hostname O/o/x".to_owned(), "Dir", "leads outside"),
        ("mkfifo O/o".to_owned(), "File", "is a pipe"),
    ] {
        site.task(&script, &format!("outputs.o = '{ty}'")).call(&["--out", "out"]).fails(1, &[why]);
        assert!(!site.path("out").exists());
    }
}

fn a_device_is_refused(site: Site) {
    // Any user may make the device 0:0, which has no driver. Podman's tasks may make no other.
    site.task("mknod O/o c 0 0", "outputs.o = 'File'");
    site.call(&["--out", "out"]).fails(1, &["or a device"]);
    assert!(!site.path("out").exists());
}

#[test]
fn results_replace_nothing_unless_forced() {
    let site = need!(Site::local());
    site.write("out/f", "mine").write("out/other", "mine").task("printf new >O/f", "outputs.f = 'File'");
    site.call(&["--out", "out"]).fails(2, &["already exists", "--force"]);
    assert_eq!(site.run(&["runs", "--json"]).json(), json!([]));
    site.call(&["--out", "out", "--force"]).ok();
    assert_eq!([site.read("out/f"), site.read("out/other")], ["new", "mine"]);
    assert_eq!(files_in(&site.path("out")), ["f", "other"]);
}
