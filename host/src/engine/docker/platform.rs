//! The system and the architecture that an image is for.

use bollard::models::ImageInspect;

use crate::task::Task;

pub(super) const DEFAULT_PLATFORM_VARIABLE: &str = "DOCKER_DEFAULT_PLATFORM";

/// The task's `platform`, else the default that the `docker` command would take.
pub(super) fn wanted(task: &Task) -> Option<String> {
    let default = || std::env::var(DEFAULT_PLATFORM_VARIABLE).ok().filter(|value| !value.is_empty());
    task.platform.clone().or_else(default)
}

pub(super) fn of(image: &ImageInspect) -> String {
    let parts = [&image.os, &image.architecture, &image.variant];
    parts.into_iter().flatten().filter(|part| !part.is_empty()).cloned().collect::<Vec<_>>().join("/")
}

/// A variant counts only if both sides name one.
pub(super) fn fits(image: &ImageInspect, platform: &str) -> bool {
    of(image).split('/').zip(normalized(platform).split('/')).all(|(has, wants)| has == wants)
}

/// `aarch64` is `linux/arm64`.
pub(super) fn normalized(platform: &str) -> String {
    let platform = platform.to_lowercase().replace("x86_64", "amd64").replace("aarch64", "arm64");
    if platform.contains('/') { platform } else { format!("linux/{platform}") }
}
