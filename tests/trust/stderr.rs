//! What stevo itself writes to stderr.

use crate::docker::site::Site;
use crate::support::Ran;

#[test]
fn a_quiet_run_that_succeeds_writes_nothing() {
    let site = Site::without_engine();
    site.wasi("echo out ; eprint err ; write O/n 1", "cache = 'auto'\noutputs.n = 'int'");
    for _ in ["run", "cached"] {
        let ran = site.call(&["--quiet"]);
        assert_eq!((&*ran.ok().stdout, &*ran.stderr), ("{\"n\": 1}\n", ""));
    }
}

#[test]
fn a_pipe_gets_no_colour() {
    let site = Site::without_engine();
    for (steps, keys, code, words) in [
        ("echo", "user = 'a'", 0, "does not apply"),
        ("exit 1", "retries = 1", 1, "error"),
        ("echo", "retriez = 1", 2, "3 | retriez = 1"),
    ] {
        let mut command = site.wasi(steps, keys).command(&["-vv"]);
        let ran = Ran::of(command.env("TERM", "xterm").env_remove("NO_COLOR").env_remove("CLICOLOR_FORCE"));
        assert!(!ran.exits(code, &[words]).stderr.contains('\x1b'), "{ran}");
    }
}
