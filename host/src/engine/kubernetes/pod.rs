//! One pod, from its creation to its deletion.

use std::sync::Arc;
use std::time::{Duration, Instant};

use kube::api::DeleteParams;
use serde_json::{Value as Json, json};
use tokio::sync::watch::Receiver;
use tokio::time::timeout;

use super::client::{code, said};
use super::manifest::leave_sizes_to_namespace;
use super::object::Pod;
use super::waiting::{Waiting, queued_too_long};
use super::watch::Seen;
use super::{Kubernetes, Stop, status};
use crate::error::Result;
use crate::event::Cancel;
use crate::runtime::{self, block_on};

/// How often a pod that does not change is judged again.
const TICK: Duration = Duration::from_secs(1);
/// A quota's count lags behind the pods that it counts.
const QUOTA_LAG: Duration = Duration::from_secs(6);
const MAX_TICKS_FOR_QUOTA: u32 = 30;
/// A pod that the watch has not shown by then is asked for.
const UNSEEN_TIME: Duration = Duration::from_secs(15);
/// How long a pod is given to stop. It is killed after a second, unless its node is gone.
const STOP_TIME: Duration = Duration::from_secs(10);

/// Dropping it deletes the pod.
pub(super) struct PodHandle<'a> {
    pub engine: &'a Kubernetes<'a>,
    pub name: String,
    pub cancel: Cancel,
    seen: Receiver<Seen>,
    created: Instant,
    /// Whether the cluster may have a pod of this name.
    may_exist: bool,
}

impl<'a> PodHandle<'a> {
    pub fn create(engine: &'a Kubernetes<'a>, mut manifest: Json, cancel: &Cancel) -> Result<Self> {
        let name = engine.next_pod_name();
        manifest["metadata"]["name"] = name.as_str().into();
        manifest["metadata"]["ownerReferences"] = json!([engine.lease.owner]);
        let seen = engine.watch.track(&name);
        let mut pod =
            Self { engine, name, cancel: cancel.clone(), seen, created: Instant::now(), may_exist: false };
        block_on(cancel.guard(pod.submit(manifest)))?;
        Ok(pod)
    }

    /// Waits for room in the quota, if that is taken by this command's own pods.
    async fn submit(&mut self, mut manifest: Json) -> Result<()> {
        let (cluster, watch) = (&self.engine.cluster, &self.engine.watch);
        for tries in 1_u32.. {
            if let Seen::Broken(error) = &*self.seen.borrow() {
                return Err(error.clone());
            }
            self.may_exist = true;
            let Err(cause) = cluster.create::<Pod>(&manifest).await else { break };
            // An earlier request made it, and its answer was lost.
            if matches!(*self.seen.borrow(), Seen::Pod(_)) {
                break;
            }
            self.may_exist = code(&cause).is_none_or(|code| code >= 500);
            let (error, why) = (cluster.failure("create a pod", &cause), said(&cause));
            if why.contains(" per Container ") && leave_sizes_to_namespace(&mut manifest) {
                continue;
            }
            let waited = self.created.elapsed();
            match self.engine.setup.task.timeout.max_queued_time {
                _ if !why.contains("exceeded quota") => return Err(error),
                Some(limit) if waited > limit => return Err(queued_too_long(limit, error.message())),
                None if waited > QUOTA_LAG && !watch.makes_progress(QUOTA_LAG) => return Err(error),
                _ => cluster.notice_once("quota", "a pod waits for room in the namespace's quota"),
            }
            // A long queue asks ever more rarely, but at once when none of this command's pods is running.
            for _ in 0..fastrand::u32(1..=tries.min(MAX_TICKS_FOR_QUOTA)) {
                tokio::time::sleep(TICK).await;
                if !watch.makes_progress(Duration::ZERO) {
                    break;
                }
            }
        }
        Ok(())
    }

    /// The pod as it was last seen, unless the cluster has taken it away.
    pub fn now(&self) -> Result<Option<Arc<Pod>>, Stop> {
        match &*self.seen.borrow() {
            Seen::NotYet => Ok(None),
            Seen::Pod(pod) => {
                status::interruption(pod).map_or(Ok(Some(Arc::clone(pod))), |exit| Err(Stop::Ended(exit)))
            }
            Seen::Gone => Err(Stop::Ended(status::deleted())),
            Seen::Broken(error) => Err(error.clone().into()),
        }
    }

    /// The pod as it is now, from the server itself.
    pub async fn fetch(&self) -> Result<Pod, Stop> {
        let cluster = &self.engine.cluster;
        let fetch = async {
            cluster
                .call(|| cluster.pods.get_opt(&self.name))
                .await
                .map_err(|cause| cluster.failure("read a pod", &cause))
        };
        self.cancel.guard(fetch).await?.ok_or_else(|| Stop::Ended(status::deleted()))
    }

    /// Waits until `found` gives something, for as long as the pod lasts.
    pub async fn until<T>(&self, found: impl Fn(&Pod) -> Option<T>) -> Result<T, Stop> {
        self.wait(found, None).await
    }

    /// The same for a wait that includes the start of a container, which may never come.
    pub async fn until_started<T>(&self, found: impl Fn(&Pod) -> Option<T>) -> Result<T, Stop> {
        self.wait(found, Some(Waiting::new(self.engine, self.created))).await
    }

    async fn wait<T>(
        &self,
        found: impl Fn(&Pod) -> Option<T>,
        mut waiting: Option<Waiting<'_>>,
    ) -> Result<T, Stop> {
        let (mut seen, mut asked) = (self.seen.clone(), Instant::now());
        let wait = async {
            loop {
                seen.mark_unchanged();
                if let Some(pod) = self.now()? {
                    if let Some(found) = found(&pod) {
                        return Ok(found);
                    }
                    status::breakdown(&pod).map_or(Ok(()), Err)?;
                    if let Some(waiting) = &mut waiting {
                        waiting.judge(&pod).await?;
                    }
                } else if asked.elapsed() > UNSEEN_TIME {
                    // It may have come and gone while the watch was down.
                    self.fetch().await?;
                    asked = Instant::now();
                }
                let _ = timeout(TICK, seen.changed()).await;
            }
        };
        self.unless_cancelled(wait).await
    }

    /// `work` is boxed: each future around it would hold a copy, and unoptimised that overflows a
    /// thread's stack.
    pub fn unless_cancelled<T>(
        &self,
        work: impl Future<Output = Result<T, Stop>>,
    ) -> impl Future<Output = Result<T, Stop>> {
        let work = Box::pin(work);
        async move { self.cancel.guard(async move { Ok(work.await) }).await? }
    }

    /// Deletes a pod whose task may be running, and waits until it is not.
    pub fn stop(mut self) {
        let (cluster, gracefully, mut seen) =
            (&self.engine.cluster, DeleteParams::default(), self.seen.clone());
        let stop = async {
            let deleted = cluster.call(|| cluster.pods.delete(&self.name, &gracefully)).await;
            if deleted.is_ok() {
                let _ = seen.wait_for(|seen| matches!(seen, Seen::Gone | Seen::Broken(_))).await;
            }
            deleted.is_ok()
        };
        self.may_exist = !block_on(async { timeout(STOP_TIME, stop).await }).unwrap_or(false);
    }
}

impl Drop for PodHandle<'_> {
    fn drop(&mut self) {
        self.engine.watch.forget(&self.name);
        if !self.may_exist {
            return;
        }
        let (cluster, name) = (Arc::clone(&self.engine.cluster), std::mem::take(&mut self.name));
        let delete = async move {
            // Its place on its node and in the quota is then free at once.
            let at_once = DeleteParams::default().grace_period(0);
            match cluster.call(|| cluster.pods.delete(&name, &at_once)).await {
                Err(cause) if code(&cause) != Some(404) => {
                    cluster.notice_once("delete", cluster.failure("delete a pod", &cause).message());
                }
                _ => {}
            }
        };
        self.engine.deletions.spawn_on(delete, runtime::handle());
    }
}
