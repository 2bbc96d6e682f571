//! The names that `file` and `glob` give.

use serde_json::json;

use crate::docker::site::Site;
use crate::kubernetes::site::{Site as AnyEngine, on_engines};
use crate::support::{Ran, files_in};

on_engines!(all: docker kubernetes wasi => [results_go_to_a_bucket_under_their_names]);

fn results_go_to_a_bucket_under_their_names(site: AnyEngine) {
    let site = need!(site.with_bucket());
    site.task(
        "cd /var/outputs; head -c 3145728 /dev/zero >x.bam; printf i >x.bai",
        "flood /var/outputs/x.bam 3 ; write /var/outputs/x.bai i",
        "outputs.bam = { type = 'File', glob = '*.bam', beside = ['^.bai'] }",
    );
    let out = site.bucket().uri("out");
    assert_eq!(site.call(&["--out", &out]).json()["bam"], site.bucket().uri("out/x.bam"));
    assert_eq!(site.bucket().keys(), ["out/x.bai", "out/x.bam"]);
    site.call(&["--out", &out]).fails(2, &["already exists"]);
}

#[test]
fn names_and_side_files_survive_the_cache() {
    let site = Site::without_engine();
    site.write("in.txt", "").wasi(
        "mkdir O/sub ; write {{.outputs.a}} a ; write {{.outputs.a}}.i i ; write O/{{.inputs.s}}.html b ; \
         write O/c c ; write {{.outputs.d}} d ; write O/1.bed e ; write O/1.bed.i i",
        "cache = { behavior = 'auto', ignored_inputs = ['s'] }
         inputs = { s = 'str', f = 'File' }
         outputs.a = { type = 'File', file = 'sub/{{.inputs.s}}.bam', beside = ['.i', '.j?'] }
         outputs.b = { type = 'File', glob = '*.html' }
         outputs.c = 'File'
         outputs.d = { type = 'File', file = '{{.inputs.f}}.gz' }
         outputs.e = { type = 'list[File]', glob = '1.*', beside = ['.i'] }
         outputs.none = { type = 'Optional[File]', glob = '*.pdf' }",
    );
    for (sample, out, is_hit) in
        [("liver", "first", false), ("liver", "second", true), ("lung", "third", false)]
    {
        let ran = site.call(&[&format!("s={sample}"), "f=in.txt", "--out", out]);
        let (bam, page) = (format!("{sample}.bam"), format!("{sample}.html"));
        let at = |name: &str| site.path(out).join(name);
        assert_eq!(
            ran.json(),
            json!({"a": at(&bam), "b": at(&page), "c": at("c"), "d": at("in.txt.gz"), "e": [at("e/1.bed")], "none": null})
        );
        assert_eq!(ran.stderr.contains("cached result"), is_hit, "{ran}");
        let files = ["c", "e/1.bed", "e/1.bed.i", "in.txt.gz", &bam, &format!("{bam}.i"), &page];
        assert_eq!(files_in(&site.path(out)), files);
    }
}

#[test]
fn names_and_side_files_survive_a_pipe() {
    let site = Site::without_engine();
    site.write("sheet.csv", "s\nliver\n").wasi(
        "write O/{{.inputs.s}}.bam a ; write O/{{.inputs.s}}.bai index",
        "inputs.s = 'str'\noutputs.bam = { type = 'File', glob = '*.bam', beside = ['^.bai'] }",
    );
    site.wasi_task(
        "next.toml",
        "copy /var/inputs/.bam/liver.bai - ; print {{.inputs.bam|path}}",
        "inputs.bam = { type = 'File', beside = ['^.bai'] }\noutputs.seen = { type = 'str', from = 'stdout' }",
    );
    let ran = Ran::of(&mut site.shell("stevo map task.toml sheet.csv | stevo map next.toml -"));
    assert_eq!(ran.json()["outputs"]["seen"], "index/var/inputs/.bam/liver.bam");
}

#[test]
fn a_value_is_no_pattern() {
    let site = Site::without_engine();
    site.wasi(
        "write O/{{.inputs.s}}.1 own ; write O/a.2 other",
        "inputs.s = 'str'\noutputs.o = { type = 'File', glob = '{{.inputs.s}}.*' }",
    );
    for value in ["*", "?", "[a]", "{a,b}", r"\a", "**"] {
        let results = site.call(&[&format!("s={value}")]).json();
        assert_eq!(site.read(results["o"].as_str().unwrap()), "own", "{value}");
    }
}

#[test]
fn a_value_that_leads_out_or_gives_two_results_one_name_is_refused_before_the_start() {
    let site = Site::without_engine();
    for key in ["file", "glob"] {
        site.wasi(
            "abort",
            &format!("inputs.s = 'str'\noutputs.o = {{ type = 'File', {key} = '{{{{.inputs.s}}}}' }}"),
        );
        for value in ["s=../x", "s=/etc/passwd", "s=a/../../x", "s=..", "s=.", "s="] {
            site.call(&[value]).fails(2, &["output `o`", "not a path within the output folder"]);
        }
    }
    site.wasi(
        "abort",
        "inputs.s = 'str'
         outputs = { a = { type = 'File', file = 'd/{{.inputs.s}}' }, b = { type = 'File', beside = ['.i'] } }",
    );
    for value in ["s=b", "s=b.i"] {
        site.call(&[value]).fails(2, &["`a` and `b` both give a result named"]);
    }
    site.write("sheet.csv", "s\nfine\n../x\n").run(&["map", "task.toml", "sheet.csv"]).fails(2, &["row 2"]);
    assert!(!site.home().join("runs").exists());
}

#[test]
fn check_finds_wrong_names_and_suffixes() {
    let site = Site::without_engine();
    for (keys, words) in [
        ("outputs.o = { type = 'File', file = '{{.inputs.x}}' }", "unknown input `x`"),
        ("outputs = { a = 'File', b = { type = 'Dir', file = 'd/a' } }", "both give a result named \"a\""),
        ("outputs.o = { type = 'File', from = 'stdout', beside = ['.i'] }", "not for a stream"),
        ("inputs.d = { type = 'Dir', beside = ['.i'] }", "only for a File"),
        ("inputs.f = { type = 'File', beside = ['/../i'] }", "is not a suffix"),
        ("inputs.f = { type = 'File', beside = ['^?'] }", "is not a suffix"),
    ] {
        site.wasi("abort", keys).run(&["check", "task.toml"]).fails(2, &[words, "task.toml:3"]);
    }
}

#[test]
fn a_task_that_does_not_write_what_it_declares_fails() {
    let site = Site::without_engine();
    for (outputs, words) in [
        ("o = { type = 'File', glob = '*.txt' }", "`*.txt` matches 2: `a.txt`, `b.txt`"),
        ("o = { type = 'File', glob = '*.pdf' }", "did not write /var/outputs/*.pdf"),
        ("o = { type = 'File', file = 'a.txt', beside = ['.i'] }", "did not write /var/outputs/a.txt.i"),
        ("o = { type = 'File', glob = 'a.*' }, p = { type = 'File', file = 'a.txt' }", "both give a result"),
        ("o = 'Dir'", "`mkdir -p /var/outputs/o`"),
    ] {
        site.wasi("write O/a.txt a ; write O/b.txt b", &format!("outputs = {{ {outputs} }}"));
        site.call(&[]).fails(1, &[words]);
    }
}

#[test]
fn a_task_that_fails_to_write_into_a_dir_that_it_never_made_is_told_so() {
    let site = Site::without_engine();
    site.wasi("write O/plots/a.svg x", "outputs.plots = 'Dir'")
        .call(&[])
        .fails(1, &["`mkdir -p /var/outputs/plots`"]);
    let unrelated = site.wasi("exit 4", "outputs.plots = 'Dir'").call(&[]);
    assert!(!unrelated.fails(1, &[]).stderr.contains("mkdir"), "{unrelated}");
}
