//! What a cluster will tell of an image: its digest, and whether it has an ENTRYPOINT.
//!
//! The API shows neither until a container is made. So one is made that cannot start, since its
//! second argument is longer than Linux allows. Its first is a program that does not exist, and the
//! runtime names that in its error only if no ENTRYPOINT comes before it.

use k8s_openapi::api::core::v1::ContainerStatus;
use serde_json::json;

use super::object::Pod;
use super::pod::PodHandle;
use super::{Kubernetes, Stop, status};
use crate::engine::{Exit, ImageInfo};
use crate::error::{Error, ErrorKind, Result};
use crate::limits::ARGUMENT_BYTES;
use crate::runtime::block_on;

const NO_PROGRAM: &str = "/stevo-has-no-such-program";
/// The node puts the long argument together from a variable of this size, to keep the pod small.
const PIECE_BYTES: usize = 1024;
const MOST_TRIES: u32 = 3;

pub(super) struct Probe {
    pub image: ImageInfo,
    pub digest: Option<String>,
    /// A name that gives every node this same image, if it came from a registry.
    pub pinned: Option<String>,
    pub has_entrypoint: bool,
}

impl Probe {
    pub fn make(engine: &Kubernetes) -> Result<Self> {
        let (name, container) = (&engine.named_image.id, engine.blueprint.task_container());
        let too_long = "$(PIECE)".repeat(ARGUMENT_BYTES / PIECE_BYTES + 1);
        let piece = json!([{ "name": "PIECE", "value": "x".repeat(PIECE_BYTES) }]);
        let manifest = engine.blueprint.bare_pod(json!([NO_PROGRAM, too_long]), piece);
        let outcome = |pod: &Pod| {
            let status = status::container(pod, container)?;
            let has_entrypoint = !names_no_program(status);
            (status::has_started(pod, container) || !has_entrypoint)
                .then(|| Self::of(name, status, has_entrypoint))
        };
        let mut tries = 1;
        loop {
            let pod = PodHandle::create(engine, manifest.clone(), engine.setup.cancel)?;
            match block_on(pod.until_started(outcome)) {
                Err(Stop::Ended(Exit::Lost(_))) if tries < MOST_TRIES => tries += 1,
                Err(stop @ Stop::Ended(_)) => {
                    let error = Error::from(stop).recast(ErrorKind::Task, ErrorKind::Engine);
                    return Err(error.about(format_args!("cannot look at the image `{name}`")));
                }
                probed => return Ok(probed?),
            }
        }
    }

    fn of(name: &str, status: &ContainerStatus, has_entrypoint: bool) -> Self {
        let digest = digest(status).map(str::to_owned);
        // A name with a digest is its own id, whether or not it was probed.
        let id = digest.clone().filter(|_| !name.contains('@')).unwrap_or_else(|| name.to_owned());
        let pinned = pinned(name, &status.image_id);
        Self { image: ImageInfo { id, ..ImageInfo::default() }, digest, pinned, has_entrypoint }
    }

    /// Refuses a container that was made from another image than this.
    pub fn confirm(&self, name: &str, status: &ContainerStatus) -> Result<()> {
        let is_pinned = self.pinned.is_some() || name.contains('@');
        match self.digest.as_deref().zip(digest(status)) {
            Some((first, now)) if first != now && !is_pinned => {
                Err(Error::engine(format!("the image `{name}` was {first}, and is now {now} on a node"))
                    .hint("give every node the same image, or name it by its digest"))
            }
            _ => Ok(()),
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

fn digest(status: &ContainerStatus) -> Option<&str> {
    status.image_id.rfind("sha256:").map(|at| &status.image_id[at..])
}

/// An image that was loaded into a node has an id that no registry knows.
fn pinned(name: &str, id: &str) -> Option<String> {
    let repository =
        name.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or(name, |(rest, _)| rest);
    let (source, digest) = id.split_once('@').filter(|_| !name.contains('@'))?;
    format!("/{source}").ends_with(&format!("/{repository}")).then(|| format!("{repository}@{digest}"))
}

#[cfg(test)]
mod tests {
    use super::pinned;

    #[test]
    fn only_an_image_from_its_own_registry_is_pinned() {
        let cases = [
            ("alpine:3", "docker.io/library/alpine@sha256:1", Some("alpine@sha256:1")),
            ("host:5000/tool", "docker-pullable://host:5000/tool@sha256:1", Some("host:5000/tool@sha256:1")),
            ("tool:1", "docker.io/library/import-2025-01-01@sha256:1", None),
            ("tool:1", "docker.io/library/other-tool@sha256:1", None),
            ("tool:1", "sha256:1", None),
        ];
        for (name, id, expected) in cases {
            assert_eq!(pinned(name, id).as_deref(), expected, "{name} as {id}");
        }
    }
}
