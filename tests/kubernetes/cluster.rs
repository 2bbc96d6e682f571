//! The cluster that tests share. It ends when this process does, since that closes its stdin.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::{LazyLock, Mutex, RwLock};

use crate::support::{Need, docker, program, repo, stdout_of, tool, wrapped};

/// The node, as pods and tests reach it.
pub const ADDRESS: &str = "10.77.0.1";
pub const BUSYBOX: &str = "stevo-test/busybox:1";
/// Has `busybox` and no other program.
pub const BARE: &str = "stevo-test/bare:1";
/// Has the ENTRYPOINT `sh -c`.
pub const SCRIPTED: &str = "stevo-test/scripted:1";
pub const CURL: &str = "stevo-test/curl:1";

pub struct Cluster {
    pub folder: PathBuf,
    pub kubectl: PathBuf,
    /// A process in the cluster's network.
    inside: String,
    script: Mutex<(Child, BufReader<ChildStdout>)>,
    pub turns: RwLock<()>,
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
            panic!("the cluster did not start: {}", std::io::read_to_string(errors).unwrap());
        }
        let (inside, script) = (inside.trim().to_owned(), Mutex::new((script, answers)));
        Ok(Self { folder, kubectl, inside, script, turns: RwLock::default() })
    }

    /// The same command, in the cluster's network.
    pub fn enter(&self, command: &Command) -> Command {
        let mut entered = wrapped(&["nsenter", "-n", "-t", &self.inside], command);
        without_proxy(&mut entered);
        entered
    }

    pub fn kubeconfig(&self, user: &str) -> PathBuf {
        self.folder.join(format!("{user}.kubeconfig"))
    }

    pub fn has_in_a_volume(&self, path: &str) -> bool {
        holds(&self.folder.join("var-lib/kubelet/pods"), path)
    }

    /// Gives the node an image of this machine's Docker, unless it has it.
    pub fn import(&self, image: &str) {
        static IMPORTED: Mutex<Vec<String>> = Mutex::new(Vec::new());
        let mut imported = IMPORTED.lock().unwrap();
        if !imported.iter().any(|name| name == image) {
            stdout_of(docker(None).args(["save", image, "-o"]).arg(self.folder.join("import.tar")));
            self.order("import");
            imported.push(image.to_owned());
        }
    }

    /// `stop-api`, `start-api` or `import`.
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
