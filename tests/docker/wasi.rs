//! The embedded engine guards its two folders as a container's are guarded.

use serde_json::json;

use super::site::{LARGE, Site};
use crate::support::stdout_of;

#[test]
fn a_task_cannot_reach_the_callers_file_through_a_large_input() {
    let site = Site::without_engine();
    site.write("large", vec![b'x'; LARGE]);
    for steps in [
        "append I/f more",
        "write I/f less",
        "remove I/f",
        "hardlink I/f O/x ; append O/x more",
        "rename I/f O/x ; append O/x more",
        "symlink ../inputs/f O/x ; append O/x more",
    ] {
        site.wasi(steps, "inputs.f = 'File'").call(&["f=large"]).fails(1, &["toolbox:"]);
        assert_eq!(site.read("large").len(), LARGE, "{steps}");
    }
    let with_writable = "inputs = { f = 'File', w = { type = 'File', writable = true } }";
    site.wasi("append I/w more ; append I/f more", with_writable).call(&["f=large", "w=large"]).ok();
    assert_eq!(site.read("large").len(), LARGE);
}

#[test]
fn a_link_gives_an_inputs_content_and_nothing_else() {
    let site = Site::without_engine();
    site.write("f", "content");
    let link = |target: &str| {
        site.wasi(&format!("symlink {target} O/o"), "inputs.f = 'File'\noutputs.o = 'str'").call(&["f=f"])
    };
    assert_eq!(link("../inputs/f").json(), json!({"o": "content"}));
    link("../../../../../project/f").fails(1, &["leads outside"]);
    link("o").fails(1, &["circle"]);
}

/// A WASI task has no way to make one among its outputs.
#[test]
fn a_fifo_in_an_input_is_refused_at_once() {
    let site = Site::without_engine();
    site.write("d/f", "").wasi("echo hello", "inputs.d = 'Dir'");
    stdout_of(std::process::Command::new("mkfifo").arg(site.path("d/pipe")));
    site.call(&["d=d"]).fails(2, &["d/pipe", "is a pipe"]);
}
