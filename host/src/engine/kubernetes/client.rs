//! Requests to the API server: a bounded number at once, repeated while it is busy or away.

use std::collections::HashSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use kube::api::PostParams;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::core::{NamespaceResourceScope, Request};
use kube::{Api, Client, Config, Resource};
use serde::de::DeserializeOwned;
use tokio::sync::Semaphore;

use super::Options;
use super::object::Pod;
use crate::engine::Setup;
use crate::error::{Error, Result};
use crate::event::Observer;
use crate::http::root_cause;
use crate::runtime::{backoff, lock};
use crate::wording::{self, printable};

const REQUESTS_AT_ONCE: usize = 16;
const CONNECT_TIME: Duration = Duration::from_secs(10);
/// A server that has just started refuses everyone until it has loaded its roles.
const WARM_UP_TIME: Duration = Duration::from_secs(30);
/// Trouble that passes sooner is not worth a line.
const QUIET_TIME: Duration = Duration::from_secs(2);

pub(super) struct Cluster {
    client: Client,
    pub pods: Api<Pod>,
    server: String,
    /// How long an outage may last.
    pub max_outage: Duration,
    /// How long one request may take, and how long a server may keep failing it.
    timeout: Duration,
    observer: Observer,
    permits: Semaphore,
    /// Until it has, a server that is away is taken for a wrong address.
    has_answered: AtomicBool,
    last_outage: Mutex<Option<Instant>>,
    told: Mutex<HashSet<String>>,
}

/// The failures in a row of one request.
#[derive(Default)]
pub(super) struct Failures {
    count: u32,
    first: Option<Instant>,
    /// The first of those since the server last was away.
    first_answered: Option<Instant>,
}

/// The HTTP status of a refusal. kube gives 0 for a gateway's, if that has JSON of its own.
pub(super) fn code(error: &kube::Error) -> Option<u16> {
    if let kube::Error::Api(status) = error { Some(status.code).filter(|code| *code != 0) } else { None }
}

/// The cluster that would be used. It only reads the kubeconfig, so it cannot hang.
pub(super) fn describe() -> String {
    let described = Kubeconfig::read().ok().and_then(|config| {
        let name = config.current_context?;
        let context = config.contexts.into_iter().find(|context| context.name == name)?.context?;
        let cluster = config.clusters.into_iter().find(|cluster| cluster.name == context.cluster)?.cluster?;
        Some(format!("context `{name}` at {}, which was not contacted", cluster.server?))
    });
    described
        .unwrap_or_else(|| "no kubeconfig names a cluster; only `--engine kubernetes` needs one".to_owned())
}

async fn configuration(options: &Options) -> Result<Config> {
    let choice = KubeConfigOptions { context: options.context.clone(), ..KubeConfigOptions::default() };
    let is_implicit = options.context.is_none() && std::env::var_os("KUBECONFIG").is_none();
    Config::from_kubeconfig(&choice).await.or_else(|cause| {
        is_implicit.then(Config::incluster).and_then(Result::ok).ok_or_else(|| {
            Error::request(format!("cannot use the kubeconfig: {cause}")).hint(
                "`kubectl config get-contexts` lists your clusters; KUBECONFIG and --context choose one",
            )
        })
    })
}

/// What all of a session's tasks share.
#[derive(Clone)]
pub(super) struct Connection {
    client: Client,
    server: String,
}

impl Connection {
    pub async fn open(options: &Options) -> Result<Self> {
        crate::http::install_tls();
        let mut config = configuration(options).await?;
        config.default_namespace = options.namespace.clone().unwrap_or(config.default_namespace);
        config.connect_timeout = Some(CONNECT_TIME);
        config.default_retry = false;
        let server = config.cluster_url.to_string();
        let client = Client::try_from(config)
            .map_err(|cause| Error::engine(format!("cannot use the cluster at {server}: {cause}")))?;
        Ok(Self { client, server })
    }
}

impl Cluster {
    pub fn new(Connection { client, server }: Connection, setup: Setup, max_outage: Duration) -> Self {
        Self {
            pods: Api::default_namespaced(client.clone()),
            timeout: setup.config.engine_timeout,
            observer: setup.observer.clone(),
            permits: Semaphore::new(REQUESTS_AT_ONCE),
            has_answered: AtomicBool::new(false),
            last_outage: Mutex::default(),
            told: Mutex::default(),
            client,
            server,
            max_outage,
        }
    }

    pub fn api<K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>>(&self) -> Api<K> {
        Api::default_namespaced(self.client.clone())
    }

    /// Shows `text`, unless something has been said about `topic`.
    pub fn notice_once(&self, topic: &str, text: impl AsRef<str>) {
        if lock(&self.told).insert(topic.to_owned()) {
            self.observer.notice(printable(text.as_ref()));
        }
    }

    /// Makes a request that is safe to repeat, until it succeeds or is refused for good.
    pub async fn call<T, F>(&self, request: impl Fn() -> F) -> kube::Result<T>
    where
        F: Future<Output = kube::Result<T>>,
    {
        let mut failures = Failures::default();
        loop {
            let permit = self.permits.acquire().await;
            match self.in_time(Box::pin(request())).await.flatten() {
                Ok(answer) => return Ok(answer),
                Err(error) => {
                    // A request that was told to slow down keeps its place, which slows the others.
                    let _permit = (code(&error) == Some(429)).then_some(permit);
                    self.pause_after(error, &mut failures).await?;
                }
            }
        }
    }

    pub async fn in_time<T>(&self, answer: impl Future<Output = T>) -> kube::Result<T> {
        let answer = tokio::time::timeout(self.timeout, answer).await;
        answer.map_err(|_| {
            kube::Error::Service(format!("no answer in {}", wording::duration(self.timeout)).into())
        })
    }

    pub fn note_answer(&self) {
        self.has_answered.store(true, Ordering::Relaxed);
    }

    /// Waits before the next try, or gives `error` back if there should be none.
    pub async fn pause_after(&self, error: kube::Error, failures: &mut Failures) -> kube::Result<()> {
        let (now, mut asked) = (Instant::now(), Duration::ZERO);
        let lasted = now - *failures.first.get_or_insert(now);
        let (goes_on, trouble) = match &error {
            kube::Error::Api(status) if status.code == 429 => {
                let seconds = status.details.as_ref().map(|details| details.retry_after_seconds);
                asked = Duration::from_secs(seconds.unwrap_or(1).into());
                (lasted < self.max_outage, "asks for fewer requests")
            }
            // A gateway says so in place of a server that is away.
            kube::Error::Api(status)
                if matches!(status.code, 0 | 502..=504) && self.has_answered.load(Ordering::Relaxed) =>
            {
                (*lock(&self.last_outage), failures.first_answered) = (Some(now), None);
                (lasted < self.max_outage, "is out of reach")
            }
            kube::Error::Api(status) => {
                let is_warming_up = lock(&self.last_outage).is_some_and(|at| now - at < WARM_UP_TIME);
                let may_pass = match status.code {
                    401 | 403 => is_warming_up || status.message.contains("status unknown for quota"),
                    409 => !status.is_already_exists(),
                    code => code == 408 || code >= 500,
                };
                let lasted = now - *failures.first_answered.get_or_insert(now);
                (may_pass && lasted < self.timeout, "fails requests")
            }
            kube::Error::HyperError(_)
            | kube::Error::Service(_)
            | kube::Error::ReadEvents(_)
            | kube::Error::UpgradeConnection(kube::client::UpgradeConnectionError::GetPendingUpgrade(_)) => {
                (*lock(&self.last_outage), failures.first_answered) = (Some(now), None);
                (self.has_answered.load(Ordering::Relaxed) && lasted < self.max_outage, "is out of reach")
            }
            _ => return Err(error),
        };
        if !goes_on {
            return Err(error);
        } else if lasted > QUIET_TIME {
            self.notice_once(trouble, format!("the cluster {trouble}, so stevo waits: {}", said(&error)));
        }
        tokio::time::sleep(asked).await;
        backoff(failures.count).await;
        failures.count += 1;
        Ok(())
    }

    /// Makes an object once, however often the request is sent. An unknown field is refused.
    pub async fn create<K>(&self, manifest: &serde_json::Value) -> kube::Result<K>
    where
        K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>,
        K: Clone + DeserializeOwned + std::fmt::Debug,
    {
        let api = self.api::<K>();
        let create = || async {
            let request =
                Request::new(api.resource_url()).create(&PostParams::default(), manifest.to_string().into());
            let mut request = request.map_err(kube::Error::BuildRequest)?;
            let strict = format!("{}?fieldValidation=Strict", api.resource_url()).parse();
            *request.uri_mut() = strict.map_err(|cause| kube::Error::Service(Box::new(cause)))?;
            self.client.request(request).await
        };
        match self.call(create).await {
            Err(kube::Error::Api(status)) if status.is_already_exists() => {
                self.call(|| api.get(manifest["metadata"]["name"].as_str().unwrap_or_default())).await
            }
            created => created,
        }
    }

    /// Words a request that failed. `action` follows "cannot".
    pub fn failure(&self, action: &str, error: &kube::Error) -> Error {
        let why = said(error);
        let failed = Error::engine(format!("cannot {action}: {why}"));
        match code(error) {
            None => Error::engine(format!("cannot reach the cluster at {}: {why}", self.server))
                .hint("`kubectl get pods` should work with the same kubeconfig"),
            Some(400 | 422) => Error::request(failed.message()),
            Some(401) => failed.hint("the cluster does not know your credentials: log in again"),
            Some(403) if why.contains("exceeded quota") => {
                failed.hint("ask for less in `resources`, or set `timeout.max_queued_time` to wait for room")
            }
            Some(403) if why.contains("violates PodSecurity") => failed.hint(
                "set what it lists in `pod_template`: docs/kubernetes.md has one for the `restricted` standard",
            ),
            Some(403) if why.contains(" cannot ") => {
                failed.hint("docs/kubernetes.md has the Role that stevo needs")
            }
            Some(_) => failed,
        }
    }
}

pub(super) fn said(error: &kube::Error) -> String {
    printable(&if let kube::Error::Api(status) = error { status.message.clone() } else { root_cause(error) })
}
