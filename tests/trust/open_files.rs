//! The limit on open files.

use crate::docker::site::Site;
use crate::support::{Ran, after};

#[test]
fn a_low_soft_limit_is_raised() {
    let site = Site::without_engine();
    site.wasi("echo", "inputs.n = 'int'").write("rows.csv", format!("n\n{}", "1\n".repeat(16)));
    let map = site.stevo(&["map", "task.toml", "rows.csv", "-j", "8"]);
    Ran::of(&mut after("ulimit -S -n 6", &map)).exits(0, &["16 succeeded"]);
}
