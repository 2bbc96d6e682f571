//! The one watch that follows all the pods of a command.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::{Duration, Instant};

use futures_util::stream::{BoxStream, StreamExt};
use kube::ResourceExt;
use kube::runtime::watcher::{self, Event};
use tokio::sync::watch::{Receiver, Sender, channel};
use tokio_util::task::AbortOnDropHandle;

use super::client::{Cluster, Failures, code};
use super::manifest::RUN_LABEL;
use super::object::Pod;
use crate::error::{Error, Result};
use crate::runtime::lock;

type Events = BoxStream<'static, watcher::Result<Event<Pod>>>;

/// The last that was heard of a pod.
#[derive(Clone)]
pub(super) enum Seen {
    NotYet,
    Pod(Arc<Pod>),
    Gone,
    /// Nothing more will be heard of any pod.
    Broken(Error),
}

#[derive(Default)]
pub(super) struct Watch {
    state: Mutex<State>,
    task: OnceLock<AbortOnDropHandle<()>>,
}

#[derive(Default)]
struct State {
    pods: HashMap<String, Sender<Seen>>,
    /// The names in the list that is being read.
    listed: HashSet<String>,
    /// When a pod that had a node was last heard of.
    last_placed: Option<Instant>,
    broken: Option<Error>,
}

impl Watch {
    /// Returns once the cluster has answered.
    pub async fn start(cluster: &Arc<Cluster>, run: &str) -> Result<Arc<Self>> {
        let config = watcher::Config::default().labels(&format!("{RUN_LABEL}={run}"));
        let mut events = watcher::watcher(cluster.pods.clone(), config).boxed();
        let listed = async {
            while !matches!(next(cluster, &mut events).await?, Event::InitDone) {}
            Ok::<_, Error>(())
        };
        cluster.in_time(listed).await.map_err(|cause| cluster.failure("list pods", &cause))??;
        cluster.note_answer();

        let watch = Arc::new(Self::default());
        let task = tokio::spawn(follow(Arc::clone(cluster), events, Arc::downgrade(&watch)));
        watch.task.get_or_init(|| AbortOnDropHandle::new(task));
        Ok(watch)
    }

    /// Call it before the pod is made, so that nothing is missed.
    pub fn track(&self, name: &str) -> Receiver<Seen> {
        let mut state = lock(&self.state);
        let (sender, receiver) = channel(state.broken.clone().map_or(Seen::NotYet, Seen::Broken));
        state.pods.insert(name.to_owned(), sender);
        receiver
    }

    pub fn forget(&self, name: &str) {
        lock(&self.state).pods.remove(name);
    }

    /// Whether a pod of this command has a node, or had one within `time`. Room is then on its way.
    pub fn makes_progress(&self, time: Duration) -> bool {
        let state = lock(&self.state);
        state.last_placed.is_some_and(|at| at.elapsed() < time)
            || state.pods.values().any(|seen| matches!(&*seen.borrow(), Seen::Pod(pod) if pod.has_node()))
    }

    /// Ends every wait with `error`.
    pub fn fail(&self, error: Error) {
        let mut state = lock(&self.state);
        state.pods.values().for_each(|seen| drop(seen.send(Seen::Broken(error.clone()))));
        state.broken = Some(error);
    }
}

impl State {
    fn apply(&mut self, event: Event<Pod>) {
        match event {
            _ if self.broken.is_some() => {}
            Event::Apply(pod) => self.tell(pod, Seen::Pod),
            Event::Delete(pod) => self.tell(pod, |_| Seen::Gone),
            Event::Init => self.listed.clear(),
            Event::InitApply(pod) => {
                self.listed.insert(pod.name_any());
                self.tell(pod, Seen::Pod);
            }
            Event::InitDone => {
                let missing = self.pods.iter().filter(|(name, _)| !self.listed.contains(*name));
                // One that was never seen may have been made after the list.
                let gone = missing.filter(|(_, seen)| matches!(*seen.borrow(), Seen::Pod(_)));
                gone.for_each(|(_, seen)| drop(seen.send(Seen::Gone)));
            }
        }
    }

    fn tell(&mut self, mut pod: Pod, seen: fn(Arc<Pod>) -> Seen) {
        if pod.has_node() {
            self.last_placed = Some(Instant::now());
        }
        pod.metadata.managed_fields = None;
        if let Some(sender) = self.pods.get(&pod.name_any()) {
            sender.send_replace(seen(Arc::new(pod)));
        }
    }
}

async fn follow(cluster: Arc<Cluster>, mut events: Events, watch: Weak<Watch>) {
    loop {
        let event = next(&cluster, &mut events).await;
        let Some(watch) = watch.upgrade() else { return };
        match event {
            Ok(event) => lock(&watch.state).apply(event),
            Err(error) => return watch.fail(error),
        }
    }
}

/// kube's watcher goes on from where it was, or lists again, each time that it is asked.
async fn next(cluster: &Cluster, events: &mut Events) -> Result<Event<Pod>> {
    let mut failures = Failures::default();
    loop {
        let asked = Instant::now();
        let cause = match events.next().await {
            Some(Ok(event)) => return Ok(event),
            Some(Err(
                watcher::Error::InitialListFailed(cause)
                | watcher::Error::WatchStartFailed(cause)
                | watcher::Error::WatchFailed(cause),
            )) => cause,
            Some(Err(watcher::Error::WatchError(status))) => kube::Error::Api(status),
            _ => return Err(Error::engine("the cluster does not let its pods be watched")),
        };
        // No request takes this long to fail, so the watch was up, with nothing to tell.
        if asked.elapsed() > Duration::from_secs(30) {
            failures = Failures::default();
        }
        if code(&cause) != Some(410) {
            cluster
                .pause_after(cause, &mut failures)
                .await
                .map_err(|cause| cluster.failure("watch pods", &cause))?;
        }
    }
}
