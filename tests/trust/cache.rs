//! A hit is never stale, and a miss can say why.

use std::fs;
use std::io::{Read, Write};
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::json;

use crate::docker::site::{LARGE, Site};
use crate::support::{Ran, files_in, program, repo, signal};

const COPY: &str = "cache = 'auto'\ninputs.f = 'File'\noutputs.o = 'File'";

#[track_caller]
fn hit(site: &Site, args: &[&str]) -> Ran {
    let ran = site.call(args);
    ran.exits(0, &["cached result of run"]);
    ran
}

#[track_caller]
fn miss(site: &Site, args: &[&str], why: &str) -> Ran {
    let ran = site.call(&[args, &["--verbose"]].concat());
    assert!(!ran.exits(0, &[&format!("cache miss: {why}")]).stderr.contains("cached result"), "{ran}");
    ran
}

fn result(site: &Site, ran: &Ran) -> String {
    site.read(ran.json()["o"].as_str().unwrap())
}

#[test]
fn whatever_can_change_a_result_is_a_miss_that_says_so() {
    let site = Site::without_engine();
    let keys = "cache = 'auto'\ninputs = { f = 'File', n = { type = 'int', default = 1 } }\n";
    site.write("a", "1").write("b", "1").wasi("echo", keys);
    miss(&site, &["f=a"], "no result of this task is stored");
    hit(&site, &["f=b", "n=01", "--retries", "2", "--timeout", "99", "--memory", "64Mi"]);
    miss(&site, &["f=a", "n=2"], "input `n` changed");
    site.write("a", "2");
    miss(&site, &["f=a", "n=2"], "input `f` changed");

    let mut keys = keys.to_owned();
    for (key, value) in [
        ("env_vars", "{ A = 'b' }"),
        ("workdir", "'/var/outputs'"),
        ("arguments", "['more']"),
        ("outputs", "{ o = 'Optional[str]' }"),
        ("file_input_layout", "'NAMED_DIR'"),
    ] {
        keys += &format!("{key} = {value}\n");
        miss(site.wasi("echo", &keys), &["f=a", "n=2"], &format!("`{key}`"));
    }
    site.write("renamed", "2");
    miss(&site, &["f=renamed", "n=2"], "input `f` changed");
    miss(site.wasi("echo again", &keys), &["f=renamed", "n=2"], "`command` changed");
    let other_build = repo("tests/fixtures/toolbox-p1.wasm");
    miss(&site, &["f=renamed", "n=2", "--image", other_build.to_str().unwrap()], "`image` changed");
    hit(site.wasi("echo again", &format!("{keys}description = 'New words'")), &["f=renamed", "n=2"]);
}

#[test]
fn a_changed_plugin_or_secret_is_a_miss() {
    let site = Site::without_engine();
    let mut plugin = fs::read(repo("examples/plugins/lines.wasm")).unwrap();
    site.write("plugins/lines.wasm", &plugin).write("token", "first-token");
    site.wasi("write O/o a", "cache = 'auto'\nsecrets = ['token']\noutputs.o = 'lines'");
    let args = ["--secret", "token=@token"];
    site.call(&args).ok();
    assert_eq!(hit(&site, &args).json(), json!({"o": ["a"]}));
    miss(site.write("token", "second-token"), &args, "a secret changed");
    // A custom section called `x`.
    plugin.extend(b"\0\x02\x01x");
    miss(site.write("plugins/lines.wasm", plugin), &args, "plugin `lines` changed");
}

#[test]
fn a_tag_that_moves_is_a_miss() {
    let mut site = need!(Site::local());
    let (base, name) = (site.image.clone(), format!("moving-{}", std::process::id()));
    for version in [1, 2] {
        site.image.clone_from(&base);
        site.derive(&name, &format!("ENV VERSION={version}"));
        site.task("echo $VERSION >O/v", "cache = 'auto'\noutputs.v = 'int'");
        let why = if version == 1 { "no result" } else { "`image` changed" };
        assert_eq!(miss(&site, &[], why).json(), json!({ "v": version }));
        assert_eq!(hit(&site, &[]).json(), json!({ "v": version }));
    }
    site.docker(&["rmi", &site.image]);
}

#[test]
fn a_hit_gives_every_type_back_as_it_was() {
    let site = Site::without_engine();
    let outputs = [
        ("int", "9007199254740993"),
        ("float", "nan"),
        ("list[float]", "[1,0.1,1e300]"),
        ("str", "NaN"),
        ("datetime", "2024-01-02T03:04:05.000006+05:30"),
        ("timedelta", "-1h30m"),
        ("dict", r#"{"b":1.0,"a":[null,18446744073709551615]}"#),
        ("Optional[bool]", "no"),
    ];
    let steps = outputs.iter().enumerate().map(|(index, (_, text))| format!("write O/o{index} {text} ; "));
    let keys = outputs.iter().enumerate().map(|(index, (ty, _))| format!("outputs.o{index} = '{ty}'\n"));
    site.wasi(&(steps.collect::<String>() + "echo"), &(keys.collect::<String>() + "cache = 'auto'"));
    assert_eq!(site.call(&[]).ok().stdout, hit(&site, &[]).stdout);
}

#[test]
fn a_hit_tells_a_number_that_is_not_finite_from_its_name_in_a_table_or_a_dict() {
    let site = Site::without_engine();
    site.write("t", "name,x\nNaN,NaN\n").write("d", r#"{"a": [-Infinity, "-Infinity"]}"#).wasi(
        "copy I/t O/t ; copy I/d O/d",
        "cache = 'auto'\ninputs = { t = 'File', d = 'File' }\n\
         outputs = { t = { type = 'csv', options.columns.x = 'float' }, d = 'dict' }",
    );
    let args = ["t=t", "d=d", "--format", "toml"];
    let expected = "t = [{ name = \"NaN\", x = nan }]\nd = { a = [-inf, \"-Infinity\"] }\n";
    assert_eq!(site.call(&args).ok().stdout, expected);
    assert_eq!(hit(&site, &args).stdout, expected);
}

#[test]
fn a_large_input_is_hashed_once_yet_an_edit_that_keeps_size_and_time_is_seen() {
    let site = need!(Site::local());
    site.write("large", vec![b'a'; LARGE]);
    site.task("head -c 1 I/f >O/o", &format!("{COPY}\ninputs.n = 'int'"));
    // A hash is remembered only once the clock has moved on from the file's last change.
    std::thread::sleep(Duration::from_millis(50));
    let hashings = |n| {
        let ran = site.call(&["f=large", n, "-vv"]);
        (
            result(&site, &ran),
            ran.stderr.matches(&format!("hashing {}", site.path("large").display())).count(),
        )
    };
    assert_eq!(hashings("n=1"), ("a".into(), 1));
    assert_eq!(hashings("n=1"), ("a".into(), 0));
    assert_eq!(hashings("n=2"), ("a".into(), 0));

    let modified = site.path("large").metadata().unwrap().modified().unwrap();
    site.write("large", vec![b'b'; LARGE]);
    fs::File::open(site.path("large")).unwrap().set_modified(modified).unwrap();
    assert_eq!(hashings("n=1").0, "b");
}

#[test]
fn an_edit_through_a_memory_map_is_seen() {
    let (site, python) = (need!(Site::local()), need!(program("python3")));
    // Not in the project's folder, which may be on tmpfs.
    let file = tempfile::NamedTempFile::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    fs::write(&file, vec![b'.'; LARGE]).unwrap();
    let script = "import mmap, sys, time\nfile = open(sys.argv[1], 'r+b')\npages = mmap.mmap(file.fileno(), 0)\n\
                  while text := sys.stdin.readline():\n pages[0] = ord(text[0]); time.sleep(0.05); print(flush=True)";
    let mut editor =
        Ran::spawn(Command::new(python).args(["-c", script]).arg(file.path()).stdin(Stdio::piped()));
    site.task("head -c 1 I/f >O/o", &format!("{COPY}\nuser = 'root'"));
    for letter in ["a", "b"] {
        writeln!(editor.stdin.as_mut().unwrap(), "{letter}").unwrap();
        editor.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        assert_eq!(result(&site, &site.call(&[&format!("f={}", file.path().display())])), letter);
    }
    drop(editor.stdin.take());
    Ran::wait(editor).ok();
}

#[test]
fn an_input_that_is_edited_during_the_run_leaves_no_entry_even_if_the_edit_is_undone() {
    let site = need!(Site::local());
    site.write("d/f", "first").task(
        "echo waiting; until grep -q second I/d/f; do sleep 0.1; done; cp I/d/f O/o; echo seen >&2; until grep -q first I/d/f; do sleep 0.1; done",
        "cache = 'auto'\ninputs.d = 'Dir'\noutputs.o = 'str'",
    );
    let child = site.start(&["d=d"]);
    site.write("d/f", "second");
    crate::support::wait_for("the task", || {
        site.run(&["logs", "last"]).stderr.contains("seen").then_some(())
    });
    site.write("d/f", "first");
    Ran::wait(child).fails(1, &["input `d` changed while the task ran"]);
    assert_eq!(files_in(&site.home().join("index")), [""; 0]);
}

#[test]
fn nothing_done_to_a_returned_file_reaches_the_cache() {
    let site = Site::without_engine();
    site.write("f", "true").wasi("copy I/f O/o", COPY).call(&["f=f", "--out", "first"]).ok();
    site.write("first/o", "lies");
    hit(&site, &["f=f", "--out", "second"]);
    assert_eq!(site.read("second/o"), "true");
    fs::remove_file(site.write("second/o", "lies").path("second/o")).unwrap();
    assert_eq!(result(&site, &hit(&site, &["f=f"])), "true");
}

#[test]
fn a_damaged_entry_is_a_miss_and_is_mended() {
    let site = Site::without_engine();
    site.write("f", "true").wasi("copy I/f O/o", COPY).call(&["f=f"]).ok();
    for (folder, why) in [("objects", "the stored result"), ("runs", "no result"), ("index", "no result")] {
        for file in files_in(&site.home().join(folder)).iter().map(|file| site.home().join(folder).join(file))
        {
            fs::remove_file(&file).and_then(|()| fs::write(&file, "lies")).unwrap();
        }
        assert_eq!(result(&site, &miss(&site, &["f=f"], why)), "true");
        assert_eq!(result(&site, &hit(&site, &["f=f"])), "true");
    }
}

#[test]
fn the_policy_says_what_counts() {
    let site = Site::without_engine();
    let task = |word: &str, cache: &str| {
        site.wasi(
            &format!("write O/o {word}"),
            &format!("{cache}\ninputs.threads = 'int'\noutputs.o = 'str'"),
        )
    };
    for (cache, flag) in [("", "-v"), ("cache = 'disable'", "-v"), ("cache = 'auto'", "--no-cache")] {
        assert!(!task("a", cache).call(&["threads=1", flag]).ok().stderr.contains("cached result"));
    }
    miss(&site, &["threads=1"], "the stored result was not cached");
    task("a", "cache.ignored_inputs = ['threads']").call(&["threads=1"]).ok();
    hit(&site, &["threads=2"]);
    assert!(!site.call(&["threads=1", "--no-cache"]).ok().stderr.contains("cached result"));

    let version = |version| format!("cache = {{ behavior = 'override', version_override = '{version}' }}");
    task("a", &version(1)).call(&["threads=1"]).ok();
    assert_eq!(hit(task("b", &version(1)), &["threads=1"]).json()["o"], "a");
    miss(&site, &["threads=2"], "input `threads`");
    assert_eq!(miss(task("b", &version(2)), &["threads=2"], "`version_override`").json()["o"], "b");
}

#[test]
fn equal_serialized_calls_run_once() {
    let site = Site::without_engine();
    site.wasi("sleep 1 ; write O/o 1", "cache.serialize = true\noutputs.o = 'int'");
    let calls: Vec<_> = (0..4).map(|_| Ran::spawn(&mut site.command(&[]))).collect();
    let ran = calls.into_iter().map(Ran::wait).inspect(|ran| assert_eq!(ran.json(), json!({"o": 1})));
    assert_eq!(ran.filter(|ran| ran.stderr.contains("cached result")).count(), 3);
}

#[test]
fn a_call_that_waits_its_turn_can_be_interrupted_and_outlives_a_killed_one() {
    use std::io::BufRead;
    let site = Site::without_engine();
    site.wasi("echo running ; sleep 600", "cache.serialize = true");
    let mut first = site.start(&[]);
    let waiter = |args| {
        let mut child = Ran::spawn(&mut site.command(args));
        let mut lines = std::io::BufReader::new(child.stderr.as_mut().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap().contains("waiting for an equal call")));
        child
    };
    let (second, third) = (waiter(&[]), waiter(&["--timeout", "0.1"]));
    signal(&second, rustix::process::Signal::INT);
    Ran::wait(second).fails(130, &[]);
    first.kill().and_then(|()| first.wait()).unwrap();
    Ran::wait(third).fails(1, &["timed out"]);
}
