//! What makes the cluster clean up after a command that was killed.
//!
//! Every pod belongs to one Job, which runs nothing itself. The command keeps moving that Job's
//! deadline. Once it stops, the Job fails, its TTL deletes it, and its pods go with it.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use kube::ResourceExt;
use kube::api::{DeleteParams, Patch, PatchParams};
use serde_json::{Value as Json, json};
use tokio_util::task::AbortOnDropHandle;

use super::client::{Cluster, code};
use super::manifest::Blueprint;
use super::object::Job;
use super::watch::Watch;
use crate::error::{Error, Result};
use crate::event::Cancel;
use crate::wording;

/// An outage may last for all but one of them.
const RENEWALS_IN_A_TERM: u32 = 10;

pub(super) struct Lease {
    name: String,
    /// For a pod's `ownerReferences`.
    pub owner: Json,
    renewals: AbortOnDropHandle<()>,
}

struct Renewer {
    cluster: Arc<Cluster>,
    name: String,
    term: Duration,
    /// One clock stops while the machine sleeps, and the other can be set back.
    taken: (Instant, SystemTime),
}

impl Lease {
    pub async fn take(
        cluster: &Arc<Cluster>,
        watch: &Arc<Watch>,
        blueprint: &Blueprint<'_>,
        term: Duration,
        cancel: &Cancel,
    ) -> Result<Self> {
        let (name, taken) = (blueprint.lease_name(), (Instant::now(), SystemTime::now()));
        let renewer = Renewer { cluster: Arc::clone(cluster), name: name.clone(), term, taken };
        let made = cancel.guard(async {
            let job = cluster.create::<Job>(&blueprint.lease_job(term)).await;
            let job =
                job.map_err(|cause| cluster.failure("create the job that owns the run's pods", &cause))?;
            // A caller who may not renew it should hear so now, and not when the first term ends.
            renewer.renew().await.map(|()| job).map_err(|cause| renewer.failure(&cause))
        });
        let job = match made.await {
            Ok(job) => job,
            Err(error) => {
                let _ = tokio::time::timeout(super::CLEAN_UP_TIME, delete(cluster, &name)).await;
                return Err(error);
            }
        };
        let watch = Arc::clone(watch);
        let renewals =
            AbortOnDropHandle::new(tokio::spawn(async move { watch.fail(renewer.keep_on().await) }));
        let owner = json!({ "apiVersion": "batch/v1", "kind": "Job", "name": name, "uid": job.uid() });
        Ok(Self { name, owner, renewals })
    }

    pub async fn end(&self, cluster: &Cluster) -> kube::Result<()> {
        self.renewals.abort();
        delete(cluster, &self.name).await
    }
}

async fn delete(cluster: &Cluster, name: &str) -> kube::Result<()> {
    let (jobs, with_pods) = (cluster.api::<Job>(), DeleteParams::background());
    match cluster.call(|| jobs.delete(name, &with_pods)).await {
        Err(cause) if code(&cause) != Some(404) => Err(cause),
        _ => Ok(()),
    }
}

impl Renewer {
    /// Running rows are not given up for a refusal that may pass, such as a webhook's, while the lease lasts.
    async fn keep_on(self) -> Error {
        let mut renewed = Instant::now();
        loop {
            tokio::time::sleep(self.term / RENEWALS_IN_A_TERM).await;
            match self.renew().await {
                Ok(()) => renewed = Instant::now(),
                Err(cause) if code(&cause) >= Some(500) && renewed.elapsed() < self.term => {}
                Err(cause) => return self.failure(&cause),
            }
        }
    }

    async fn renew(&self) -> kube::Result<()> {
        let jobs = self.cluster.api::<Job>();
        let renew = || async {
            let age = self.taken.0.elapsed().max(self.taken.1.elapsed().unwrap_or_default());
            let patch = json!({ "spec": { "activeDeadlineSeconds": (age + self.term).as_secs() + 1 } });
            jobs.patch(&self.name, &PatchParams::default(), &Patch::Merge(patch)).await
        };
        self.cluster.call(renew).await.map(drop)
    }

    fn failure(&self, cause: &kube::Error) -> Error {
        if code(cause) != Some(404) {
            return self.cluster.failure("keep the run's job alive", cause);
        }
        Error::engine(format!(
            "the job `{}` is gone, and the run's pods with it: it was deleted, or the cluster heard nothing \
             from stevo for {}",
            self.name,
            wording::duration(self.term)
        ))
        .hint("a longer --lease outlasts a longer outage")
    }
}
