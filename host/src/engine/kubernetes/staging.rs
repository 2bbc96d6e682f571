//! Sends inputs to a pod and receives its outputs, through its sidecars.

use std::io::{self, BufReader, BufWriter, Write};
use std::path::Path;

use super::Stop;
use super::exec::{BUFFER_BYTES, Script};
use super::pod::PodHandle;
use super::sidecars::{STAGE_IN, STAGE_OUT, script};
use crate::engine::Attempt;
use crate::error::Result;
use crate::files::{self, Access, Tree, archive};
use crate::remote::below;
use crate::runtime::block_on;
use crate::{Task, shell_quote};

pub(super) const NEEDS_CURL: &str = "command -v curl >/dev/null || { echo 's3:// needs a staging image with curl, \
    such as curlimages/curl: set STEVO_STAGING_IMAGE' >&2; exit 1; }\n";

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
