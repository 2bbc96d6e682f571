//! The task's stdout and stderr.

use std::io::{BufRead, BufReader};

use rustix::process::Signal;
use serde_json::json;

use super::site::Site;
use crate::support::{Ran, signal, wait_for};

on_every_engine!(
    logs_are_live_and_an_interrupt_ends_the_task,
    the_saved_logs_are_exact,
    a_task_may_close_its_streams_and_go_on,
    a_pause_as_the_task_ends_never_cuts_a_result,
);

fn logs_are_live_and_an_interrupt_ends_the_task(site: Site) {
    let mut child = Ran::spawn(&mut site.task("echo ready; sleep 600", "").command(&[]));
    let mut lines = BufReader::new(child.stderr.as_mut().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap() == "ready"));
    signal(&child, Signal::INT);
    Ran::wait(child).fails(130, &[]);
    assert_eq!(site.containers(), [""; 0]);
    assert_eq!(site.last_record()["status"], "interrupted");
}

fn the_saved_logs_are_exact(site: Site) {
    let bytes: Vec<u8> = (0..=255).cycle().take(300_000).collect();
    site.write("bytes", &bytes)
        .task("cat I/f; printf 'no \\377end' >&2", "inputs.f = 'File'\nlocal_logs = false");
    assert!(!site.call(&["f=bytes"]).ok().stderr.contains('\u{fffd}'));
    let logs = site.stevo(&["logs", "last"]).output().unwrap();
    assert!(logs.stdout == bytes);
    assert_eq!(logs.stderr, b"no \xffend");
}

fn a_task_may_close_its_streams_and_go_on(site: Site) {
    site.task("echo first; exec >&- 2>&-; sleep 2; echo 1 >O/n", "outputs.n = 'int'");
    assert_eq!(site.call(&[]).json(), json!({"n": 1}));
}

fn a_pause_as_the_task_ends_never_cuts_a_result(site: Site) {
    // A little more than Docker and the socket hold, so that the task can end with the rest in a pipe.
    const BYTES: u64 = 1_290_000;
    let script = format!("echo ready >&2; until [ -e /tmp/go ]; do sleep 0.1; done; yes | head -c {BYTES}");
    site.task(&script, "local_logs = false\noutputs.o = { type = 'File', from = 'stdout' }");
    let child = site.start(&["--out", "out"]);
    let task = site.docker(&["ps", "--format", "{{.Names}}", "--filter", &site.container_filter()]);
    signal(&child, Signal::STOP);
    site.docker(&["exec", "-d", &task, "touch", "/tmp/go"]);
    // Where less is held, the task waits for its reader and does not end.
    let mut looks = 0..100;
    // Not `docker inspect`, which can wait for the paused reader too.
    let has_ended = || site.docker(&["ps", "--quiet", "--filter", &format!("name={task}")]).is_empty();
    wait_for("the task to end", || (looks.next().is_none() || has_ended()).then_some(()));
    signal(&child, Signal::CONT);
    let ran = Ran::wait(child);
    if ran.code == Some(0) {
        assert_eq!(site.path("out/o").metadata().unwrap().len(), BYTES);
    } else {
        ran.fails(1, &["may be missing"]);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_line_of_200_megabytes_passes_in_flat_memory() {
    use std::io::Read;

    const BYTES: u64 = 200_000_000;
    let site = need!(Site::local());
    // Compiling plugins would raise the peak.
    site.task("true", "").call(&["--dry-run"]).ok();
    site.task(&format!("dd if=/dev/zero bs=1000000 count={} 2>/dev/null; sleep 600", BYTES / 1_000_000), "");
    let mut child = Ran::spawn(&mut site.command(&[]));
    let mut shown = BufReader::new(child.stderr.as_mut().unwrap());
    shown.skip_until(b'\n').unwrap();
    assert_eq!(std::io::copy(&mut shown.take(BYTES), &mut std::io::sink()).unwrap(), BYTES);

    let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
    signal(&child, Signal::TERM);
    Ran::wait(child).fails(143, &[]);
    let peak =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")).unwrap();
    assert!(peak.parse::<u64>().unwrap() * 1024 < BYTES / 2, "{peak} kB");
    let log = format!("runs/{}/logs/attempt-1.stdout.log", site.last_record()["id"].as_str().unwrap());
    assert_eq!(site.home().join(log).metadata().unwrap().len(), BYTES);
}
