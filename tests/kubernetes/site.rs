//! A project with an engine to run on, so that one test can be made of each engine.

use std::io::{BufRead, BufReader};
use std::ops::Deref;
use std::process::{Child, Command};

use super::cluster::{BUSYBOX, CURL};
use super::minio::Bucket;
use super::namespace::Namespace;
use crate::support::{Need, Project, Ran, image};

pub const TASK: &str = "task.toml";
/// A script that waits for [`Namespace::let_go`].
pub const WAIT: &str = "until [ -e /tmp/go ]; do sleep 0.2; done";

pub struct Site {
    project: Project,
    /// None for WASI.
    image: Option<String>,
    namespace: Option<Namespace>,
    bucket: Option<Bucket>,
}

/// Makes a test of each function for each of the engines.
macro_rules! on_engines {
    ($module:ident: $($engine:ident)+ => $tests:tt) => {
        mod $module { $($crate::kubernetes::site::on_engines!(@one $engine $tests);)+ }
    };
    (@one $engine:ident [$($test:ident),+ $(,)?]) => {
        mod $engine {
            $(#[test]
            fn $test() {
                super::super::$test(need!($crate::kubernetes::site::Site::$engine()));
            })+
        }
    };
}
pub(crate) use on_engines;

impl Deref for Site {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

impl Site {
    pub fn wasi() -> Need<Self> {
        Ok(Self { project: Project::new(), image: None, namespace: None, bucket: None })
    }

    pub fn docker() -> Need<Self> {
        Ok(Self { image: Some(image::busybox()?), ..Self::wasi()? })
    }

    pub fn kubernetes() -> Need<Self> {
        Self::in_namespace(Namespace::new(false)?)
    }

    /// For a test that disturbs the whole cluster.
    pub fn whole_cluster() -> Need<Self> {
        Self::in_namespace(Namespace::new(true)?)
    }

    fn in_namespace(namespace: Namespace) -> Need<Self> {
        Ok(Self { image: Some(BUSYBOX.to_owned()), namespace: Some(namespace), ..Self::wasi()? })
    }

    /// With an image of this machine's Docker.
    pub fn with_image(self, image: &str) -> Self {
        if let Some(namespace) = &self.namespace {
            namespace.cluster.import(image);
        }
        Self { image: Some(image.to_owned()), ..self }
    }

    pub fn with_bucket(self) -> Need<Self> {
        Ok(Self { bucket: Some(Bucket::new(self.namespace.is_some())?), ..self })
    }

    pub fn namespace(&self) -> &Namespace {
        self.namespace.as_ref().unwrap()
    }

    pub fn bucket(&self) -> &Bucket {
        self.bucket.as_ref().unwrap()
    }

    /// Writes [`TASK`] as a shell script.
    pub fn script(&self, script: &str, rest: &str) -> &Self {
        self.shell_task(TASK, self.image.as_ref().unwrap(), script, rest);
        self
    }

    /// The same with the key `script`.
    pub fn strict_script(&self, script: &str, rest: &str) -> &Self {
        self.script_task(TASK, self.image.as_ref().unwrap(), script, rest);
        self
    }

    /// The same as [`script`](Self::script), or on WASI as the toolbox's `steps`.
    pub fn task(&self, script: &str, steps: &str, rest: &str) -> &Self {
        match self.image {
            Some(_) => drop(self.script(script, rest)),
            None => drop(self.wasi_task(TASK, steps, rest)),
        }
        self
    }

    /// `stevo VERB task.toml ARGS…` on this engine.
    pub fn command(&self, verb: &str, args: &[&str]) -> Command {
        let mut command = self.stevo(&[&[verb, TASK], args].concat());
        self.bucket.as_ref().map(|bucket| bucket.configure(&mut command));
        let Some(namespace) = &self.namespace else { return command };
        command.args(["--engine", "kubernetes", "--namespace", &namespace.name]);
        command.env("KUBECONFIG", namespace.cluster.kubeconfig("runner"));
        namespace
            .cluster
            .enter(command.env("STEVO_STAGING_IMAGE", if self.bucket.is_some() { CURL } else { BUSYBOX }))
    }

    pub fn call(&self, args: &[&str]) -> Ran {
        Ran::of(&mut self.command("run", args))
    }

    /// Over a sheet with this text.
    pub fn map(&self, sheet: &str, args: &[&str]) -> Command {
        self.write("rows.csv", sheet);
        self.command("map", &[&["rows.csv"], args].concat())
    }
}

/// The output `name` of each row that a `map` printed.
pub fn outputs(ran: &Ran, name: &str) -> Vec<serde_json::Value> {
    serde_json::from_value(crate::map::column(ran, &format!("/outputs/{name}"))).unwrap()
}

/// Reads a running command's stderr up to the line that `is_last`, and gives what it read.
pub fn read_until(child: &mut Child, is_last: impl Fn(&str) -> bool) -> String {
    let (mut stderr, mut read) = (BufReader::with_capacity(1, child.stderr.as_mut().unwrap()), String::new());
    while !read.lines().last().is_some_and(&is_last) {
        assert_ne!(stderr.read_line(&mut read).unwrap(), 0, "it ended after:\n{read}");
    }
    read
}

/// Text in which no two lines are the same, so that a part in the wrong place shows.
pub fn numbered(bytes: usize) -> String {
    (0..bytes / 8).map(|line| format!("{line:07x}\n")).collect()
}
