//! What stands between stevo and a server: proxies, gateways and lines that drop.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::json;

use super::cluster::without_proxy;
use super::site::{Site, numbered};
use crate::support::{Project, Ran};

/// Gives each connection to `answer` with the head of its request, for as long as the tests run.
fn serve(answer: impl Fn(String, TcpStream) + Send + Sync + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        std::thread::scope(|scope| {
            for stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head = lines.take_while(|line| !line.is_empty()).map(|line| line + "\r\n").collect();
                scope.spawn(|| answer(head, stream));
            }
        });
    });
    url
}

fn reply(mut stream: TcpStream, code: u16, body: &serde_json::Value) {
    let (body, head) = (body.to_string(), format!("HTTP/1.1 {code} -\r\nconnection: close"));
    let _ = write!(stream, "{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len());
    let _ = std::io::copy(&mut stream, &mut std::io::sink());
}

fn refuse(stream: TcpStream, code: u16, message: &str) {
    reply(stream, code, &json!({ "kind": "Status", "status": "Failure", "code": code, "message": message }));
}

fn run_on(project: &Project, server: &str, variables: &[(&str, &str)]) -> Ran {
    let kubeconfig = json!({
        "current-context": "other",
        "contexts": [{ "name": "lab", "context": { "cluster": "lab" } }],
        "clusters": [{ "name": "lab", "cluster": { "server": server } }],
    });
    project.shell_task("t.toml", "tool:1", "true", "").write("config", kubeconfig.to_string());
    let mut run = project.stevo(&["run", "t.toml", "--engine", "kubernetes", "--context", "lab"]);
    Ran::of(without_proxy(&mut run).env("KUBECONFIG", "config").envs(variables.iter().copied()))
}

#[test]
fn a_cluster_is_reached_through_the_proxy_unless_no_proxy_names_it() {
    let server = serve(|_, stream| refuse(stream, 403, "said the server"));
    let proxy = serve(|_, mut stream| {
        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
        stream.read_exact(&mut [0]).unwrap();
        refuse(stream, 403, "said the tunnel");
    });
    for (exempt, words) in [("", "said the tunnel"), ("127.0.0.1", "said the server")] {
        let variables = [("HTTPS_PROXY", &*proxy), ("NO_PROXY", exempt), ("no_proxy", exempt)];
        run_on(&Project::new(), &server, &variables).fails(3, &[words]);
    }
}

#[test]
fn a_gateway_whose_server_is_away_is_waited_for_as_the_server_is() {
    let tries = AtomicU32::new(0);
    let server = serve(move |head, stream| match head.starts_with("POST") {
        true => match tries.fetch_add(1, Ordering::Relaxed) {
            0 => reply(stream, 502, &json!({ "message": "Bad Gateway" })),
            1..6 => refuse(stream, 503, "no upstream"),
            _ => refuse(stream, 400, "it came back"),
        },
        false if head.contains("watch=true") => drop(std::io::copy(&mut &stream, &mut std::io::sink())),
        false if head.contains("/pods?") => {
            reply(stream, 200, &json!({ "metadata": { "resourceVersion": "1" }, "items": [] }));
        }
        false => refuse(stream, 404, "not found"),
    });
    let project = Project::new();
    project.write("../home/config.toml", "engine.timeout = '3s'");
    run_on(&project, &server, &[]).fails(2, &["is out of reach", "it came back"]);
}

#[test]
fn a_download_goes_on_for_as_long_as_bytes_come() {
    let site = need!(Site::wasi().and_then(Site::with_bucket));
    let (bucket, text) = (site.bucket(), numbered(1 << 20));
    let address = bucket.endpoint().trim_start_matches("http://").to_owned();
    let dropping = serve(move |head, mut stream| {
        let mut store = TcpStream::connect(&address).unwrap();
        write!(store, "{head}connection: close\r\n\r\n").unwrap();
        let _ = std::io::copy(&mut store.take(120_000), &mut stream);
    });
    site.task("", "copy /var/inputs/f /var/outputs/f", "inputs.f = 'File'\noutputs.f = 'str'");
    let mut run = site.command("run", &[&format!("f={}", bucket.put("f", &text).uri("f"))]);
    assert!(Ran::of(run.env("AWS_ENDPOINT_URL", dropping)).json()["f"] == text);
}

#[test]
fn a_redirect_is_never_given_to_a_task_as_its_input() {
    let site = need!(Site::kubernetes().and_then(Site::with_bucket));
    site.script("cp /var/inputs/f /var/outputs", "inputs.f = 'File'\noutputs.f = 'str'");
    let page = r"HTTP/1.1 301 Moved\r\nContent-Length: 5\r\n\r\nmoved";
    site.namespace().apply(&json!({
        "apiVersion": "v1", "kind": "Pod", "metadata": { "name": "moved" },
        "spec": { "containers": [{
            "name": "server", "image": super::cluster::BUSYBOX,
            "command": ["nc", "-ll", "-p", "80", "-e", "sh", "-c", format!("printf '{page}'; cat >/dev/null")],
        }] },
    }).to_string());
    site.namespace().kubectl("wait pod/moved --for condition=Ready --timeout 120s");
    let endpoint = site.namespace().kubectl("get pod moved -o jsonpath=http://{.status.podIP}");
    let mut run = site.command("run", &[&format!("f={}", site.bucket().put("f", "right").uri("f"))]);
    Ran::of(run.env("STEVO_STAGING_S3_ENDPOINT", endpoint)).fails(3, &["cannot fetch inputs/f", "HTTP 301"]);
}
