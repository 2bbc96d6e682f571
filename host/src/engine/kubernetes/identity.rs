//! The image that a name stands for. The first container of a command decides it, and the rest are held to it.

use k8s_openapi::api::core::v1::ContainerStatus;

use super::Stop;
use crate::engine::{Exit, ImageInfo};
use crate::error::Error;
use crate::task::ImageName;

pub(super) struct Identity {
    pub image: ImageInfo,
    pub digest: Option<String>,
    /// A name that gives every node this same image, if it came from a registry.
    pub pinned: Option<String>,
}

impl Identity {
    pub fn of(name: &str, status: &ContainerStatus) -> Self {
        let digest = digest(status).map(str::to_owned);
        // A name with a digest is its own id, whether or not a container was seen.
        let id = digest.clone().filter(|_| !has_digest(name)).unwrap_or_else(|| name.to_owned());
        Self {
            image: ImageInfo { id, ..ImageInfo::default() },
            digest,
            pinned: pinned(name, &status.image_id),
        }
    }

    /// Refuses a container that asked for `name`, and was made from another image than this.
    pub fn confirm(&self, name: &str, status: &ContainerStatus) -> Result<(), Stop> {
        match self.digest.as_deref().zip(digest(status)) {
            Some((first, now)) if first != now && !has_digest(name) => {
                let why = format!("the image `{name}` was {first}, and is now {now} on a node");
                Err(match self.pinned {
                    // Its next pod will ask by the digest.
                    Some(_) => Stop::Ended(Exit::Lost(why)),
                    None => Error::engine(why)
                        .hint("give every node the same image, or name it by its digest")
                        .into(),
                })
            }
            _ => Ok(()),
        }
    }
}

pub(super) fn has_digest(name: &str) -> bool {
    ImageName::parse(name).is_some_and(|name| name.digest.is_some())
}

fn digest(status: &ContainerStatus) -> Option<&str> {
    status.image_id.rfind("sha256:").map(|at| &status.image_id[at..])
}

/// An image that was loaded into a node has an id that no registry knows.
fn pinned(name: &str, id: &str) -> Option<String> {
    let name = ImageName::parse(name).filter(|name| name.digest.is_none())?;
    let source = ImageName::parse(id.trim_start_matches("docker-pullable://"))?;
    let digest = source.digest.filter(|_| source.qualified_repository() == name.qualified_repository())?;
    Some(format!("{}@{digest}", name.repository))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_container_of_another_image_starts_again_if_a_digest_can_be_asked_for_and_else_fails() {
        let of = |id: &str| ContainerStatus { image_id: id.to_owned(), ..ContainerStatus::default() };
        let pulled = Identity::of("tool:1", &of("docker.io/library/tool@sha256:1"));
        assert!(pulled.confirm("tool:1", &of("docker.io/library/tool@sha256:1")).is_ok());
        assert!(pulled.confirm("tool@sha256:1", &of("sha256:2")).is_ok());
        assert!(matches!(pulled.confirm("tool:1", &of("sha256:2")), Err(Stop::Ended(Exit::Lost(_)))));
        let loaded = Identity::of("tool:1", &of("sha256:1"));
        assert!(matches!(loaded.confirm("tool:1", &of("sha256:2")), Err(Stop::Failed(_))));
    }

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
