//! What a pod's status says.

use k8s_openapi::api::core::v1::{ContainerState, ContainerStateTerminated, ContainerStatus, PodCondition};

use super::Stop;
use super::object::Pod;
use super::sidecars::{STAGE_IN, STAGE_OUT};
use crate::engine::Exit;
use crate::error::Error;
use crate::wording::printable;

pub(super) fn containers(pod: &Pod) -> impl Iterator<Item = &ContainerStatus> {
    let lists =
        pod.status.iter().flat_map(|status| [&status.init_container_statuses, &status.container_statuses]);
    lists.flatten().flatten()
}

pub(super) fn container<'a>(pod: &'a Pod, name: &str) -> Option<&'a ContainerStatus> {
    containers(pod).find(|container| container.name == name)
}

fn state<'a>(pod: &'a Pod, name: &str) -> Option<&'a ContainerState> {
    container(pod, name)?.state.as_ref()
}

pub(super) fn ending<'a>(pod: &'a Pod, name: &str) -> Option<&'a ContainerStateTerminated> {
    state(pod, name)?.terminated.as_ref()
}

pub(super) fn has_started(pod: &Pod, name: &str) -> bool {
    state(pod, name).is_some_and(|state| state.running.is_some() || state.terminated.is_some())
}

pub(super) fn condition<'a>(pod: &'a Pod, kind: &str) -> Option<&'a PodCondition> {
    pod.status.as_ref()?.conditions.as_ref()?.iter().find(|condition| condition.type_ == kind)
}

pub(super) fn text(message: &Option<String>) -> String {
    printable(message.as_deref().unwrap_or_default().trim())
}

/// How the task's container ended. The reason counts first: when only a child is killed for its
/// memory, the code may be zero.
pub(super) fn exit(ending: &ContainerStateTerminated) -> Exit {
    let message = text(&ending.message);
    match ending.reason.as_deref() {
        Some("OOMKilled") => Exit::OutOfMemory,
        Some("StartError" | "ContainerCannotRun") => {
            let cause = message.rsplit("container process: ").next().unwrap_or_default();
            Exit::Crashed(format!("it could not start: {}", cause.trim_end_matches(": unknown")))
        }
        Some("ContainerStatusUnknown" | "Unknown") => {
            Exit::Lost("its node lost track of its container".to_owned())
        }
        _ => Exit::Code(ending.exit_code.into()),
    }
}

/// Why the cluster has ended the pod, or is about to. Nothing that its task did since then counts:
/// a task may well exit with zero, and half its outputs, when it is told to stop.
pub(super) fn interruption(pod: &Pod) -> Option<Exit> {
    let status = pod.status.as_ref().filter(|status| status.phase.as_deref() == Some("Failed"));
    if let Some((reason, message)) =
        status.and_then(|status| Some((status.reason.as_deref()?, text(&status.message))))
    {
        let is_over_its_limit = message.contains("exceed") && message.contains("limit");
        return Some(match reason {
            "Evicted" if is_over_its_limit => Exit::Crashed(format!("its pod was evicted: {message}")),
            "Evicted" => Exit::Lost(format!("its pod was evicted: {message}")),
            "DeadlineExceeded" => Exit::Crashed(format!("its pod was stopped: {message}")),
            _ => Exit::Lost(format!("its node gave up its pod ({reason}): {message}")),
        });
    }
    match condition(pod, "DisruptionTarget").filter(|condition| condition.status == "True") {
        Some(disruption) => Some(Exit::Lost(format!("its pod was evicted: {}", text(&disruption.message)))),
        None => pod.metadata.deletion_timestamp.as_ref().map(|_| deleted()),
    }
}

pub(super) fn deleted() -> Exit {
    Exit::Lost("its pod was deleted".to_owned())
}

/// Why the pod can go no further, if a container that it needs has ended.
pub(super) fn breakdown(pod: &Pod) -> Option<Stop> {
    let stage_in = ending(pod, STAGE_IN).filter(|ending| ending.exit_code != 0);
    if let Some(ending) = stage_in.or_else(|| ending(pod, STAGE_OUT)) {
        return Some(match exit(ending) {
            lost @ Exit::Lost(_) => Stop::Ended(lost),
            Exit::Crashed(why) => Error::engine(format!("the staging container failed: {why}"))
                .hint("STEVO_STAGING_IMAGE must name an image with busybox's tools")
                .into(),
            _ => {
                let why = [&ending.message, &ending.reason].map(text).into_iter().find(|why| !why.is_empty());
                Error::engine(format!("the staging container failed: {}", why.unwrap_or_default())).into()
            }
        });
    }
    let has_failed = pod.status.as_ref()?.phase.as_deref() == Some("Failed");
    let failed =
        containers(pod).find(|one| ending(pod, &one.name).is_some_and(|ending| ending.exit_code != 0));
    has_failed.then(|| {
        Stop::Ended(Exit::Crashed(match failed {
            Some(container) => format!("its pod's container `{}` failed", container.name),
            None => "its pod failed, and the cluster gave no reason".to_owned(),
        }))
    })
}
