//! A pod that finds out about an image before any task runs in it.
//!
//! The API shows no digest until a container is made, and never an ENTRYPOINT. So a container
//! is made that cannot start, since its second argument is longer than Linux allows. Its first is a
//! program that does not exist, and the runtime names that in its error only if no ENTRYPOINT comes
//! before it.

use k8s_openapi::api::core::v1::ContainerStatus;
use serde_json::json;

use super::object::Pod;
use super::pod::PodHandle;
use super::{Kubernetes, Stop, status};
use crate::engine::Exit;
use crate::error::{Error, ErrorKind, Result};
use crate::limits::ARGUMENT_BYTES;
use crate::runtime::block_on;

const NO_PROGRAM: &str = "/stevo-has-no-such-program";
/// The node puts the long argument together from a variable of this size, to keep the pod small.
const PIECE_BYTES: usize = 1024;
const MAX_TRIES: u32 = 3;

/// Says whether the image has an ENTRYPOINT. Its container also shows the image's digest.
pub(super) fn has_entrypoint(engine: &Kubernetes) -> Result<bool> {
    let (name, container) = (&engine.named_image.id, engine.blueprint.task_container());
    let too_long = "$(PIECE)".repeat(ARGUMENT_BYTES / PIECE_BYTES + 1);
    let piece = json!([{ "name": "PIECE", "value": "x".repeat(PIECE_BYTES) }]);
    let outcome = |pod: &Pod| {
        let status = status::container(pod, container)?;
        (status::has_started(pod, container) || names_no_program(status)).then(|| status.clone())
    };
    let mut tries = 1;
    loop {
        let image = engine.image_to_ask_for();
        let manifest = engine.blueprint.bare_pod(image, json!([NO_PROGRAM, too_long]), piece.clone());
        let pod = PodHandle::create(engine, manifest, engine.setup.cancel)?;
        let status = block_on(pod.until_started(outcome));
        match status.and_then(|status| engine.confirm(image, &status).map(|()| !names_no_program(&status))) {
            Err(Stop::Ended(Exit::Lost(_))) if tries < MAX_TRIES => tries += 1,
            Err(stop @ Stop::Ended(_)) => {
                let error = Error::from(stop).recast(ErrorKind::Task, ErrorKind::Engine);
                return Err(error.about(format_args!("cannot look at the image `{name}`")));
            }
            probed => return Ok(probed?),
        }
    }
}

fn names_no_program(status: &ContainerStatus) -> bool {
    status.state.iter().any(|state| {
        let waiting = state.waiting.iter().map(|waiting| &waiting.message);
        // A container that did run chooses its own last message.
        let failed =
            state.terminated.iter().filter(|ending| matches!(status::exit(ending), Exit::Crashed(_)));
        waiting
            .chain(failed.map(|ending| &ending.message))
            .flatten()
            .any(|message| message.contains(NO_PROGRAM))
    })
}
