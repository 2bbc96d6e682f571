//! The cluster that tests share. It ends when this process does, since that closes its stdin.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{LazyLock, Mutex, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use serde_json::Value as Json;

use crate::support::{Need, Ran, program, repo, stdout_of, wait_for};

/// The node, as pods and tests reach it.
pub const ADDRESS: &str = "10.77.0.1";
pub const BUSYBOX: &str = "stevo-test/busybox:1";
/// Has `busybox` and no other program.
pub const BARE: &str = "stevo-test/bare:1";
/// Has the ENTRYPOINT `sh -c`.
pub const SCRIPTED: &str = "stevo-test/scripted:1";
pub const CURL: &str = "stevo-test/curl:1";

pub struct Cluster {
    folder: PathBuf,
    kubectl: PathBuf,
    /// A process in the cluster's network.
    inside: String,
    script: Mutex<(Child, BufReader<ChildStdout>)>,
    turns: RwLock<()>,
}

/// A program that `tests/run` installs.
pub fn tool(environment: &str, name: &str) -> Need<PathBuf> {
    let tools = std::env::var_os("STEVO_TEST_TOOLS").unwrap_or_default();
    let path = Path::new(&tools).join(environment).join("bin").join(name);
    if path.is_file() { Ok(path) } else { Err(format!("no `{name}` is installed; tests/run installs it")) }
}

impl Cluster {
    pub fn get() -> Need<&'static Self> {
        static CLUSTER: LazyLock<Need<Cluster>> = LazyLock::new(Cluster::start);
        CLUSTER.as_ref().map_err(Clone::clone)
    }

    fn start() -> Need<Self> {
        if !cfg!(target_os = "linux") || !rustix::process::geteuid().is_root() {
            return Err("only root on Linux can start a cluster".to_owned());
        }
        let kubectl = tool("kubernetes", "kubectl")?;
        ["containerd", "runc", "busybox", "curl", "nsenter"]
            .iter()
            .try_for_each(|name| program(name).map(drop))?;
        let folder = std::env::temp_dir().join(format!("stevo-test-cluster-{}", std::process::id()));
        let mut errors = tempfile::tempfile().unwrap();
        let mut script = Command::new(repo("tests/kubernetes/start-cluster"))
            .arg(&folder)
            // Ctrl-C must not end it before it has cleaned up.
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(errors.try_clone().unwrap())
            .spawn()
            .unwrap();
        let (mut answers, mut inside) = (BufReader::new(script.stdout.take().unwrap()), String::new());
        if answers.read_line(&mut inside).unwrap() == 0 {
            script.wait().unwrap();
            std::io::Seek::rewind(&mut errors).unwrap();
            return Err(format!("the cluster did not start: {}", std::io::read_to_string(errors).unwrap()));
        }
        let (inside, script) = (inside.trim().to_owned(), Mutex::new((script, answers)));
        Ok(Self { folder, kubectl, inside, script, turns: RwLock::default() })
    }

    /// The same command, in the cluster's network.
    pub fn enter(&self, command: &Command) -> Command {
        let mut entered = Command::new("nsenter");
        entered.args(["-n", "-t", &self.inside]).arg(command.get_program()).args(command.get_args());
        command.get_current_dir().map(|folder| entered.current_dir(folder));
        for (name, value) in command.get_envs() {
            match value {
                Some(value) => entered.env(name, value),
                None => entered.env_remove(name),
            };
        }
        without_proxy(entered.stdin(Stdio::null()));
        entered
    }

    pub fn kubeconfig(&self, user: &str) -> PathBuf {
        self.folder.join(format!("{user}.kubeconfig"))
    }

    pub fn has_in_a_volume(&self, path: &str) -> bool {
        holds(&self.folder.join("var-lib/kubelet/pods"), path)
    }

    /// `stop-api` or `start-api`.
    pub fn order(&self, order: &str) {
        let (script, answers) = &mut *self.script.lock().unwrap();
        writeln!(script.stdin.as_mut().unwrap(), "{order}").unwrap();
        assert_ne!(answers.read_line(&mut String::new()).unwrap(), 0, "the cluster ended at `{order}`");
    }
}

/// Whether some path below `folder` has this ending.
pub fn holds(folder: &Path, ending: &str) -> bool {
    walkdir::WalkDir::new(folder).into_iter().flatten().any(|entry| entry.path().ends_with(ending))
}

pub fn without_proxy(command: &mut Command) -> &mut Command {
    for name in ["http_proxy", "https_proxy", "all_proxy"] {
        command.env_remove(name).env_remove(name.to_uppercase());
    }
    command
}

/// A test's own part of the cluster, where its users have just the Role in the docs.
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
