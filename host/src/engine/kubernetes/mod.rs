//! Running tasks on Kubernetes.
//!
//! Each attempt is one pod. Its first container takes the inputs and ends, the task runs, and a third
//! container waits beside it to give up the outputs. kube's types stay in this module.

mod client;
mod exec;
mod identity;
mod inline_inputs;
mod lease;
mod log_position;
mod logs;
mod manifest;
mod object;
mod pod;
mod probe;
mod remote_files;
mod secrets;
mod settings;
mod sidecars;
mod staging;
mod status;
mod template;
mod waiting;
mod watch;
mod worker;

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use client::{Cluster, Connection};
use identity::Identity;
use k8s_openapi::api::core::v1::ContainerStatus;
use lease::Lease;
use manifest::Blueprint;
use tokio::sync::OnceCell;
use tokio_util::task::TaskTracker;
use watch::Watch;

use super::{Capabilities, Capacity, Driver, Engine, Executor, Exit, ImageInfo, SecretValues, Setup, Worker};
use crate::error::{Error, Result};
use crate::runtime::block_on;
use crate::{Plan, Task};

const DEFAULT_LEASE: Duration = Duration::from_mins(10);
/// A shorter one would run out between two renewals on a busy cluster.
const MIN_LEASE: Duration = Duration::from_secs(5);
const ROWS_AT_ONCE: usize = 32;
/// With the wait for a stopped pod, this must fit in the time that a signal leaves for clean-up.
const CLEAN_UP_TIME: Duration = Duration::from_secs(8);

/// Which cluster to use, and how.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// A context of the kubeconfig; by default its current one.
    pub context: Option<String>,
    /// Where pods are made; by default the context's namespace.
    pub namespace: Option<String>,
    /// The image that moves data in and out of pods. It needs busybox's tools, and `curl` for S3.
    pub staging_image: Option<String>,
    /// How long pods outlive a caller that the cluster no longer hears from, and so how long an
    /// outage may last; ten minutes by default.
    pub lease: Option<Duration>,
}

/// Why work on a pod went no further.
enum Stop {
    /// The attempt is over, with no outputs to fetch.
    Ended(Exit),
    Failed(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl From<Stop> for Error {
    fn from(stop: Stop) -> Self {
        match stop {
            Stop::Ended(Exit::Lost(why) | Exit::Crashed(why)) => Self::task(why),
            Stop::Ended(_) => Self::task("its pod ended"),
            Stop::Failed(error) => error,
        }
    }
}

struct Kubernetes<'a> {
    setup: Setup<'a>,
    blueprint: Blueprint<'a>,
    cluster: Arc<Cluster>,
    watch: Arc<Watch>,
    lease: Lease,
    /// Nothing, if the caller may not read them.
    secrets: Option<SecretValues>,
    /// The image by its name, until a container has shown its identity.
    named_image: ImageInfo,
    identity: OnceLock<Identity>,
    has_entrypoint: OnceLock<Result<bool>>,
    pods_made: AtomicU64,
    deletions: TaskTracker,
    /// When the events of a pod that has a node were last read.
    last_look: Mutex<Instant>,
}

pub(crate) struct KubernetesDriver {
    options: Options,
    connection: OnceCell<Connection>,
}

impl KubernetesDriver {
    pub fn new(options: &Options) -> Self {
        Self { options: options.clone(), connection: OnceCell::new() }
    }
}

impl Driver for KubernetesDriver {
    fn capabilities(&self) -> Capabilities {
        Capabilities::CLUSTER
    }

    fn check(&self, task: &Task) -> Result<Vec<String>> {
        settings::check(task)
    }

    fn connect<'a>(&'a self, setup: Setup<'a>) -> Result<Executor<'a>> {
        start(setup, self).map(Executor::Engine)
    }

    fn preview(&self, plan: &Plan, out: Option<&Path>) -> Result<Option<serde_json::Value>> {
        let task = plan.runner.container_task();
        let blueprint = Blueprint::new(task, &self.options, out, "run", "run")?;
        let inline = inline_inputs::script(plan, &plan.input_folder()?);
        let mut pod = blueprint.task_pod(
            plan,
            plan.argv(),
            task.resources.memory_bytes(),
            &task.image.to_string(),
            inline.as_deref(),
        )?;
        pod["metadata"]["name"] = blueprint.pod_name(1).into();
        Ok(Some(pod))
    }

    fn doctor(&self) -> Option<Result<String>> {
        Some(Ok(client::describe()))
    }
}

fn start<'a>(setup: Setup<'a>, driver: &'a KubernetesDriver) -> Result<Box<dyn Engine + 'a>> {
    let (options, run) = (&driver.options, setup.workspace.id());
    let blueprint = Blueprint::new(setup.task, options, setup.out, run, &setup.unique(run))?;
    let term = options.lease.unwrap_or(DEFAULT_LEASE).max(MIN_LEASE);
    let (cluster, watch, secrets) = block_on(setup.cancel.guard(async {
        let connection = driver.connection.get_or_try_init(|| Connection::open(options)).await?;
        let cluster = Arc::new(Cluster::new(connection.clone(), setup, term));
        let watch = Watch::start(&cluster, run).await?;
        exec::check_permission(&cluster, &blueprint.pod_name(0)).await?;
        let secrets = secrets::read(&cluster, setup.task).await?;
        Ok((cluster, watch, secrets))
    }))?;
    let lease = block_on(Lease::take(&cluster, &watch, &blueprint, term, setup.cancel))?;
    Ok(Box::new(Kubernetes {
        named_image: ImageInfo { id: setup.task.image.to_string(), ..ImageInfo::default() },
        identity: OnceLock::new(),
        has_entrypoint: OnceLock::new(),
        pods_made: AtomicU64::new(0),
        deletions: TaskTracker::new(),
        last_look: Mutex::new(Instant::now()),
        setup,
        blueprint,
        cluster,
        watch,
        lease,
        secrets,
    }))
}

impl Kubernetes<'_> {
    fn next_pod_name(&self) -> String {
        self.blueprint.pod_name(self.pods_made.fetch_add(1, Ordering::Relaxed) + 1)
    }

    /// Whether the image has an ENTRYPOINT. It costs a pod, so it is asked once, and only at need.
    fn probe(&self) -> Result<bool> {
        self.has_entrypoint.get_or_init(|| probe::has_entrypoint(self)).clone()
    }

    fn image_to_ask_for(&self) -> &str {
        self.identity.get().and_then(|identity| identity.pinned.as_ref()).unwrap_or(&self.named_image.id)
    }

    /// Holds a container that asked for `image` to the first that showed its own.
    fn confirm(&self, image: &str, container: &ContainerStatus) -> Result<(), Stop> {
        // One that its node has lost track of shows none.
        if container.image_id.is_empty() {
            return Ok(());
        }
        self.identity.get_or_init(|| Identity::of(&self.named_image.id, container)).confirm(image, container)
    }

    /// Refuses an ENTRYPOINT of the image's own, since a cluster does not say what it is.
    fn require_known_command(&self, reason: impl FnOnce() -> String) -> Result<()> {
        let task = self.setup.task;
        if task.entrypoint.is_some() || !self.probe()? {
            return Ok(());
        }
        Err(Error::request(format!(
            "the cluster does not show the ENTRYPOINT of `{}`, {}",
            task.image,
            reason()
        ))
        .hint("repeat it in the task file as `entrypoint = […]`, or clear it with `entrypoint = []`"))
    }
}

impl Engine for Kubernetes<'_> {
    fn image(&self) -> &ImageInfo {
        self.identity.get().map_or(&self.named_image, |identity| &identity.image)
    }

    fn identify(&self) -> Result<Option<String>> {
        let is_named_exactly = identity::has_digest(&self.named_image.id);
        if !is_named_exactly && self.identity.get().is_none() {
            self.probe()?;
        }
        let is_exact =
            is_named_exactly || self.identity.get().is_some_and(|identity| identity.digest.is_some());
        Ok(match (is_exact, &self.secrets) {
            (false, _) => Some("the cluster does not give the image's digest".to_owned()),
            (_, None) => {
                Some("you may not read the task's Secrets, so a change in one would go unseen".to_owned())
            }
            _ => None,
        })
    }

    fn secrets(&self) -> Option<&SecretValues> {
        self.secrets.as_ref()
    }

    fn check_command(&self, plan: &Plan) -> Result<()> {
        if let Some(name) = plan.first_unplain_value() {
            self.require_known_command(|| format!("which could run the value of `{name}` as code"))?;
        }
        if let Some(stream) = self.setup.task.captured_streams().next() {
            self.require_known_command(|| format!("so its {} cannot be kept for an output", stream.name()))?;
        }
        Ok(())
    }

    fn worker(&self) -> Box<dyn Worker + '_> {
        Box::new(worker::PodWorker::new(self))
    }

    fn reads_uris(&self) -> bool {
        true
    }

    fn capacity(&self) -> Capacity {
        Capacity { machine: None, calls: ROWS_AT_ONCE }
    }

    /// Whatever is left, the cluster removes when the lease runs out.
    fn finish(&self) -> bool {
        self.deletions.close();
        let clean_up = async { tokio::join!(self.deletions.wait(), self.lease.end(&self.cluster)).1 };
        let ended = block_on(async { tokio::time::timeout(CLEAN_UP_TIME, clean_up).await });
        if !matches!(ended, Ok(Ok(()))) {
            let (name, term) =
                (self.blueprint.lease_name(), crate::wording::duration(self.cluster.max_outage));
            self.setup.observer.notice(format!(
                "the job `{name}` or its pods could not be deleted: the cluster removes them within {term}"
            ));
        }
        true
    }
}
