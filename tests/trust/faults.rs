//! No fault gives a false success, a hang, or half a result.

use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Stdio};
use std::time::Instant;

use rustix::process::Signal;
use serde_json::json;

use crate::docker::on_every_engine;
use crate::docker::private::{PrivateEngine, root};
use crate::docker::relay::Fault;
use crate::docker::site::Site;
use crate::support::{Ran, after, files_in, signal, wait_for, wrapped};

const SIGNALS: [(Signal, i32); 2] = [(Signal::INT, 130), (Signal::TERM, 143)];
const RESULT: &str = "cache = 'auto'\noutputs.f = 'File'";

fn kill(mut child: Child) {
    child.kill().and_then(|()| child.wait()).unwrap();
}

#[track_caller]
fn assert_no_result(site: &Site) {
    assert_eq!([files_in(&site.path("out")), files_in(&site.home().join("cache"))].concat(), [""; 0]);
}

#[test]
fn a_signal_at_any_request_to_the_engine_leaves_nothing() {
    let site = need!(Site::remote());
    let requests = [
        "GET /images/",
        "/containers/create",
        "PUT /containers/",
        "/attach",
        "/start",
        "/archive?path=%2Fvar%2Foutputs",
    ];
    for (request, (sent, code)) in requests.into_iter().zip(SIGNALS.into_iter().cycle()) {
        // A creation is seen through, so that its container can be removed. Its task is endless, and the
        // other requests stay held, so no run ends first however late the signal is handled.
        let is_seen_through = request == "/containers/create";
        site.task(if is_seen_through { "sleep 600" } else { "echo result >O/f" }, RESULT);
        site.relay().on(request, Fault::Hold);
        let child = Ran::spawn(&mut site.command(&["--out", "out"]));
        site.relay().wait_until_held();
        signal(&child, sent);
        if is_seen_through {
            std::thread::sleep(std::time::Duration::from_millis(300));
            site.relay().mend();
        }
        Ran::wait(child).fails(code, &[]);
        site.relay().mend();
        assert_eq!(site.containers(), [""; 0], "{request}");
        assert_eq!(files_in(&site.path("out")), [""; 0], "{request}");
    }
}

#[test]
fn a_signal_ends_reading_hashing_running_and_waiting_to_retry() {
    let site = Site::without_engine();
    std::fs::File::create(site.path("huge")).unwrap().set_len(1 << 40).unwrap();
    for (sent, code) in SIGNALS {
        for (steps, keys, args, sign) in [
            ("echo", "cache = 'auto'\ninputs.f = 'File'", "f=huge", "project/huge"),
            ("write O/f x ; eprint running ; spin", RESULT, "--force", "\nrunning"),
            ("write O/f x ; eprint running ; sleep 600", RESULT, "--force", "\nrunning"),
            ("exit 1", "retries = { count = 1, backoff.base = 600 }", "--force", "trying again"),
        ] {
            let log = std::fs::File::create(site.path("log")).unwrap();
            let child =
                site.wasi(steps, keys).command(&[args, "-vv", "--out", "out"]).stderr(log).spawn().unwrap();
            wait_for(sign, || site.read("log").contains(sign).then_some(()));
            signal(&child, sent);
            Ran::wait(child).fails(code, &[]);
            assert_eq!(site.last_record()["status"], "interrupted");
            assert_no_result(&site);
        }

        let mut child = Ran::spawn(site.command(&["--inputs", "-"]).stdin(Stdio::piped()));
        let mut stdin = child.stdin.take().unwrap();
        // More than a pipe holds, so stevo is reading by the time it is written.
        std::io::Write::write_all(&mut stdin, &vec![b' '; 1 << 20]).unwrap();
        signal(&child, sent);
        Ran::wait(child).fails(code, &[]);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_closed_terminal_ends_the_run_unless_it_is_under_nohup() {
    let site = Site::without_engine();
    site.wasi("echo running ; sleep 600", "");
    for (disposition, code) in [("--default-signal=HUP", 129), ("--ignore-signal=HUP", 143)] {
        let before = files_in(&site.home().join("runs")).len();
        let child = Ran::spawn(&mut wrapped(&["env", disposition], &site.command(&[])));
        wait_for("the task", || (files_in(&site.home().join("runs")).len() > before + 1).then_some(()));
        signal(&child, Signal::HUP);
        if code != 129 {
            std::thread::sleep(std::time::Duration::from_millis(200));
            signal(&child, Signal::TERM);
        }
        Ran::wait(child).fails(code, &[]);
    }
}

fn the_next_command_removes_an_orphan_and_no_live_container(site: Site) {
    let live = site.task("echo running; sleep 600", "").start(&[]);
    let own = site.containers();
    kill(site.start(&[]));
    assert_eq!(site.containers().len(), 2 * own.len());

    // A copy of the store knows nothing of which runs are alive.
    let copy = site.path("copy");
    Ran::of(std::process::Command::new("cp").arg("-a").arg(site.home()).arg(&copy)).ok();
    Ran::of(site.stevo(&["runs"]).env("STEVO_HOME", copy)).ok();
    assert_eq!(site.containers().len(), 2 * own.len());

    let runs = site.run(&["runs", "--json"]).json();
    assert_eq!([&runs[0]["status"], &runs[1]["status"]], ["interrupted", "running"]);
    assert_eq!(site.containers(), own);
    signal(&live, Signal::TERM);
    Ran::wait(live).fails(143, &[]);
}

on_every_engine!(the_next_command_removes_an_orphan_and_no_live_container);

#[test]
fn a_container_that_is_made_after_its_command_was_killed_is_removed_too() {
    let site = need!(Site::remote());
    site.relay().on("/containers/create", Fault::Hold);
    let child = Ran::spawn(&mut site.task("true", "").command(&[]));
    site.relay().wait_until_held();
    kill(child);
    site.run(&["runs"]).ok();
    site.relay().mend();
    wait_for("the late container", || site.containers().pop());
    site.run(&["runs"]).ok();
    assert_eq!(site.containers(), [""; 0]);
}

#[test]
fn an_engine_that_dies_is_no_success() {
    let engine = need!(PrivateEngine::docker());
    let mut site = need!(Site::on(&engine));
    let child = site.task("echo half >O/f; echo running; sleep 600", RESULT).start(&[
        "--out",
        "out",
        "--retries",
        "3",
    ]);
    site.image.clear();
    drop(engine);
    Ran::wait(child).fails(3, &[site.host.as_ref().unwrap()]);
    assert_no_result(&site);
    assert_eq!(site.last_record()["status"], "failed");
}

#[test]
fn an_engine_that_falls_silent_is_given_up() {
    let site = need!(Site::relayed());
    site.configure("engine.timeout = 2");
    let child = site.task("echo running; sleep 600", "").start(&[]);
    site.relay().on("/_ping", Fault::Hold);
    Ran::wait(child).fails(3, &["cannot reach the Docker engine"]);
    site.relay().mend();
    wait_for("the clean-up", || site.run(&["runs"]).code.filter(|_| site.containers().is_empty()));
}

#[test]
fn output_that_is_cut_off_is_never_taken_for_the_whole() {
    let site = need!(Site::relayed());
    site.task("echo half; sleep 30; echo rest", "outputs.said = { type = 'str', from = 'stdout' }");
    let child = site.start(&[]);
    site.relay().cut_streams();
    Ran::wait(child).fails(3, &["cut off"]);
}

#[test]
fn a_full_disk_is_an_error_wherever_it_is_met() {
    need!(root());
    let site = need!(Site::local());
    std::fs::create_dir_all(site.path("small")).unwrap();
    let on_small_disk = |home: &str, out: &str, then: &str| {
        let mut command = site.command(&["--quiet", "--out", out]);
        command.env("STEVO_HOME", site.path(home));
        let script =
            format!(r#"mount -t tmpfs -o size=2m tmpfs small; "$@"; status=$?; {then}; exit $status"#);
        Ran::of(&mut wrapped(&["unshare", "--mount", "sh", "-c", &script, "sh"], &command))
    };
    let gc = r#""$1" gc --older-than 0 >&2 && df small | grep -q ' [0-9]%' && echo freed >&2"#;
    let gc = format!("STEVO_CACHE_DIR=own; {gc}");

    site.wasi("flood - 4", RESULT);
    on_small_disk("small", "out", &gc).fails(3, &["No space left", "freed"]);
    site.wasi("flood O/f 4", RESULT);
    on_small_disk("small", "out", &gc).fails(3, &["freed"]);
    site.task("head -c 4000000 /dev/zero >O/f", RESULT);
    on_small_disk("small", "out", "true").fails(3, &["No space left"]);
    assert_no_result(&site);

    site.wasi("flood O/f 4", RESULT);
    on_small_disk("../home", "small/out", "find small -type f").fails(3, &["No space left", "is kept in"]);
}

#[test]
fn a_tool_that_ignores_a_full_disk_does_not_succeed() {
    let engine = need!(PrivateEngine::docker());
    let site = need!(Site::on(&engine));
    site.task("head -c 4000000 /dev/zero >O/f 2>/dev/null; true", RESULT);
    let mut command = site.command(&["--out", "out"]);
    // Among the engine's own mounts, so that both see the same small disk.
    let enter = [
        "nsenter",
        &engine.mounts(),
        "--wd=/",
        "sh",
        "-c",
        r#"cd "$0" && mount -t tmpfs -o size=2m tmpfs ../home && exec "$@""#,
    ];
    std::fs::create_dir_all(site.home()).unwrap();
    command = wrapped(&[&enter[..], &[site.path("").to_str().unwrap()]].concat(), &command);
    Ran::of(&mut command).fails(3, &["is full"]);
    assert_no_result(&site);
}

#[test]
fn a_closed_stdout_is_an_error_that_says_where_the_result_is_and_a_closed_stderr_is_none() {
    let site = Site::without_engine();
    site.wasi("flood - 1 ; write O/n 1", "outputs.n = 'int'");
    let closed = || std::io::pipe().unwrap().1;
    Ran::wait(site.command(&[]).stdout(closed()).stderr(Stdio::piped()).spawn().unwrap())
        .fails(3, &["stdout", "stevo runs"]);
    assert_eq!(site.last_record()["outputs"], json!({"n": 1}));
    let ran = Ran::wait(site.command(&["-v"]).stderr(closed()).stdout(Stdio::piped()).spawn().unwrap());
    assert_eq!(ran.json(), json!({"n": 1}));
    Ran::of(&mut after("exec >/dev/full", &site.command(&["-q"]))).fails(3, &["No space left"]);
}

#[test]
fn two_hundred_runs_killed_at_random_leave_a_readable_store_and_no_wrong_hit() {
    let site = Site::without_engine();
    site.wasi(
        "mkdir O/d ; copy I/n O/d/n ; flood O/d/bulk 1 ; copy I/n O/n ; echo done",
        "cache = 'auto'\ninputs.n = 'int'\noutputs = { n = 'int', d = 'Dir' }",
    );
    let call = |n: u32, out: &str| site.command(&[&format!("n={n}"), "--out", out]);
    let assert_whole = |n: u32, out: &str| {
        assert_eq!(
            (site.read(format!("{out}/d/n")), site.read(format!("{out}/d/bulk")).len()),
            (n.to_string(), 1 << 20)
        );
    };
    let (mut random, mut killed) = (fastrand::Rng::with_seed(4), 0);
    for n in 0..50 {
        // Timed afresh, so that the kills span a run however busy the machine is.
        let began = Instant::now();
        Ran::of(&mut call(1000 + n, &format!("timed/{n}"))).ok();
        let span = began.elapsed();
        for attempt in 0..4 {
            let out = format!("killed/{n}-{attempt}");
            let mut child = Ran::spawn(&mut call(n, &out));
            std::thread::sleep(span.mul_f64(random.f64()));
            child.kill().unwrap();
            killed += u32::from(child.wait().unwrap().signal().is_some());
            if site.path(&out).join("d").exists() {
                assert_whole(n, &out);
            }
        }
        let out = format!("after/{n}");
        assert_eq!(Ran::of(&mut call(n, &out)).json()["n"], n);
        assert_whole(n, &out);
    }
    assert!(killed > 20, "{killed}");
    let listed = site.run(&["runs", "--all", "--json"]);
    assert_eq!(listed.stderr, "");
    assert!(
        listed
            .json()
            .as_array()
            .unwrap()
            .iter()
            .all(|run| run["status"] != "running" && run["status"] != "failed")
    );
    assert!(!files_in(&site.path("killed")).iter().any(|file| file.contains(".stevo")));
    assert!(files_in(&site.home().join("work")).iter().all(|file| file.starts_with(".tmp")));
}
