//! The paths that placeholders give.

use serde_json::json;

use crate::docker::on_every_engine;
use crate::docker::site::{LARGE, Site};
use crate::kubernetes::site::{Site as AnyEngine, on_engines};

const STDOUT: &str = "outputs.seen = { type = 'str', from = 'stdout' }";

on_every_engine!(a_writable_file_is_one_private_copy_under_both_names);
on_engines!(containers: docker kubernetes => [
    files_come_under_their_names_with_their_side_files,
    objects_come_under_their_names_with_their_side_files,
]);

/// Prints the name and the content of each file that a placeholder gives, and of all beside it.
fn list_side_files(site: &AnyEngine) {
    site.script(
        r#"set -e; for f in {{.inputs.one | path}} {{.inputs.many | path}} {{.inputs.by_key | path}}; do
             cd "${f%/*}"; for g in *; do echo "$g $(head -c 2 "$g")"; done
           done
           cat /var/inputs/many/* /var/inputs/by_key/k; head -c 2 /var/inputs/one
           test ! -L /var/inputs/one; test /var/inputs/many/0 -ef /var/inputs/.many/0/x.bam
           test ! -e {{.inputs.absent | path}}; test ! -e /var/inputs/absent"#,
        &format!(
            "{STDOUT}
             inputs.one = {{ type = 'Optional[File]', beside = ['.bai', '^.csi?'] }}
             inputs.many = {{ type = 'list[File]', beside = ['.bai'] }}
             inputs.by_key = {{ type = 'dict[str,File]', beside = ['^.csi?'] }}
             inputs.absent = {{ type = 'Optional[File]', beside = ['.bai'] }}"
        ),
    );
}

fn check_side_files(site: &AnyEngine, put: &dyn Fn(&str, &str), path: &dyn Fn(&str) -> String) {
    const ODD: &str = "it's $(odd) *.bam";
    list_side_files(site);
    put(ODD, &"o".repeat(LARGE));
    for (name, content) in [("a/x.bam", "a"), ("a/x.bam.bai", "ai"), ("a/x.csi", "ac"), ("b/x.bam", "b")] {
        put(name, content);
    }
    put(&format!("{ODD}.bai"), "oi");
    let arguments = [
        format!("one={}", path(ODD)),
        format!("many={}", json!([path("a/x.bam"), path("b/x.bam")])),
        format!("by_key={}", json!({"k": path("a/x.bam")})),
    ];
    let arguments = arguments.each_ref().map(String::as_str);
    site.call(&arguments).fails(2, &["input `many`", "b/x.bam.bai"]);
    put("b/x.bam.bai", "bi");
    assert_eq!(
        site.call(&arguments).json()["seen"],
        format!(
            "{ODD} oo\n{ODD}.bai oi\nx.bam a\nx.bam.bai ai\nx.bam b\nx.bam.bai bi\nx.bam a\nx.csi ac\nabaoo"
        )
    );
}

fn files_come_under_their_names_with_their_side_files(site: AnyEngine) {
    check_side_files(&site, &|name, content| _ = site.write(name, content), &str::to_owned);
}

fn objects_come_under_their_names_with_their_side_files(site: AnyEngine) {
    let site = need!(site.with_bucket());
    check_side_files(&site, &|key, content| _ = site.bucket().put(key, content), &|key| {
        site.bucket().uri(key)
    });
}

fn a_writable_file_is_one_private_copy_under_both_names(site: Site) {
    site.write("x.db", vec![b'a'; LARGE]).task(
        "f={{.inputs.f | path}}; printf b >>$f; touch $f.lock; basename $f; tail -c 2 I/f",
        &format!("{STDOUT}\ninputs.f = {{ type = 'File', writable = true }}"),
    );
    assert_eq!(site.call(&["f=x.db"]).json()["seen"], "x.db\nab");
    assert_eq!(site.read("x.db").len(), LARGE);
}

#[test]
fn equal_names_stay_equal_under_every_layout_and_renderer() {
    let site = Site::without_engine();
    site.write("a/x.fq.gz", "").write("b/x.fq.gz", "");
    for layout in ["DIRECT", "NAMED_DIR"] {
        for (renderer, placeholder) in [("flyte", "{{.inputs.@ | path}}"), ("jinja", "{{ inputs.@ }}")] {
            let command = ["one", "maybe", "many"].map(|name| placeholder.replace('@', name));
            let task = json!({
                "image": "a", "command": command, "renderer": renderer, "file_input_layout": layout,
                "inputs": {"one": "File", "maybe": "Optional[File]", "many": "list[File]"},
            });
            let inputs = ["one=a/x.fq.gz", "maybe=a/x.fq.gz", "many=a/x.fq.gz", "many=b/x.fq.gz"];
            let run = [&["run", "task.json", "--dry-run"][..], &inputs].concat();
            let argv = site.write("task.json", task.to_string()).run(&run).json()["argv"].to_string();
            assert_eq!(argv.matches("/x.fq.gz").count(), 4, "{layout} {renderer}: {argv}");
        }
    }
}

#[test]
fn nothing_is_at_the_path_of_a_file_or_dir_that_was_not_given() {
    let site = Site::without_engine();
    let inputs = "inputs = { f = 'Optional[File]', d = 'Optional[Dir]', l = 'list[Optional[File]]' }";
    site.write("x", "").wasi(
        "echo {{.inputs.f|path}} {{.inputs.d|path}} {{.inputs.l|path}} ; list /var/inputs -",
        &format!("{STDOUT}\n{inputs}"),
    );
    assert_eq!(
        site.call(&[r#"l=[null, "x"]"#]).json()["seen"],
        "/var/inputs/f /var/inputs/d /var/inputs/l/0 /var/inputs/.l/1/x\n\
         .l/\n.l/1/\n.l/1/x\ninputs.json\ninputs.pb\nl/\nl/1\n"
    );
}

#[test]
fn a_side_file_counts_for_the_cache_and_so_does_a_name_that_the_task_can_see() {
    let site = Site::without_engine();
    let is_hit = |file: &str| site.call(&[file, "n=1"]).ok().stderr.contains("cached result");
    let task = |steps, beside: &str| {
        let inputs = format!("inputs = {{ n = 'int', f = {{ type = 'File', beside = [{beside}] }} }}");
        site.wasi(steps, &format!("{inputs}\ncache = {{ behavior = 'auto', ignored_inputs = ['n'] }}"));
    };
    site.write("a", "1").write("b", "1");
    task("copy I/f -", "");
    assert_eq!([is_hit("f=a"), is_hit("f=b")], [false, true]);
    task("copy {{.inputs.f|path}} -", "'.i?'");
    assert_eq!([is_hit("f=a"), is_hit("f=b"), is_hit("f=a")], [false, false, true]);
    for content in ["1", "2"] {
        site.write("a.i", content);
        assert_eq!([is_hit("f=a"), is_hit("f=a")], [false, true]);
    }
}

#[test]
fn a_large_file_is_mounted_and_a_long_list_with_side_files_takes_no_mount_of_its_own() {
    let site = Site::without_engine();
    let inputs = "inputs.f = { type = 'list[File]', beside = ['.i'] }";
    site.shell_task("task.toml", "a", "cat {{.inputs.f | path}}", inputs);
    let names = Vec::from_iter((0..20).map(|index| index.to_string()));
    for name in &names {
        site.write(name, vec![0; LARGE]).write(format!("{name}.i"), "");
    }
    let sources = |names: &[String]| {
        let preview = site.call(&[&format!("f={}", json!(names)), "--dry-run"]).json();
        Vec::from_iter(preview["mounts"].as_array().unwrap()[2..].iter().map(|mount| mount["source"].clone()))
    };
    let first = json!(site.path("0").canonicalize().unwrap());
    assert_eq!((sources(&names[..1]), sources(&names)), (vec![first.clone(), first], vec![]));
}

#[test]
fn the_side_file_of_a_default_cannot_leave_the_tasks_folder() {
    let site = Site::without_engine();
    let task = "image = 'a'\ninputs.f = { type = 'File', default = 'x', beside = ['.i'] }";
    site.write("outside", "").write("task/x", "").write("task/t.toml", task);
    std::os::unix::fs::symlink("../outside", site.path("task/x.i")).unwrap();
    site.run(&["run", "task/t.toml", "--dry-run"]).fails(2, &["outside the task file's folder"]);
}
