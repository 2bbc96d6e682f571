//! Whether a pod that has not started yet ever will. Kubernetes itself would try for ever.

use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::Event;
use kube::ResourceExt;
use kube::api::ListParams;

use super::object::Pod;
use super::sidecars::{STAGE_IN, STAGE_OUT};
use super::status::{self, text};
use super::{Kubernetes, Stop};
use crate::engine::Exit;
use crate::error::{Error, Result};
use crate::runtime::lock;

/// How long a pod may lack a node, while none of this command's has one. An autoscaler looks every ten seconds.
const UNSCHEDULED_TIME: Duration = Duration::from_secs(25);
/// It lets pods that need GPUs gather for thirty seconds first.
const UNSCHEDULED_GPU_TIME: Duration = Duration::from_secs(60);
/// The same once an autoscaler has taken it up, and for other trouble that tends to pass.
const PASSING_TIME: Duration = Duration::from_mins(15);
/// Events are read after this long, and ever more rarely.
const FIRST_LOOK: Duration = Duration::from_secs(10);
/// What the scheduler says of a cluster that is scaled to zero, and of a node that is still starting.
const SIGNS_OF_BOOTING: [&str; 6] = [
    "no nodes available",
    "node.kubernetes.io/not-ready",
    "node.kubernetes.io/network-unavailable",
    "node.cloudprovider.kubernetes.io/uninitialized",
    "karpenter.sh/unregistered",
    "agent-not-ready",
];
const PULL_FAILURES: [&str; 5] =
    ["ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "ImageInspectError"];
/// What nodes and registries say when many pods start at once.
const SIGNS_OF_LOAD: [&str; 6] = [
    "QPS exceeded",
    "toomanyrequests",
    "Too Many Requests",
    "context deadline exceeded",
    "failed to sync",
    "is reserved for",
];

pub(super) struct Waiting<'a> {
    engine: &'a Kubernetes<'a>,
    since: Instant,
    /// The last time that something showed that a node may come.
    hopeful: Instant,
    next_look: Duration,
    is_under_load: bool,
    awaits_new_node: bool,
}

impl<'a> Waiting<'a> {
    pub fn new(engine: &'a Kubernetes<'a>, since: Instant) -> Self {
        let next_look = since.elapsed() + FIRST_LOOK;
        Self {
            engine,
            since,
            hopeful: Instant::now(),
            next_look,
            is_under_load: false,
            awaits_new_node: false,
        }
    }

    /// Fails if waiting longer is no use.
    pub async fn judge(&mut self, pod: &Pod) -> Result<(), Stop> {
        self.judge_containers(pod)?;
        // The scheduler is clearing a node for it.
        self.awaits_new_node |=
            pod.status.as_ref().is_some_and(|status| status.nominated_node_name.is_some());
        let unscheduled =
            status::condition(pod, "PodScheduled").filter(|condition| condition.status == "False");
        // A gate is lifted by the queue that set it.
        let unscheduled =
            unscheduled.filter(|condition| condition.reason.as_deref() != Some("SchedulingGated"));
        if unscheduled.is_none() || self.engine.watch.makes_progress(Duration::ZERO) {
            self.hopeful = Instant::now();
        }
        let is_busy = status::containers(pod).any(|container| status::has_started(pod, &container.name));
        let is_queued_behind_own = unscheduled.is_some() && self.hopeful.elapsed() < FIRST_LOOK / 2;
        let is_due = self.since.elapsed() > self.next_look && !is_busy && !is_queued_behind_own;
        if is_due && (unscheduled.is_some() || self.takes_turn()) {
            self.next_look = self.since.elapsed() * 2;
            self.judge_events(pod).await?;
        }

        let why = unscheduled.map(|condition| {
            text(&condition.message).split(" preemption:").next().unwrap_or_default().to_owned()
        });
        if let Some(why) = &why {
            self.awaits_new_node |= SIGNS_OF_BOOTING.iter().any(|sign| why.contains(sign));
            self.engine.cluster.notice_once("unscheduled", format!("a pod waits for a node: {why}"));
        }
        match (self.engine.setup.task.timeout.max_queued_time, why) {
            (Some(limit), why) if self.since.elapsed() > limit && !is_busy => {
                Err(queued_too_long(limit, &why.unwrap_or_else(|| "its pod did not start".to_owned())).into())
            }
            (None, Some(why)) if self.is_hopeless() => {
                self.judge_events(pod).await?;
                self.awaits_new_node = self.awaits_new_node || self.is_scaling_up().await?;
                if !self.is_hopeless() {
                    return Ok(());
                }
                Err(Error::engine(format!("the pod cannot be scheduled: {why}"))
                    .hint("ask for less in `resources`, or set `timeout.max_queued_time` to wait for room")
                    .into())
            }
            _ => Ok(()),
        }
    }

    fn is_hopeless(&self) -> bool {
        let max_wait = match self.engine.setup.task.resources.gpu {
            _ if self.awaits_new_node => PASSING_TIME,
            Some(_) => UNSCHEDULED_GPU_TIME,
            None => UNSCHEDULED_TIME,
        };
        self.hopeful.elapsed() > max_wait && !self.engine.watch.makes_progress(max_wait)
    }

    /// On a busy node every pod is slow, and one can ask for all.
    fn takes_turn(&self) -> bool {
        let mut last_look = lock(&self.engine.last_look);
        let is_turn = last_look.elapsed() > FIRST_LOOK;
        if is_turn {
            *last_look = Instant::now();
        }
        is_turn
    }

    fn judge_containers(&mut self, pod: &Pod) -> Result<(), Stop> {
        for container in status::containers(pod) {
            let Some(waiting) = container.state.as_ref().and_then(|state| state.waiting.as_ref()) else {
                continue;
            };
            let (reason, why) = (waiting.reason.as_deref().unwrap_or_default(), text(&waiting.message));
            if matches!(reason, "" | "ContainerCreating" | "PodInitializing") {
                continue;
            }
            // A back-off need not repeat its cause.
            self.is_under_load = SIGNS_OF_LOAD.iter().any(|sign| why.contains(sign))
                || (self.is_under_load && reason == "ImagePullBackOff");
            if self.is_under_load && self.since.elapsed() < PASSING_TIME {
                self.engine.cluster.notice_once("load", format!("a pod is slow to start: {why}"));
            } else if PULL_FAILURES.contains(&reason) {
                let hint = match container.name.as_str() {
                    STAGE_IN | STAGE_OUT => "set STEVO_STAGING_IMAGE to an image that it can pull",
                    _ => "check the name; a private registry needs `imagePullSecrets` in `pod_template`",
                };
                let message = format!("the cluster cannot pull the image `{}`: {why}", container.image);
                return Err(Error::engine(message).hint(hint).into());
            } else if reason == "CreateContainerConfigError" {
                let hint = why.contains("runAsNonRoot").then(|| {
                    "give the task's uid as `user`, and the staging containers take it too".to_owned()
                });
                return Err(Error::request(format!("the pod cannot start: {why}")).maybe_hint(hint).into());
            } else if matches!(reason, "CreateContainerError" | "RunContainerError") {
                return Err(Stop::Ended(Exit::Crashed(format!("it could not start: {why}"))));
            }
        }
        Ok(())
    }

    async fn events(&self, field_selector: &str) -> Result<Vec<Event>> {
        let cluster = &self.engine.cluster;
        let (events, chosen) = (cluster.api::<Event>(), ListParams::default().fields(field_selector));
        let listed = cluster.call(|| events.list(&chosen)).await;
        Ok(listed.map_err(|cause| cluster.failure("see why a pod waits", &cause))?.items)
    }

    /// Whether a node was lately ordered for any pod of the namespace. The Cluster Autoscaler says
    /// nothing to a later pod that will fit on that node too.
    async fn is_scaling_up(&self) -> Result<bool> {
        let now = chrono::Utc::now().timestamp();
        let events = self.events("reason=TriggeredScaleUp").await?;
        let mut times = events.iter().filter_map(|event| event.metadata.creation_timestamp.as_ref());
        Ok(times.any(|time| now - time.0.as_second() < PASSING_TIME.as_secs().cast_signed()))
    }

    /// Only events tell of autoscalers, and of volumes that cannot be mounted.
    async fn judge_events(&mut self, pod: &Pod) -> Result<()> {
        let cluster = &self.engine.cluster;
        for event in self.events(&format!("involvedObject.name={}", pod.name_any())).await? {
            let why = text(&event.message);
            match event.reason.as_deref().unwrap_or_default() {
                "TriggeredScaleUp" | "Nominated" => self.awaits_new_node = true,
                "FailedMount" if why.ends_with("not found") || why.contains("non-existent") => {
                    return Err(Error::request(format!("the pod cannot start: {why}")));
                }
                "FailedScheduling" => {}
                reason if event.type_.as_deref() == Some("Warning") => {
                    if self.since.elapsed() > PASSING_TIME {
                        return Err(Error::engine(format!("the pod does not start: {why}")));
                    }
                    cluster.notice_once(reason, format!("a pod is slow to start: {why}"));
                }
                _ => {}
            }
        }
        Ok(())
    }
}

pub(super) fn queued_too_long(limit: Duration, why: &str) -> Error {
    let limit = crate::wording::duration(limit);
    Error::task(format!("the task waited longer than its `max_queued_time` of {limit}: {why}"))
}
