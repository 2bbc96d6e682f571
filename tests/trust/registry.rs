//! A real registry on loopback, with a password.

use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use serde_json::{Value as Json, json};

use crate::docker::relay::Relay;
use crate::docker::site::Site;
use crate::support::{Need, Ran, program, stdout_of, wait_for};

pub const USER: &str = "tester";
pub const PASSWORD: &str = "open-sesame";
const PASSWORD_HASH: &str = "$2b$04$8ARgFJkIjEMgk4lzy3Rid.eI7wReRKRJqzf0elQvm61Y.gJHE4.Hm";

/// An image that only a registry has, with a task that reads its `/mark`. The login is configured.
pub struct Published {
    server: Child,
    pub site: Site,
    pub relay: Relay,
    pub registry: String,
    /// Unique to this image.
    pub mark: String,
}

impl Published {
    pub fn new() -> Need<Self> {
        let (mut site, registry) = (Site::local()?, program("docker-registry")?);
        let at = |name| site.path("../registry").join(name);
        let socket = at("socket");
        let config = json!({
            "version": "0.1",
            "storage": {"filesystem": {"rootdirectory": at("data")}},
            "http": {"net": "unix", "addr": socket},
            "auth": {"htpasswd": {"realm": "test", "path": at("users")}},
        });
        site.write(at("users"), format!("{USER}:{PASSWORD_HASH}\n")).write(at("config"), config.to_string());
        // It ends when its stdin closes, so also if the tests are killed.
        let mut server = Command::new("sh");
        server.args(["-c", r#""$0" serve "$1" & read -r _; kill $!"#]).arg(registry).arg(at("config"));
        let server =
            server.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        wait_for("the registry", || std::os::unix::net::UnixStream::connect(&socket).ok());
        let (relay, registry) = Relay::on_loopback(&socket);

        let (mark, name) = (site.home().display().to_string(), format!("{registry}/stevo-test/private"));
        site.write("../image/mark", &mark);
        site.write("../image/Dockerfile", format!("FROM {}\nCOPY mark /\n", site.image));
        site.docker(&["build", "-q", "-t", &name, site.path("../image").to_str().unwrap()]);
        site.image = name;
        site.task("cp /mark O/o", "outputs.o = 'str'");

        let published = Self { server, site, relay, registry, mark };
        published.configure(json!({"auths": {&published.registry: {"auth": "dGVzdGVyOm9wZW4tc2VzYW1l"}}}));
        stdout_of(published.docker().args(["push", &published.site.image]));
        published.remove();
        published.relay.take_requests();
        Ok(published)
    }

    fn config(&self) -> PathBuf {
        self.site.path("../docker")
    }

    /// Writes Docker's `config.json`.
    pub fn configure(&self, config: Json) {
        self.site.write(self.config().join("config.json"), config.to_string());
    }

    /// `docker`, with the login.
    pub fn docker(&self) -> Command {
        let mut command = Command::new("docker");
        command.env("DOCKER_CONFIG", self.config());
        command
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.site.command(args);
        command.env("DOCKER_CONFIG", self.config());
        command
    }

    pub fn call(&self, args: &[&str]) -> Ran {
        Ran::of(&mut self.command(args))
    }

    /// Removes it from the engine, if it is there.
    pub fn remove(&self) {
        Ran::of(Command::new("docker").args(["rmi", &self.site.image]));
    }
}

impl Drop for Published {
    fn drop(&mut self) {
        self.relay.mend();
        self.remove();
        drop(self.server.stdin.take());
        self.server.wait().unwrap();
    }
}
