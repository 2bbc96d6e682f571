//! What a task finds in its input folder, and that it cannot harm the caller's files.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

use serde_json::json;

use super::relay::Fault;
use super::site::{LARGE, Site};
use crate::support::{Ran, after, files_in};

on_every_engine!(
    odd_paths_work_and_one_file_can_be_two_inputs,
    the_named_layout_keeps_file_names,
    a_tool_cannot_change_or_delete_the_callers_files,
    an_indexer_needs_a_writable_input_and_is_told_so,
    a_writable_folder_is_the_tasks_own_copy,
    links_in_a_folder_can_be_read_wherever_they_lead,
    a_user_who_is_not_root_reads_private_inputs_and_writes_outputs,
);

fn odd_paths_work_and_one_file_can_be_two_inputs(site: Site) {
    let (small, large) = ("a: é/small.txt", "a: é/large");
    let quoted = "l,a=r\"ge";
    site.write(quoted, vec![b'x'; LARGE]);
    site.write(small, "abc").write(large, vec![b'x'; LARGE]).task(
        "echo $(cat I/a I/b I/d/small.txt) $(cat I/c I/e | wc -c) $(ls I/ I/none) $(wc -c) >O/o",
        "inputs = { a = 'File', b = 'File', c = 'File', d = 'Dir', e = 'File', none = 'list[File]' }\noutputs.o = 'str'",
    );
    let values = [("a", small), ("b", small), ("c", large), ("d", "a: é"), ("e", quoted), ("none", "[]")];
    let values = values.map(|(name, value)| format!("{name}={value}"));
    let listing = "/var/inputs/: a b c d e inputs.json inputs.pb none /var/inputs/none:";
    let ran = Ran::with_stdin(&mut site.command(&values.each_ref().map(String::as_str)), "not the task's");
    assert_eq!(ran.json()["o"], format!("abcabcabc {} {listing} 0\n", 2 * LARGE));
}

fn the_named_layout_keeps_file_names(site: Site) {
    site.write("r 1.fq", "a").write("big.bam", vec![b'x'; LARGE]).task(
        "cd I/; stat -c %n=%s one/* many/* >O/o",
        "file_input_layout = 'NAMED_DIR'\ninputs = { one = 'File', many = 'list[File]' }\noutputs.o = 'str'",
    );
    let listing = site.call(&["one=big.bam", "many=r 1.fq", "many=big.bam"]).json();
    assert_eq!(listing["o"], format!("one/big.bam={LARGE}\nmany/big.bam={LARGE}\nmany/r 1.fq=1\n"));
}

fn a_tool_cannot_change_or_delete_the_callers_files(site: Site) {
    site.write("data/small", "s").write("data/large", vec![b'x'; LARGE]);
    let state = || {
        let files = files_in(&site.path("data"));
        let state =
            |name| site.path("data").join(name).metadata().map(|file| (file.len(), file.mode())).unwrap();
        files.into_iter().map(|name| (state(name.clone()), name)).collect::<Vec<_>>()
    };
    let before = state();
    let many = format!("many={}", json!(vec!["data/large"; 20]));
    for writable in [false, true] {
        site.task(
            "for f in I/s I/l I/d/small I/many/3 I/w; do chmod 0 $f; echo changed >>$f; ln $f O/x && echo >>O/x; rm -f $f O/x; done; touch I/d/new; true",
            &format!("inputs = {{ s = 'File', l = 'File', d = 'Dir', many = 'list[File]', w = {{ type = 'File', writable = {writable} }} }}"),
        );
        site.call(&["s=data/small", "l=data/large", "d=data", &many, "w=data/large"]).ok();
        assert_eq!(state(), before);
    }
}

fn an_indexer_needs_a_writable_input_and_is_told_so(site: Site) {
    let index = |writable| {
        site.task(
            "set -e; wc -c <I/ref >I/ref.fai; ln -s I/ref.fai O/n",
            &format!(
                "user = 'worker'\ninputs.ref = {{ type = 'File', writable = {writable} }}\noutputs.n = 'int'"
            ),
        );
        site.call(&["ref=genome/ref.fa"])
    };
    site.write("genome/ref.fa", "ACGT");
    index(false).fails(1, &["writable = true"]);
    assert_eq!(index(true).json(), json!({"n": 4}));
    assert_eq!(files_in(&site.path("genome")), ["ref.fa"]);
}

fn a_writable_folder_is_the_tasks_own_copy(site: Site) {
    site.write("d/gone", "").write("d/small", "s").write("d/sub/large", vec![b'x'; LARGE]).task(
        "set -e; cd I/d; rm gone; for f in new small sub/large; do printf ! >>$f; done; echo $(ls) $(cat new small sub/large | wc -c) >O/o",
        "inputs.d = { type = 'Dir', writable = true }\noutputs.o = 'str'",
    );
    assert_eq!(site.call(&["d=d"]).json()["o"], format!("new small sub {}\n", LARGE + 4));
    assert_eq!(files_in(&site.path("d")), ["gone", "small", "sub/large"]);
    assert_eq!((site.read("d/small"), site.read("d/sub/large").len()), ("s".to_owned(), LARGE));
}

fn links_in_a_folder_can_be_read_wherever_they_lead(site: Site) {
    site.write("d/own", "1")
        .write("elsewhere/far", "2")
        .task("cat I/d/* >O/o", "inputs.d = 'Dir'\noutputs.o = 'int'");
    symlink("own", site.path("d/a")).unwrap();
    symlink("../elsewhere/far", site.path("d/b")).unwrap();
    symlink(site.path("elsewhere/far"), site.path("d/c")).unwrap();
    assert_eq!(site.call(&["d=d"]).json(), json!({"o": 1221}));
    symlink("gone", site.path("d/broken")).unwrap();
    site.call(&["d=d"]).fails(2, &["d/broken"]);
}

fn a_user_who_is_not_root_reads_private_inputs_and_writes_outputs(mut site: Site) {
    site.derive("worker", "USER worker");
    site.write("d/small", "s").write("d/large", vec![b'x'; LARGE]).task(
        "set -e; id -u >O/user; mkdir O/d; cat I/s I/l I/d/* I/n | wc -c >O/d/n",
        "inputs = { s = 'File', l = 'File', d = 'Dir', n = 'int' }\noutputs = { user = 'int', d = 'Dir' }",
    );
    for (path, mode) in [("d/small", 0o600), ("d/large", 0o600), ("d", 0o700)] {
        fs::set_permissions(site.path(path), fs::Permissions::from_mode(mode)).unwrap();
    }
    let command = site.command(&["s=d/small", "l=d/large", "d=d", "n=7", "--out", "out"]);
    assert_eq!(Ran::of(&mut after("umask 077", &command)).json()["user"], 1234);
    assert_eq!(site.read("out/d/n"), format!("{}\n", 2 * LARGE + 3));
    assert_eq!(site.path("out/d/n").metadata().unwrap().uid(), rustix::process::geteuid().as_raw());
    assert_eq!(site.path("d/large").metadata().unwrap().mode() & 0o777, 0o600);
}

#[test]
fn a_wrong_path_is_refused_before_anything_is_made() {
    let site = need!(Site::local());
    site.write("folder/x", "").task("true", "inputs.f = 'File'");
    site.call(&["f=nowhere.txt", "--out", "out"]).fails(2, &["nowhere.txt"]);
    site.call(&["f=folder", "--out", "out"]).fails(2, &["folder"]);
    assert_eq!(site.path("").read_dir().unwrap().count(), 2);
    assert!(!site.home().exists());
}

#[test]
fn large_files_and_ten_thousand_small_ones_are_not_copied() {
    let site = need!(Site::local());
    let paths: Vec<_> = (0..10_000).map(|index| format!("many/{index}")).collect();
    paths.iter().for_each(|path| _ = site.write(path, "x"));
    site.write("large", vec![b'x'; LARGE])
        .write("inputs.json", json!({"many": paths, "large": "large"}).to_string());
    site.task(
        "echo $(ls I/many | wc -l) $(grep -c /var/inputs /proc/mounts) $(stat -c %i I/many/9999 I/large) >O/o",
        "inputs = { many = 'list[File]', large = 'File' }\noutputs.o = 'str'",
    );
    let [last, large] = ["many/9999", "large"].map(|name| site.path(name).metadata().unwrap().ino());
    assert_eq!(site.call(&["--inputs", "inputs.json"]).json()["o"], format!("10000 2 {last} {large}\n"));
}

#[test]
fn a_file_that_the_engine_may_not_look_at_is_copied() {
    for refusal in
        ["invalid mount config for type \"bind\": stat /nfs/f: permission denied", "Mounts denied: /opt/f"]
    {
        let site = need!(Site::relayed());
        site.relay().on("\"Type\":\"bind\"", Fault::Refuse(refusal));
        site.write("f", "text").task("cp I/f O/o", "inputs.f = 'File'\noutputs.o = 'str'");
        assert_eq!(site.call(&["f=f"]).json()["o"], "text");
        assert!(site.relay().take_requests().contains("PUT /containers/"));
    }
}
