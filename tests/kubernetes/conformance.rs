//! One task file gives the same results on every engine.

use serde_json::json;

use super::site::{Site, numbered, on_engines, outputs};
use crate::support::Ran;

on_engines!(all: docker kubernetes wasi => [
    values_files_and_folders_go_in_and_come_out,
    streams_are_outputs_byte_for_byte_and_kept_apart,
    a_failure_gives_its_code_and_its_log_after_its_retries,
    a_missing_output_is_named,
    a_task_that_overruns_is_stopped,
    a_map_keeps_its_order_and_resumes_only_what_failed,
    the_cache_answers_until_an_input_changes,
]);
on_engines!(containers: docker kubernetes => [
    links_are_followed_only_to_inputs_and_outputs,
    a_child_that_runs_out_of_memory_fails_the_task,
    a_user_who_is_not_root_can_change_only_writable_inputs,
]);
on_engines!(scripts: kubernetes => [a_script_runs_as_on_docker]);

const HOSTILE: &str = "5' \"UTR\" $(HOME) $$ `id` \\ é";

fn values_files_and_folders_go_in_and_come_out(site: Site) {
    site.task(
        "cd /var/outputs; printf %s {{.inputs.word}} >word; printf %s \"$NOTE\" >note; cp /var/inputs/n n; \
         cp /var/inputs/big big; mkdir -p tree/empty; cp /var/inputs/dir/sub/é tree/leaf; \
         cd /var/inputs; find . -mindepth 1 \\( -type d -exec echo {}/ \\; -o -print \\) | cut -c3- | sort >/var/outputs/seen",
        "write /var/outputs/word {{.inputs.word}} ; getenv NOTE /var/outputs/note ; copy /var/inputs/n /var/outputs/n ; \
         copy /var/inputs/big /var/outputs/big ; mkdir /var/outputs/tree/empty ; \
         copy /var/inputs/dir/sub/é /var/outputs/tree/leaf ; list /var/inputs /var/outputs/seen",
        r#"env_vars = { NOTE = "$(HOME) costs $$5" }
           inputs = { word = "str", n = "int", big = "File", dir = "Dir" }
           outputs = { word = "str", note = "str", n = "int", big = "File", tree = "Dir", seen = "str", none = "Optional[int]" }"#,
    );
    let big = numbered(3 << 20);
    site.write("big", &big).write("dir/sub/é", "leaf");
    std::fs::create_dir(site.path("dir/hollow")).unwrap();
    let ran = site.call(&[&format!("word={HOSTILE}"), "n=-7", "big=big", "dir=dir", "--out", "out"]);
    assert_eq!(
        ran.json(),
        json!({
            "word": HOSTILE, "note": "$(HOME) costs $$5", "n": -7, "big": site.path("out/big"), "tree": site.path("out/tree"),
            "seen": "big\ndir/\ndir/hollow/\ndir/sub/\ndir/sub/é\ninputs.json\ninputs.pb\nn\nword\n", "none": null,
        })
    );
    assert!(site.read("out/big") == big);
    assert_eq!(site.read("out/tree/leaf"), "leaf");
    assert!(site.path("out/tree/empty").is_dir());
}

fn streams_are_outputs_byte_for_byte_and_kept_apart(site: Site) {
    site.task(
        "printf warned >&2; cat /var/inputs/data; printf end >/dev/stdout",
        "eprint warned ; copy /var/inputs/data - ; print end",
        r#"local_logs = false
           inputs = { data = "File" }
           outputs = { out = { type = "File", from = "stdout" }, err = { type = "str", from = "stderr" } }"#,
    );
    // More than a node keeps of a log.
    let data: Vec<u8> = (0..12 << 20).map(|at: u32| (at % 251) as u8).collect();
    site.write("data", &data);
    assert_eq!(site.call(&["data=data", "--out", "out"]).json()["err"], "warned");
    assert!(std::fs::read(site.path("out/out")).unwrap() == [&data, b"end".as_slice()].concat());
}

fn a_failure_gives_its_code_and_its_log_after_its_retries(site: Site) {
    site.task(
        "echo 1 >/var/outputs/n; printf no-such-%s sample >&2; exit 7",
        "write /var/outputs/n 1 ; eprint no-such- ; eprint sample ; exit 7",
        "retries = 1\noutputs = { n = \"int\" }",
    );
    site.call(&[])
        .fails(1, &["exited with code 7", "its stderr ends", "no-such-sample", "attempt 2", "is kept in"]);
}

fn a_missing_output_is_named(site: Site) {
    site.task("echo 1 >/var/outputs/n.txt", "write /var/outputs/n.txt 1", "outputs = { n = \"int\" }");
    site.call(&[]).fails(1, &["output `n` is missing", "file = \"n.txt\""]);
}

fn a_task_that_overruns_is_stopped(site: Site) {
    site.task("sleep 900", "sleep 900", "timeout = 1").call(&[]).fails(1, &["timed out after 1s"]);
}

fn a_map_keeps_its_order_and_resumes_only_what_failed(site: Site) {
    site.task(
        "echo {{.inputs.code}} >/var/outputs/code; echo {{.inputs.n}} >/var/outputs/n; exit {{.inputs.code}}",
        "write /var/outputs/n {{.inputs.n}} ; exit {{.inputs.code}}",
        "inputs = { n = \"int\", code = \"int\" }\noutputs = { n = \"int\" }",
    );
    let first = Ran::of(&mut site.map("n,code\n1,0\n2,3\n3,0\n", &[]));
    assert_eq!(outputs(first.exits(1, &["code 3"]), "n"), [json!(1), json!(null), json!(3)]);
    let second = Ran::of(&mut site.map("n,code\n1,0\n2,0\n3,0\n", &["--resume"]));
    assert_eq!(outputs(second.exits(0, &["2 reused"]), "n"), [1, 2, 3]);
}

fn the_cache_answers_until_an_input_changes(site: Site) {
    site.task(
        "cp /var/inputs/text /var/outputs/text",
        "copy /var/inputs/text /var/outputs/text",
        "cache = \"auto\"\ninputs = { text = \"File\" }\noutputs = { text = \"str\" }",
    );
    for (text, is_hit) in [("one", false), ("one", true), ("two", false)] {
        site.write("text", text);
        let ran = site.call(&["text=text"]);
        assert_eq!((&ran.json()["text"], ran.stderr.contains("cache")), (&json!(text), is_hit), "{ran}");
    }
}

fn links_are_followed_only_to_inputs_and_outputs(site: Site) {
    site.script(
        "cd /var/outputs; echo own >other; case {{.inputs.to}} in pipe) mkfifo o;; *) ln -s {{.inputs.to}} o;; esac",
        "inputs = { to = \"str\" }\noutputs = { o = \"str\" }",
    );
    let ran =
        Ran::of(&mut site.map("to\nother\n/var/inputs/to\n/etc/passwd\n../../stevo/complete\npipe\n", &[]));
    assert_eq!(
        outputs(&ran, "o"),
        [json!("own\n"), json!("/var/inputs/to"), json!(null), json!(null), json!(null)]
    );
    ran.exits(1, &["leads outside", "is a pipe"]);
}

fn a_child_that_runs_out_of_memory_fails_the_task(site: Site) {
    site.script("dd if=/dev/zero of=/dev/null bs=200M count=1; sleep 1", "resources = { memory = \"32Mi\" }");
    site.call(&[]).fails(1, &["ran out of memory", "32Mi"]);
}

fn a_script_runs_as_on_docker(site: Site) {
    crate::scripts::engines::check_script(&site, super::cluster::BUSYBOX, |args| site.call(args));
}

fn a_user_who_is_not_root_can_change_only_writable_inputs(site: Site) {
    site.script(
        "cd /var/outputs; umask 077; echo $(id -u):$(id -g) $(pwd -P) >who; echo more >>/var/inputs/open; \
         ln -s /var/inputs/open open; ! echo more >>/var/inputs/shut",
        r#"user = "1234:55"
           inputs = { open = { type = "File", writable = true }, shut = "File" }
           outputs = { who = "str", open = "str" }"#,
    );
    site.write("text", "some ");
    assert_eq!(
        site.call(&["open=text", "shut=text"]).json(),
        json!({ "who": "1234:55 /var/outputs\n", "open": "some more\n" })
    );
    assert_eq!(site.read("text"), "some ");
}
