//! What the staging containers run, and how data goes to and from them.
//!
//! They have the pod's volumes below `/stevo`. The task sees its two folders, and never the rest,
//! which holds signed URLs.

use std::fmt::Write as _;
use std::io::{self, BufReader, BufWriter, Write};
use std::path::Path;

use serde_json::{Value as Json, json};

use super::Stop;
use super::exec::{BUFFER_BYTES, Script};
use super::manifest::{STAGE_IN, STAGE_OUT};
use super::pod::PodHandle;
use crate::engine::Attempt;
use crate::error::Result;
use crate::files::{self, Access, Tree, archive};
use crate::remote::below;
use crate::runtime::block_on;
use crate::{Task, shell_quote};

pub(super) const VOLUMES: [(&str, &str); 3] =
    [("stevo-control", "/stevo"), ("stevo-inputs", "/stevo/inputs"), ("stevo-capture", "/stevo/capture")];
/// Where a task whose streams are kept finds the volume for that.
const CAPTURE: &str = "/.stevo";
pub(super) const NEEDS_CURL: &str = "command -v curl >/dev/null || { echo 's3:// needs a staging image with curl, \
    such as curlimages/curl: set STEVO_STAGING_IMAGE' >&2; exit 1; }\n";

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

pub(super) fn before_task(task: &Task, carried: Option<&str>) -> String {
    carried.map_or_else(|| script!("wait-for-inputs"), str::to_owned)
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

/// Gives the pod its inputs, which lets the task start.
pub(super) fn send_inputs(pod: &PodHandle, attempt: &Attempt) -> Result<(), Stop> {
    let task = pod.engine.setup.task;
    let orders = fetch_orders(task, attempt)?;
    let script =
        Script { purpose: "send the inputs", container: STAGE_IN, text: &script!("receive"), arguments: &[] };
    let sent = pod.exec(&script, |channel| {
        let mut packer = tar::Builder::new(BufWriter::with_capacity(BUFFER_BYTES, &mut *channel));
        let inputs = attempt.inputs.entries.iter();
        let inputs =
            inputs.map(|(name, tree)| (Path::new("inputs").join(name), tree.clone(), task.access_to(name)));
        // tar takes an archive that ends early, so the script looks for the last entry.
        let rest = orders.iter().cloned().chain([("whole", String::new())]);
        let rest = rest.map(|(name, text)| (name.into(), Tree::from(text), Access::AnyReads));
        archive::pack(&mut packer, inputs.chain(rest))?;
        packer.into_inner()?.flush()
    });
    sent.map(drop)
}

/// The script and the settings for curl that put each remote input in place of its placeholder.
fn fetch_orders(task: &Task, attempt: &Attempt) -> Result<Vec<(&'static str, String)>> {
    let listed = attempt.plan.listed(attempt.cancel)?;
    if listed.is_empty() {
        return Ok(Vec::new());
    }
    let word = |path: &Path| shell_quote(&path.to_string_lossy()).into_owned();
    let (mut before, mut after, mut transfers) =
        (format!("{NEEDS_CURL}umask 022\n"), String::new(), Vec::new());
    for (input, listing) in listed {
        let root = Path::new("inputs").join(&input.path);
        before += &format!("rm -f {}\n", word(&root));
        before.extend(listing.folders.iter().map(|path| format!("mkdir {}\n", word(&below(&root, path)))));
        if let Some(second) = &input.second_path {
            after += &format!("ln -f {} {}\n", word(&root), word(&Path::new("inputs").join(second)));
        }
        if task.is_writable(&input.name) {
            after += &format!("chmod -R a+w {}\n", word(&root));
        }
        for (path, object) in &listing.files {
            let url = block_on(attempt.cancel.guard(object.url()))?;
            transfers.push(transfer(&url, object.etag.as_deref(), &below(&root, path)));
        }
    }
    if !transfers.is_empty() {
        before += &script!("fetch");
    }
    Ok(vec![("fetch.sh", before + &after), ("fetch.curl", transfers.join("next\n"))])
}

fn transfer(url: &str, etag: Option<&str>, path: &Path) -> String {
    let setting = |name: &str, value: &str| {
        format!("{name} = \"{}\"\n", value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
    };
    [
        setting("url", url),
        setting("output", &path.to_string_lossy()),
        etag.map(|etag| setting("header", &format!("If-Match: {etag}"))).unwrap_or_default(),
        setting("write-out", "%{http_code} %{filename_effective}\n%{onerror}%{stderr}cannot fetch %{filename_effective} from S3: %{errormsg}\n"),
        "fail\ngloboff\nremote-time\nretry = 3\nretry-all-errors\nconnect-timeout = 20\nspeed-time = 60\nspeed-limit = 1\n"
            .to_owned(),
    ]
    .concat()
}

/// Copies entries of the pod's `/stevo` into the new folder `into`, once `prelude` has run there.
/// `aside` is a variable of the prelude.
pub(super) fn receive(
    pod: &PodHandle,
    prelude: &str,
    names: &[String],
    aside: &str,
    into: &Path,
) -> Result<(), Stop> {
    // A runtime may drop the end of what a script prints unless the script outlasts the reading.
    let text = format!(
        "set -e\ncd /stevo\naside=$1\nshift\n{prelude}tar -c -f - -C / \"$@\"\n\
         read -r _ || true"
    );
    let paths: Vec<_> = names.iter().map(|name| format!("stevo/{name}")).collect();
    let arguments: Vec<_> = [aside].into_iter().chain(paths.iter().map(String::as_str)).collect();
    let script =
        Script { purpose: "fetch the outputs", container: STAGE_OUT, text: &text, arguments: &arguments };
    let received = pod.exec(&script, |channel| {
        files::remove(into).and_then(|()| files::private_folder(into)).map_err(io::Error::other)?;
        archive::unpack(BufReader::with_capacity(BUFFER_BYTES, channel), into)
    });
    received.map(drop)
}

/// A prelude for [`receive`] that waits for the last of each kept stream.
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
