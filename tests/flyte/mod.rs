//! Flyte, against a server built on its official stubs.

mod connect;
mod export;
mod registry;
mod run;
mod sdk;

use std::io::{BufRead, BufReader};
use std::ops::Deref;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use serde_json::{Value as Json, json};

use crate::support::{Need, Project, Ran, page, repo};

const SCOPE: &str = "task: {org: acme, project: demo, domain: development}";

fn python() -> Need<PathBuf> {
    crate::support::python("flyte")
}

fn fixture(name: &str) -> Json {
    serde_json::from_slice(&std::fs::read(repo("tests/flyte/fixtures").join(name)).unwrap()).unwrap()
}

/// Keeps the caller's own deployment, logins and proxies out of reach.
fn isolated(project: &Project, mut command: Command) -> Command {
    let is_callers =
        |name: &str| name.starts_with("FLYTE") || name.starts_with("UCTL") || name.ends_with("_PROXY");
    for (name, _) in std::env::vars().filter(|(name, _)| is_callers(&name.to_uppercase())) {
        command.env_remove(name);
    }
    command.env("HOME", project.path("user")).env("BROWSER", "false").env("DO_NOT_TRACK", "1");
    command.env("PYTHONDONTWRITEBYTECODE", "1");
    command
}

/// A project whose Flyte config file leads to a server of its own.
struct Deployment {
    project: Project,
    server: Child,
    port: u64,
    proxy_port: u64,
}

impl Deployment {
    /// `backend/__main__.py` lists the script's keys.
    fn start(script: Json) -> Need<Self> {
        let project = Project::new();
        project.write("server/script.json", script.to_string());
        let mut command = isolated(&project, project.command(python()?));
        command.arg(repo("tests/flyte/backend")).arg(project.path("server"));
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let line = BufReader::new(server.stdout.take().unwrap()).lines().next();
        let ports: Json = serde_json::from_str(&line.expect("the server did not start").unwrap()).unwrap();
        let [port, proxy_port] = ["port", "proxy_port"].map(|name| ports[name].as_u64().unwrap());
        let deployment = Self { project, server, port, proxy_port };
        deployment.configure(if script["tls"] == true {
            "caCertFilePath: server/ca.pem"
        } else {
            "insecure: true"
        });
        Ok(deployment)
    }

    /// `admin` is more keys for that table, parted by commas.
    fn configure(&self, admin: &str) {
        self.write(
            "flyte.yaml",
            format!("admin: {{endpoint: 'dns:///127.0.0.1:{}', {admin}}}\n{SCOPE}", self.port),
        );
    }

    fn stevo(&self, args: &[&str]) -> Command {
        let mut command = isolated(self, self.project.stevo(args));
        command.env("FLYTECTL_CONFIG", self.path("flyte.yaml"));
        command
    }

    fn run(&self, args: &[&str]) -> Ran {
        Ran::of(&mut self.stevo(args))
    }

    /// What the server logged under this name: a method's requests, or an event of its own.
    fn calls(&self, name: &str) -> Vec<Json> {
        let log = self.read("server/calls.jsonl");
        log.lines().flat_map(serde_json::from_str::<Json>).filter(|call| call["call"] == name).collect()
    }

    /// Every request for this method that arrived, answered or not.
    fn requests(&self, method: &str) -> Vec<Json> {
        self.calls("http").into_iter().filter(|call| call["method"] == method).collect()
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        self.project.write(name, content);
        self
    }

    fn task(&self, name: &str, script: &str, rest: &str) -> &Self {
        self.shell_task(name, "alpine:3", script, rest);
        self
    }
}

impl Deref for Deployment {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

impl Drop for Deployment {
    fn drop(&mut self) {
        // This closes its stdin.
        self.server.wait().unwrap();
    }
}

/// A spec for the server to start with. `template` has the keys that it needs beyond its id.
fn registered(name: &str, version: &str, mut template: Json) -> Json {
    template["id"] = json!({"project": "demo", "domain": "development", "name": name, "version": version});
    json!({"taskTemplate": template})
}

/// Flyte's `VariableMap`, from names with their `LiteralType`s.
fn variables(types: Json) -> Json {
    let entry = |(name, ty)| json!({"key": name, "value": {"type": ty}});
    json!({"variables": Json::from_iter(types.as_object().unwrap().iter().map(entry))})
}

#[test]
fn the_page_on_flyte_does_what_it_says() {
    let flyte = need!(Deployment::start(json!({})));
    page::follow("docs/flyte.md", &flyte, &[], |command| {
        let mut shell = isolated(&flyte, flyte.shell(command));
        shell.env("FLYTECTL_CONFIG", flyte.path("flyte.yaml"));
        shell
    });
}
