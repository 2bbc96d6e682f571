//! Finding a deployment, logging in to it, and what happens when it misbehaves.

use std::os::unix::fs::PermissionsExt;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::json;

use super::{Deployment, SCOPE, isolated, python};
use crate::support::{Need, Project, Ran};

const CA: &str = "caCertFilePath: server/ca.pem";
/// What the server takes from the client `robot`.
const SECRET: &str = "open sesame+/%";

fn with_login(admin: &str, token_uses: u32) -> Need<Deployment> {
    let flyte = Deployment::start(json!({"tls": true, "token_uses": token_uses}))?;
    flyte.configure(&format!("{CA}, {admin}"));
    Ok(flyte)
}

fn grants(flyte: &Deployment) -> Vec<String> {
    flyte.calls("token").iter().map(|form| form["grant_type"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn the_first_config_file_wins_then_variables_then_flags() {
    let project = Project::new();
    project
        .shell_task("sub/t.toml", "alpine:3", "true", "")
        .write(".git/HEAD", "")
        .write("sub/config.yaml", "samples: 3");
    let id = |args: &[&str], variables: &[(&str, &str)]| {
        let mut command = isolated(&project, project.stevo(&[&["export", "t.toml"], args].concat()));
        command.current_dir(project.path("sub")).envs(variables.iter().copied());
        command.env("UCTL_CONFIG", "../uctl.yaml").env("FLYTECTL_CONFIG", "../flytectl.yaml");
        Ran::of(&mut command).json()["taskTemplate"]["id"].take()
    };
    let places = "user/.flyte/config.yaml user/.union/config.yaml flytectl.yaml uctl.yaml .flyte/config.yaml \
                  sub/.flyte/config.yaml sub/config.yaml";
    for place in places.split_whitespace() {
        project.write(
            place,
            format!(
                "admin: {{endpoint: 'https://acme.example.invalid'}}\ntask: {{project: {place}, domain: d}}"
            ),
        );
        assert_eq!(id(&[], &[])["project"], place);
    }
    assert_eq!(id(&[], &[])["org"], "acme");
    assert_eq!(id(&["--config", "../uctl.yaml"], &[])["project"], "uctl.yaml");
    assert_eq!(id(&[], &[("FLYTE_TASK_PROJECT", "variable")])["project"], "variable");
    assert_eq!(id(&["--project", "flag"], &[("FLYTE_TASK_PROJECT", "variable")])["project"], "flag");
}

#[test]
fn another_tools_config_file_is_passed_over_though_it_is_no_yaml() {
    let project = Project::new();
    project.write(".flyte/config.yaml", "admin: {endpoint: flyte.invalid}");
    let doctor =
        |text| Ran::of(&mut isolated(&project, project.write("config.yaml", text).stevo(&["doctor"])));
    for text in ["", "a: 1\n---\nb: 2", "{% if x %}\na: {{ x }}"] {
        assert!(doctor(text).stdout.contains("flyte.invalid, which was not contacted"), "{text}");
    }
    assert!(doctor("admin: {endpoint: [").exits(3, &[]).stdout.contains("config.yaml:1"));
}

#[test]
fn a_gateways_own_refusal_gets_a_new_token() {
    let flyte = need!(Deployment::start(json!({"tls": true, "faults": {"ListTasks": ["gateway"]}})));
    flyte.configure(&format!("{CA}, clientId: robot, clientSecretLocation: secret"));
    flyte.write("secret", SECRET).run(&["tasks"]).ok();
    assert_eq!(grants(&flyte).len(), 2);
}

#[test]
fn a_wrong_config_is_a_wrong_request() {
    let project = Project::new();
    let tasks = |config: &str| {
        project.write("config.yaml", format!("{SCOPE}\n{config}"));
        isolated(&project, project.stevo(&["tasks"]))
    };
    Ran::of(&mut tasks("")).fails(2, &["no Flyte deployment is configured"]);
    Ran::of(&mut tasks("admin: {insecure: perhaps}")).fails(2, &["`admin.insecure`", "config.yaml:2"]);
    Ran::of(&mut tasks("admin: {authType: Pcke}")).fails(2, &["Pkce"]);
    Ran::of(&mut tasks("admin: {authType: ExternalCommand}")).fails(2, &["needs `admin.command`"]);
    Ran::of(tasks("").env("FLYTE_API_KEY", "not a key")).fails(2, &["FLYTE_API_KEY is not"]);
}

#[test]
fn a_broken_deployment_is_given_up_on_with_the_cause() {
    let faults = [
        "unavailable",
        "garbage",
        "html",
        "unavailable",
        "unavailable",
        "unavailable",
        "unavailable",
        "silent",
    ];
    let flyte = need!(Deployment::start(json!({"faults": {"ListTasks": faults}})));
    flyte.run(&["tasks"]).fails(3, &["reply is malformed"]);
    flyte.run(&["tasks"]).fails(3, &["text/html"]);
    flyte.run(&["tasks"]).fails(3, &["down for repairs", "tried 4 times"]);
    flyte
        .write("../home/config.toml", "engine.timeout = '3s'")
        .run(&["tasks", "-v"])
        .exits(0, &["no answer came in 3s"]);

    // A port that is held, and on which nothing listens.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let endpoint = closed.local_addr().unwrap().to_string();
    Ran::of(flyte.stevo(&["tasks"]).env("FLYTE_ADMIN_ENDPOINT", &endpoint)).fails(3, &[&endpoint, "refused"]);
}

#[test]
fn no_credentials_are_sent_over_plain_http() {
    let flyte = need!(Deployment::start(json!({})));
    flyte.configure("insecure: true, authType: ExternalCommand, command: [echo, token-from-command]");
    flyte.run(&["tasks"]).ok();
    assert!(!flyte.read("server/calls.jsonl").contains("authorization"));
}

#[test]
fn a_private_ca_is_trusted_only_when_it_is_named() {
    let flyte = need!(with_login("", 9));
    let command = "authType: ExternalCommand, command: [echo, token-from-command]";
    flyte.configure(command);
    flyte.run(&["tasks"]).fails(3, &["certificate", "caCertFilePath"]);
    assert!(flyte.calls("http").is_empty());
    for trust in [CA, "insecureSkipVerify: true"] {
        flyte.configure(&format!("{command}, {trust}"));
        flyte.run(&["tasks"]).ok();
    }
}

#[test]
fn a_client_secret_buys_tokens_that_reach_no_log_file_or_upload() {
    let flyte = need!(with_login("clientId: robot, clientSecretLocation: secret", 3));
    flyte.task("t.toml", "cat /var/inputs/f", "inputs.f = 'File'").write("secret", format!("{SECRET}\n"));
    let ran = flyte.run(&["run", "t.toml", "f=t.toml", "--engine", "flyte", "-vv"]);
    assert!(grants(&flyte).len() > 1, "an expired token is replaced\n{ran}");
    let form = &flyte.calls("token")[0];
    assert_eq!(
        json!([form["grant_type"], form["scope"], form["audience"]]),
        json!(["client_credentials", "all offline", "flyte"])
    );

    let files = walkdir::WalkDir::new(flyte.home()).into_iter().flatten();
    let saved: String = files.flat_map(|file| std::fs::read_to_string(file.path())).collect();
    for text in [&ran.ok().stderr, &saved, &flyte.requests("PUT")[0].to_string()] {
        assert!(!text.contains("token-") && !text.contains("sesame"), "{text}");
    }
}

#[test]
fn a_refused_login_is_tried_a_bounded_number_of_times() {
    let flyte = need!(with_login("clientId: robot, clientSecretEnvVar: SECRET", 0));
    flyte.run(&["tasks"]).fails(2, &["`SECRET`, which is not set"]);
    Ran::of(flyte.stevo(&["tasks"]).env("SECRET", "wrong"))
        .fails(3, &["refused the login", "invalid_client"]);
    Ran::of(flyte.stevo(&["tasks"]).env("SECRET", SECRET)).fails(3, &["cannot accept Bearer *** "]);
    assert_eq!((grants(&flyte).len(), flyte.requests("ListTasks").len()), (3, 2));
}

#[test]
fn an_api_key_names_the_endpoint_the_client_and_the_org() {
    let flyte = need!(with_login("", 9));
    // A key has no room for a port, so the server's own proxy leads to it.
    let admin = format!("admin: {{{CA}, httpProxyURL: 'http://127.0.0.1:{}'}}", flyte.proxy_port);
    flyte.write("flyte.yaml", format!("{admin}\ntask: {{project: demo, domain: development}}"));
    let key = BASE64_STANDARD.encode(format!("flyte.invalid:robot:{SECRET}:keyed"));
    Ran::of(flyte.stevo(&["tasks"]).env("FLYTE_API_KEY", key)).ok();
    assert_eq!(flyte.calls("ListTasks")[0]["projectId"]["organization"], "keyed");
    assert_eq!(flyte.requests("ListTasks")[0]["headers"]["host"], "flyte.invalid");
}

#[test]
fn an_external_command_prints_the_token() {
    let flyte = need!(with_login("authType: ExternalCommand, proxyCommand: [echo, for-proxy]", 9));
    let tasks = |command: &str| Ran::of(flyte.stevo(&["tasks"]).env("FLYTE_AUTH_COMMAND", command));
    tasks("sh -c 'echo token-from-command'").ok();
    assert_eq!(flyte.requests("ListTasks")[0]["headers"]["proxy-authorization"], "Bearer for-proxy");
    tasks(r#"["sh", "-c", "echo expired >&2; exit 1"]"#)
        .fails(3, &["the login command `sh` failed", "expired"]);
    tasks("true").fails(3, &["printed no token"]);
}

#[test]
fn a_browser_login_is_kept_privately_and_refreshed() {
    let flyte = need!(with_login("", 2));
    let browser = r#"
import socket, ssl, sys, urllib.error, urllib.parse, urllib.request
back = dict(urllib.parse.parse_qsl(urllib.parse.urlsplit(sys.argv[1]).query))["redirect_uri"]
spare = socket.create_connection(("127.0.0.1", urllib.parse.urlsplit(back).port))
try:
    urllib.request.urlopen(back + "?code=stale&state=of-an-old-tab")
except urllib.error.HTTPError:
    urllib.request.urlopen(sys.argv[1], context=ssl.create_default_context(cafile="server/ca.pem"))
"#;
    flyte.write("browser.py", browser);
    flyte.write("browser", format!("#!/bin/sh\nexec {} browser.py \"$1\"", need!(python()).display()));
    std::fs::set_permissions(flyte.path("browser"), PermissionsExt::from_mode(0o755)).unwrap();
    let tasks = || Ran::of(flyte.stevo(&["tasks", "--quiet"]).env("BROWSER", flyte.path("browser")));

    tasks().exits(0, &["log in to Flyte at https://"]);
    (0..4).for_each(|_| assert_eq!(tasks().ok().stderr, ""));
    assert_eq!(grants(&flyte), ["authorization_code", "refresh_token", "refresh_token"]);
    let kept: Vec<_> = walkdir::WalkDir::new(flyte.home().join("logins")).into_iter().flatten().collect();
    assert_eq!(
        Vec::from_iter(kept.iter().map(|it| it.metadata().unwrap().permissions().mode() & 0o777)),
        [0o700, 0o600]
    );
}

#[test]
fn a_device_login_shows_its_code_and_need_not_be_kept() {
    let flyte = need!(with_login("authType: DeviceFlow, disableKeyring: true", 9));
    flyte.run(&["tasks"]).exits(0, &["/oauth/enter with the code WXYZ"]);
    assert!(!flyte.home().join("logins").exists());
}
