//! `runs`, `logs`, `shell`, `gc` and `doctor`.

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::{Value as Json, json};

use crate::docker::on_every_engine;
use crate::docker::site::Site;
use crate::support::{Ran, program, signal, wait_for, wrapped};

on_every_engine!(a_shell_has_the_runs_inputs_and_environment);

fn column(site: &Site, field: &str) -> Vec<Json> {
    site.run(&["runs", "--all", "--json"])
        .json()
        .as_array()
        .unwrap()
        .iter()
        .map(|run| run[field].clone())
        .collect()
}

#[test]
fn a_record_says_what_ran_and_how_it_ended() {
    let site = need!(Site::local());
    site.task("echo {{.inputs.n}} >O/o", "inputs.n = 'int'\noutputs.o = 'int'").call(&["n=4"]).ok();
    let record = site.last_record();
    for (field, value) in [
        ("/version", json!(2)),
        ("/status", json!("succeeded")),
        ("/task/image", json!(site.image)),
        ("/image_id", json!(site.docker(&["inspect", "-f", "{{.Id}}", &site.image]))),
        ("/inputs", json!({"n": 4})),
        ("/argv/2", json!("echo 4 >/var/outputs/o")),
        ("/attempts/0/exit_code", json!(0)),
        ("/outputs", json!({"o": 4})),
    ] {
        assert_eq!(record.pointer(field), Some(&value), "{field}");
    }
    assert!(record["started"].as_str() < record["finished"].as_str());
    assert!(record["plugins"].as_array().unwrap().iter().any(|plugin| plugin["name"] == "flyte"));
}

#[test]
fn runs_are_listed_newest_first_and_found_by_part_of_their_id() {
    let site = Site::without_engine();
    site.run(&["logs", "last"]).fails(2, &["there is no run"]);
    site.wasi("print out ; eprint err", "cache = 'auto'").call(&[]).ok();
    site.call(&[]).ok();
    let cached = site.run(&["logs", "last"]);
    assert_eq!([&cached.stdout, &cached.stderr], ["out", "err"]);
    site.wasi("print again ; exit 1", "retries = 1").call(&[]).fails(1, &[]);

    assert_eq!(column(&site, "status"), ["failed", "succeeded", "succeeded"]);
    let table = site.run(&["runs", "-n", "2"]);
    assert!(
        table.exits(0, &["1 older"]).stdout.lines().last().unwrap().contains("succeeded (cached)"),
        "{table}"
    );
    assert_eq!(site.run(&["logs", "last", "--attempt", "2"]).stdout, "again");
    let first = column(&site, "id").pop().unwrap();
    let first = first.as_str().unwrap();
    assert_eq!(site.run(&["logs", &first[first.len() - 8..]]).stdout, "out");
    site.run(&["runs", "2"]).fails(2, &["could be any of"]);
    site.run(&["logs", "../runs"]).fails(2, &["there is no run"]);
}

#[test]
fn a_run_is_listed_by_its_short_name_and_with_no_terminal_codes() {
    let site = Site::without_engine();
    site.wasi("echo", r#"name = "red\u001b[31m\u009b\u0007\r\t\ntask""#).call(&[]).ok();
    site.call(&["--short-name", "trial"]).ok();
    let listed = site.run(&["runs"]);
    let [_, short, named] = listed.ok().stdout.lines().collect::<Vec<_>>()[..] else { panic!("{listed}") };
    assert_eq!(short.split_whitespace().nth(1), Some("trial"));
    assert!(named.contains("red") && !named.contains(char::is_control), "{named:?}");
}

#[test]
fn a_damaged_or_later_record_hides_no_other() {
    let site = Site::without_engine();
    site.wasi("echo", "").call(&[]).ok();
    site.write("../home/runs/1/record.json", "{").write("../home/runs/2/record.json", r#"{"version": 99}"#);
    let listed = site.run(&["runs", "--json"]);
    assert_eq!(listed.exits(0, &["1/record.json", "a later stevo"]).json().as_array().unwrap().len(), 1);
}

fn a_shell_has_the_runs_inputs_and_environment(site: Site) {
    site.write("f", "file")
        .task("exit 1", "inputs = { f = 'File', n = 'int' }\nenv_vars.A = 'b'\nuser = 'worker'");
    site.call(&["f=f", "n=3", "--env", "C=d"]).fails(1, &[]);
    std::fs::remove_file(site.path("task.toml")).unwrap();
    let script = "cd /var/inputs; echo $(cat f n) $A $C $(id -u); echo aside >&2; exit 7";
    assert_eq!(
        site.run(&["shell", "last", "--", "sh", "-c", script]).exits(7, &["aside"]).stdout,
        "file3 b d 1234\n"
    );
    assert_eq!(Ran::with_stdin(&mut site.stevo(&["shell", "last"]), "echo $A").ok().stdout, "b\n");
    assert_eq!(column(&site, "id").len(), 1);
}

#[test]
fn a_shell_on_a_terminal_takes_its_size_and_keys_and_gives_it_back() {
    let (site, script) = (need!(Site::local()), need!(program("script")));
    site.task("true", "").call(&[]).ok();
    let session = "stty rows 31 cols 97; before=$(stty -g); \"$STEVO\" shell last; echo code $?; test $before = $(stty -g) && echo restored";
    let mut terminal = wrapped(
        &[
            "sh",
            "-c",
            r#"STEVO=$2 SHELL=/bin/sh exec "$0" -qc "$1" /dev/null"#,
            script.to_str().unwrap(),
            session,
        ],
        &site.stevo(&[]),
    );
    let screen = std::fs::File::create(site.path("screen")).unwrap();
    let mut child = terminal.stdin(Stdio::piped()).stdout(screen).spawn().unwrap();
    let mut keyboard = child.stdin.take().unwrap();
    let mut press = |keys: &str, then: &str| {
        keyboard.write_all(keys.as_bytes()).unwrap();
        wait_for(then, || site.read("screen").contains(then).then_some(()));
    };
    press("", "# ");
    press("until stty size | grep ^31; do sleep 0.1; done\r", "31 97");
    press("sh -c 'echo $((6*7))nd; exec sleep 600'\r", "42nd");
    press("\x03", "^C");
    press("exit 5\r", "restored");
    assert!(site.read("screen").contains("code 5"));
    child.wait().unwrap();
}

#[test]
fn a_shell_says_when_there_is_no_image_for_it() {
    let mut site = need!(Site::local());
    site.wasi("echo", "").call(&[]).ok();
    site.run(&["shell", "last"]).fails(2, &["only a run on Docker"]);
    site.derive(&format!("passing-{}", std::process::id()), &format!("ENV UNIQUE={}", site.home().display()));
    site.task("true", "").call(&[]).ok();
    site.docker(&["rmi", &site.image]);
    site.run(&["shell", "last"]).fails(2, &["has no image"]);
}

#[test]
fn gc_deletes_results_only_when_told_and_never_a_live_run_or_what_is_in_out() {
    let site = Site::without_engine();
    site.wasi("write O/f result", "cache = 'auto'\noutputs.f = 'File'").call(&["--out", "out"]).ok();
    let kept = site.call(&[]).json()["f"].as_str().unwrap().to_owned();
    let live = site.wasi("echo running ; sleep 600", "").start(&[]);
    let gc = |args: &[&str]| {
        // The compile cache is shared with other tests.
        let mut gc = site.stevo(&[&["gc", "--json"], args].concat());
        let counts = Ran::of(gc.env("STEVO_CACHE_DIR", site.path("own-cache"))).json();
        [counts["runs"].clone(), counts["cache_entries"].clone()]
    };
    assert_eq!(gc(&[]), [0, 0]);
    assert_eq!(gc(&["--older-than", "1d"]), [0, 0]);
    assert_eq!(gc(&["--older-than", "0", "--dry-run"]), [2, 1]);
    assert_eq!(site.read(&kept), "result");

    assert_eq!(gc(&["--older-than", "0"]), [2, 1]);
    assert!(!site.path(kept).exists());
    assert_eq!((site.read("out/f"), column(&site, "status")), ("result".to_owned(), vec![json!("running")]));
    signal(&live, rustix::process::Signal::TERM);
    Ran::wait(live).fails(143, &[]);

    std::os::unix::fs::symlink(site.home(), site.path("link")).unwrap();
    for out in ["../home/runs/mine", "link/cache/mine"] {
        site.wasi("echo", "").call(&["--out", out]).fails(2, &["`gc` would delete"]);
    }
}

#[test]
fn doctor_says_what_is_wrong_and_how_to_mend_it() {
    let site = need!(Site::local());
    let state = |command: &mut Command, subject: &str| {
        let findings: Vec<Json> = serde_json::from_str(&Ran::of(command).stdout).unwrap();
        findings.into_iter().find(|finding| finding["subject"] == subject).unwrap()
    };
    let doctor = || site.stevo(&["doctor", "--json"]);
    assert_eq!(state(&mut doctor(), "docker")["ok"], true);
    let nowhere = format!("unix://{}", site.path("none.sock").display());
    let docker = state(doctor().env("DOCKER_HOST", &nowhere), "docker");
    assert!(docker["ok"] == false && docker["detail"].as_str().unwrap().contains("start Docker"), "{docker}");
    let home = state(doctor().env("STEVO_HOME", site.write("file", "").path("file/home")), "home");
    assert!(home["ok"] == false && home["detail"].as_str().unwrap().contains("STEVO_HOME"), "{home}");
}

#[test]
fn a_wrong_config_is_refused_at_its_line() {
    let site = Site::without_engine();
    site.configure("[engine]\ntimeuot = 5");
    site.run(&["runs"]).fails(2, &["config.toml:2", "timeout"]);
}
