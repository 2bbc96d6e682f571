//! A real S3 server, and buckets in it. It ends when this process does, since that closes its stdin.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

use super::cluster::{ADDRESS, Cluster, without_proxy};
use crate::support::{Need, Ran, program, tool, wait_for};

pub const KEY: &str = "stevo-test-key";
pub const SECRET: &str = "stevo-test-secret";

struct Server {
    endpoint: String,
    /// Pods have no way out of their network, so they get a server inside it.
    cluster: Option<&'static Cluster>,
    region: &'static str,
    _script: Child,
}

impl Server {
    fn start(cluster: Option<&'static Cluster>, region: &'static str) -> Need<Self> {
        let minio = tool("minio", "minio")?;
        program("curl")?;
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let address = format!("{}:{port}", if cluster.is_some() { ADDRESS } else { "127.0.0.1" });
        let script = r#"data=$(mktemp -d)
            "$0" server "$data/objects" --certs-dir "$data/certs" --address "$1" </dev/null &
            read -r _; kill -KILL $!; wait; rm -rf "$data""#;
        let mut command = Command::new("sh");
        command.args(["-c", script]).arg(minio).arg(&address);
        command.envs([
            ("MINIO_ROOT_USER", KEY),
            ("MINIO_ROOT_PASSWORD", SECRET),
            ("MINIO_SITE_REGION", region),
        ]);
        command.envs(["MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"].map(|name| (name, "off")));
        let mut command = cluster.map(|cluster| cluster.enter(&command)).unwrap_or(command);
        command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(Self { endpoint: format!("http://{address}"), cluster, region, _script: command.spawn().unwrap() })
    }
}

pub struct Bucket {
    server: &'static Server,
    name: String,
}

impl Bucket {
    pub fn new(is_in_cluster: bool) -> Need<Self> {
        // Neither is in the default region, and stevo is never told which they are in.
        static OUTSIDE: LazyLock<Need<Server>> = LazyLock::new(|| Server::start(None, "eu-west-1"));
        static INSIDE: LazyLock<Need<Server>> =
            LazyLock::new(|| Server::start(Some(Cluster::get()?), "ap-south-1"));
        static MADE: AtomicU32 = AtomicU32::new(0);
        let server = if is_in_cluster { &INSIDE } else { &OUTSIDE }.as_ref().map_err(Clone::clone)?;
        let bucket = Self { server, name: format!("bucket-{}", MADE.fetch_add(1, Ordering::Relaxed)) };
        wait_for("MinIO", || (Ran::of(&mut bucket.request("PUT", "")).code == Some(0)).then_some(()));
        Ok(bucket)
    }

    pub fn endpoint(&self) -> &str {
        &self.server.endpoint
    }

    pub fn uri(&self, key: &str) -> String {
        format!("s3://{}/{key}", self.name)
    }

    /// Gives a command this server and its keys, and no other settings for AWS.
    pub fn configure<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        without_aws(command).env("AWS_ENDPOINT_URL", &self.server.endpoint);
        command.envs([("AWS_ACCESS_KEY_ID", KEY), ("AWS_SECRET_ACCESS_KEY", SECRET)])
    }

    /// Through curl, so that stevo's own client is not the judge of what it wrote.
    fn request(&self, method: &str, rest: &str) -> Command {
        let mut curl = Command::new("curl");
        curl.args([
            "-sS",
            "--fail-with-body",
            "-X",
            method,
            "--aws-sigv4",
            &format!("aws:amz:{}:s3", self.server.region),
        ]);
        curl.args(["-u", &format!("{KEY}:{SECRET}"), "-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]);
        without_proxy(&mut curl).arg(format!("{}/{}{rest}", self.server.endpoint, self.name));
        self.server.cluster.map(|cluster| cluster.enter(&curl)).unwrap_or(curl)
    }

    fn object(&self, method: &str, key: &str) -> Command {
        let escape = |byte: u8| match byte {
            b'/' | b'.' | b'-' | b'_' | b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' => {
                char::from(byte).to_string()
            }
            _ => format!("%{byte:02X}"),
        };
        self.request(method, &format!("/{}", key.bytes().map(escape).collect::<String>()))
    }

    pub fn put(&self, key: &str, content: impl AsRef<[u8]>) -> &Self {
        Ran::with_stdin(self.object("PUT", key).args(["--data-binary", "@-"]), content).ok();
        self
    }

    #[track_caller]
    pub fn get(&self, key: &str) -> String {
        Ran::of(&mut self.object("GET", key)).ok().stdout.clone()
    }

    pub fn make_public(&self) {
        let policy = serde_json::json!({ "Version": "2012-10-17", "Statement": [{
            "Effect": "Allow", "Principal": "*", "Action": ["s3:GetObject", "s3:ListBucket"],
            "Resource": [format!("arn:aws:s3:::{}", self.name), format!("arn:aws:s3:::{}/*", self.name)],
        }] });
        Ran::with_stdin(self.request("PUT", "?policy=").args(["--data-binary", "@-"]), policy.to_string())
            .ok();
    }

    pub fn keys(&self) -> Vec<String> {
        let listing = Ran::of(&mut self.request("GET", "?list-type=2")).ok().stdout.clone();
        listing.split("<Key>").skip(1).map(|rest| rest.split('<').next().unwrap().to_owned()).collect()
    }
}

/// Takes away the settings for AWS, credentials included, without which stevo asks no server.
pub fn without_aws(command: &mut Command) -> &mut Command {
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"AWS_")) {
        command.env_remove(name);
    }
    without_proxy(command)
}
