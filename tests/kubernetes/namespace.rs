//! A test's own part of the cluster, where its users have just the Role in the docs.

use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{PoisonError, RwLockReadGuard, RwLockWriteGuard};

use serde_json::Value as Json;

use super::cluster::Cluster;
use crate::support::{Need, Ran, repo, stdout_of, wait_for};

pub struct Namespace {
    pub cluster: &'static Cluster,
    pub name: String,
    _turn: (Option<RwLockReadGuard<'static, ()>>, Option<RwLockWriteGuard<'static, ()>>),
}

impl Namespace {
    /// One that `is_alone` has the whole cluster to itself.
    pub fn new(is_alone: bool) -> Need<Self> {
        static MADE: AtomicU32 = AtomicU32::new(0);
        let cluster = Cluster::get()?;
        let shared = (!is_alone).then(|| cluster.turns.read().unwrap_or_else(PoisonError::into_inner));
        let alone = is_alone.then(|| cluster.turns.write().unwrap_or_else(PoisonError::into_inner));
        let name = format!("test-{}", MADE.fetch_add(1, Ordering::Relaxed));
        let namespace = Self { cluster, name, _turn: (shared, alone) };

        let docs = std::fs::read_to_string(repo("docs/kubernetes.md")).unwrap();
        let role = docs.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
        namespace.apply(&format!(
            "apiVersion: v1\nkind: Namespace\nmetadata: {{ name: {} }}\n---\n{role}---\n\
             apiVersion: rbac.authorization.k8s.io/v1\nkind: RoleBinding\nmetadata: {{ name: stevo }}\n\
             roleRef: {{ kind: Role, name: stevo }}\nsubjects: [{{ kind: Group, name: users }}]\n",
            namespace.name
        ));
        let has_account =
            || Ran::of(&mut namespace.command(&["get", "serviceaccount/default"])).code == Some(0);
        wait_for("the namespace's account", || has_account().then_some(()));
        Ok(namespace)
    }

    /// `kubectl`, as the administrator.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut kubectl = Command::new(&self.cluster.kubectl);
        kubectl
            .args(["--namespace", &self.name])
            .args(args)
            .env("KUBECONFIG", self.cluster.kubeconfig("admin"));
        self.cluster.enter(kubectl.env("KUBECACHEDIR", self.cluster.folder.join("kubectl")))
    }

    /// `args` are split at spaces.
    pub fn kubectl(&self, args: &str) -> String {
        stdout_of(&mut self.command(&args.split(' ').collect::<Vec<_>>()))
    }

    pub fn apply(&self, manifest: &str) {
        Ran::with_stdin(&mut self.command(&["apply", "--validate=false", "-f", "-"]), manifest).ok();
    }

    /// The names of the pods whose task is running, once there are `count`.
    pub fn running_tasks(&self, count: usize) -> Vec<String> {
        wait_for("the tasks to run", || {
            std::thread::sleep(std::time::Duration::from_millis(300));
            let pods: Json = serde_json::from_str(&self.kubectl("get pods -o json")).unwrap();
            let is_running = |pod: &&Json| {
                let containers = pod["status"]["containerStatuses"].as_array();
                pod["metadata"]["deletionTimestamp"].is_null()
                    && containers.is_some_and(|all| {
                        all.len() > 1 && all.iter().all(|one| one["state"]["running"].is_object())
                    })
            };
            let running = pods["items"].as_array().unwrap().iter().filter(is_running);
            let names: Vec<_> =
                running.map(|pod| pod["metadata"]["name"].as_str().unwrap().to_owned()).collect();
            (names.len() == count).then_some(names)
        })
    }

    /// Ends a task's `until [ -e /tmp/go ]`.
    pub fn let_go(&self, pod: &str) {
        // The task may end before the answer is sent.
        Ran::of(&mut self.command(&["exec", pod, "-c", "task", "--", "touch", "/tmp/go"]));
    }

    pub fn leftovers(&self) -> String {
        self.kubectl("get pods,jobs -o name")
    }

    /// What the server logged of stevo's requests here, each as `verb resource`, with its status.
    pub fn requests(&self) -> Vec<(String, u64)> {
        let log = std::fs::read_to_string(self.cluster.folder.join("audit.log")).unwrap();
        let events = log.lines().filter(|line| line.contains(&format!("\"{}\"", self.name)));
        let mut requests = indexmap::IndexMap::new();
        for event in events.filter_map(|line| serde_json::from_str::<Json>(line).ok()) {
            let text = |path| event.pointer(path).and_then(Json::as_str).unwrap_or_default();
            let request = format!(
                "{} {}/{}",
                text("/verb"),
                text("/objectRef/resource"),
                text("/objectRef/subresource")
            );
            let status = event["responseStatus"]["code"].as_u64().unwrap_or_default();
            requests.insert(text("/auditID").to_owned(), (request.trim_end_matches('/').to_owned(), status));
        }
        requests.into_values().collect()
    }

    pub fn count(&self, request: &str) -> usize {
        self.requests().iter().filter(|(made, _)| made == request).count()
    }
}
