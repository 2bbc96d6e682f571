//! The two containers beside the task's, and what they run.
//!
//! They have the pod's volumes below `/stevo`. The task sees its two folders, and never the rest,
//! which holds signed URLs.

use std::fmt::Write;

use serde_json::{Value as Json, json};

use crate::Task;

/// The container that takes the inputs, and ends before the task starts.
pub(super) const STAGE_IN: &str = "stevo-in";
/// The container that outlives the task, to give up its outputs.
pub(super) const STAGE_OUT: &str = "stevo-out";
pub(super) const VOLUMES: [(&str, &str); 3] =
    [("stevo-control", "/stevo"), ("stevo-inputs", "/stevo/inputs"), ("stevo-capture", "/stevo/capture")];
/// Where a task whose streams are kept finds the volume for that.
const CAPTURE: &str = "/.stevo";

/// A script of `scripts/`, without its comments, which every pod would carry.
macro_rules! script {
    ($name:literal) => {
        include_str!(concat!("scripts/", $name, ".sh"))
            .split_inclusive('\n')
            .filter(|line| !line.starts_with('#'))
            .collect::<String>()
    };
}
pub(super) use script;

pub(super) fn task_mounts(task: &Task) -> Vec<Json> {
    let [(control, _), (inputs, _), (capture, _)] = VOLUMES;
    let mut mounts = vec![
        json!({ "name": inputs, "mountPath": task.input_data_dir, "readOnly": !task.has_writable_input() }),
        json!({ "name": control, "subPath": "outputs", "mountPath": task.output_data_dir }),
    ];
    mounts.extend(
        task.captured_streams()
            .next()
            .map(|_| json!({ "name": capture, "mountPath": CAPTURE, "readOnly": true })),
    );
    mounts
}

pub(super) fn before_task(task: &Task, inline: Option<&str>) -> String {
    inline.map_or_else(|| script!("wait-for-inputs"), str::to_owned)
        + &task.captured_streams().next().map(|_| script!("lend-shell")).unwrap_or_default()
}

/// A stream goes through a pipe, since a task that opened `/dev/stdout` again would empty a file.
pub(super) fn wait_with_outputs(task: &Task) -> String {
    let mut script = "cd /stevo\ntrap exit TERM\n".to_owned();
    for name in task.captured_streams().map(crate::Stream::name) {
        let _ = writeln!(script, "{{ cat capture/{name} >{name}.part; echo $? >{name}.status; }} &");
    }
    script + "mkfifo never\nread -r _ <>never\n"
}

/// What comes before the task's command, if an output is read from one of its streams. A cluster's
/// log is no use for that: it merges the two, and drops what is old.
pub(super) fn capture_command(task: &Task) -> Vec<String> {
    let redirect = |stream: crate::Stream| format!(" {}>{CAPTURE}/{}", stream as u8 + 1, stream.name());
    let redirections: String = task.captured_streams().map(redirect).collect();
    if redirections.is_empty() {
        return Vec::new();
    }
    let script = format!("{}exec \"$program\" \"$@\"{redirections}", script!("capture"));
    let (loader, shell) = (format!("{CAPTURE}/loader"), format!("{CAPTURE}/sh"));
    [&loader, "--library-path", CAPTURE, &shell, "-c", &script, "sh"].map(str::to_owned).into()
}

/// A script that waits for the last of each kept stream.
pub(super) fn await_streams(task: &Task) -> String {
    let wait = |name| {
        format!(
            "until [ -s {name}.status ]; do : <>capture/{name}; sleep 0.05; done\n\
             read -r status <{name}.status\n\
             [ $status = 0 ] || {{ echo 'its {name} could not be saved' >&2; exit 1; }}\n"
        )
    };
    task.captured_streams().map(crate::Stream::name).map(wait).collect()
}
