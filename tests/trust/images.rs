//! Images that are found, pulled or built.

use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rustix::process::Signal;
use serde_json::json;

use super::registry::{PASSWORD, Published, USER};
use crate::docker::private::PrivateEngine;
use crate::docker::relay::{Fault, Relay};
use crate::docker::site::{Site, engine_socket};
use crate::support::{Ran, signal, wait_for};

#[test]
fn auto_is_a_pinned_python() {
    let site = Site::without_engine();
    site.shell_task("task.toml", "auto", "true", "");
    let pinned = regex::Regex::new(r"^python:3\.\d+\.\d+-slim-\w+$").unwrap();
    assert!(pinned.is_match(site.call(&["--dry-run"]).json()["image"].as_str().unwrap()));
}

#[test]
fn a_private_image_is_pulled_once_with_the_login_in_dockers_config() {
    let image = need!(Published::new());
    let login = |password| {
        let auth = BASE64_STANDARD.encode(format!("{USER}:{password}"));
        image.configure(json!({"auths": {&image.registry: {"auth": auth}}}));
    };
    image.configure(json!({}));
    image.call(&[]).fails(3, &["cannot pull", "docker login"]);
    login("wrong");
    image.call(&[]).fails(3, &["cannot pull", "docker login"]);
    login(PASSWORD);
    let ran = image.call(&["-vv"]);
    assert_eq!(ran.exits(0, &["pulling"]).json()["o"], image.mark);
    assert!(!ran.stderr.contains(PASSWORD));
    // With no tag in the name, the engine would have fetched the list of all.
    assert!(!image.relay.take_requests().contains("/tags/list"));

    assert!(!image.call(&[]).ok().stderr.contains("pulling"));
    assert_eq!(image.relay.take_requests(), "");
}

#[test]
fn a_login_in_a_credential_helper_is_used() {
    use std::os::unix::fs::PermissionsExt;
    let image = need!(Published::new());
    let login = json!({"Username": USER, "Secret": PASSWORD});
    let helper = image.site.path("bin/docker-credential-test");
    image.site.write(
        &helper,
        format!("#!/bin/sh\n[ \"$1 $(cat)\" = 'get {}' ] && echo '{login}'\n", image.registry),
    );
    std::fs::set_permissions(&helper, PermissionsExt::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", image.site.path("bin").display(), std::env::var("PATH").unwrap());

    image.configure(json!({"credsStore": "absent"}));
    image.call(&[]).fails(3, &["going on without a login"]);
    for config in [json!({"credHelpers": {&image.registry: "test"}}), json!({"credsStore": "test"})] {
        image.configure(config);
        assert_eq!(
            Ran::of(image.command(&[]).env("PATH", &path)).exits(0, &["pulling"]).json()["o"],
            image.mark
        );
        image.remove();
    }
}

#[test]
fn a_slow_pull_does_not_count_against_the_timeout() {
    let image = need!(Published::new());
    image.relay.on("/blobs/", Fault::Hold);
    // An endless task shows how long it is given, and a busy machine can only add to that.
    image.site.task("sleep 600", "");
    let limit = Duration::from_secs(4);
    let child = Ran::spawn(&mut image.command(&["--timeout", "4"]));
    image.relay.wait_until_held();
    std::thread::sleep(limit);
    let pulled = Instant::now();
    image.relay.mend();
    Ran::wait(child).fails(1, &["timed out after 4s"]);
    assert!(pulled.elapsed() >= limit);
}

#[test]
fn a_stalled_pull_ends_by_itself_or_by_a_signal() {
    let image = need!(Published::new());
    image.relay.on("/manifests/", Fault::Hold);
    let child = Ran::spawn(&mut image.command(&[]));
    image.relay.wait_until_held();
    signal(&child, Signal::INT);
    Ran::wait(child).fails(130, &[]);

    image.site.configure("engine.timeout = 3");
    image.call(&[]).fails(3, &["cannot pull", "stalled for 3s"]);
}

#[test]
fn an_image_for_another_platform_is_never_run_in_its_place() {
    let image = need!(Published::new());
    let own = image.site.docker(&["version", "-f", "{{.Server.Os}}/{{.Server.Arch}}"]);
    image.site.task("true", &format!("platform = '{own}'"));
    image.call(&[]).ok();
    image.site.task("true", "platform = 'linux/s390x'");
    let ran = image.call(&[]);
    assert!(matches!(ran.code, Some(2 | 3)) && ran.stderr.contains("s390x"), "{ran}");
}

#[test]
fn where_platforms_share_an_image_id_the_one_asked_for_is_run() {
    let site = need!(Site::relayed());
    let [id, own] =
        ["{{.Id}}", "{{.Architecture}}"].map(|part| site.docker(&["inspect", "-f", part, &site.image]));
    // As containerd's image store answers, on a machine of another kind.
    let answer = |id: &str, kind: &str| {
        Fault::Answer(json!({"Id": id, "Os": "linux", "Architecture": kind}).to_string())
    };
    site.relay().on("platform=%7B", answer("sha256:of-a-manifest", &own));
    site.relay().on("GET /images/", answer(&id, "s390x"));
    site.task("true", &format!("platform = '{own}'")).call(&[]).ok();
    let requests = site.relay().take_requests();
    let creation = requests.lines().find(|line| line.contains("/containers/create")).unwrap();
    assert!(creation.contains(&format!("platform=linux%2F{own}")), "{creation}");
}

#[test]
fn the_default_platform_is_dockers_unless_the_task_names_one() {
    let image = need!(Published::new());
    let call = || Ran::of(image.command(&[]).env("DOCKER_DEFAULT_PLATFORM", "linux/s390x"));
    let ran = call();
    assert!(matches!(ran.code, Some(2 | 3)) && ran.stderr.contains("s390x"), "{ran}");
    let own = image.site.docker(&["version", "-f", "{{.Server.Os}}/{{.Server.Arch}}"]);
    image.site.task("true", &format!("platform = '{own}'"));
    call().ok();
}

#[test]
fn an_image_that_lacks_the_platform_points_to_that_key() {
    let image = need!(Published::new());
    let name = &image.site.image;
    let docker = |args: &[&str]| Ran::of(image.docker().arg("manifest").args(args)).ok().code;
    docker(&["create", "--insecure", &format!("{name}:list"), name]);
    docker(&["annotate", "--arch", "s390x", &format!("{name}:list"), name]);
    docker(&["push", "--insecure", &format!("{name}:list")]);
    let ran = image.call(&["--image", &format!("{name}:list")]);
    assert!(!ran.fails(3, &["no matching manifest", "set `platform`"]).stderr.contains("docker login"));
}

#[test]
fn on_podman_a_pull_that_has_begun_may_be_silent() {
    let image = need!(Published::new());
    // Podman cannot be made to unpack slowly, so a Docker that waits for a layer passes for it.
    let socket = image.site.path("../socket");
    let engine = Relay::on_socket(&socket, &need!(engine_socket()));
    let version = json!({"Components": [{"Name": "Podman Engine", "Version": "5"}]});
    engine.on("GET /version", Fault::Answer(version.to_string()));
    image.relay.on("/blobs/", Fault::Hold);
    image.site.configure("engine.timeout = 8");
    let child = Ran::spawn(image.command(&[]).env("DOCKER_HOST", format!("unix://{}", socket.display())));
    image.relay.wait_until_held();
    std::thread::sleep(Duration::from_secs(9));
    image.relay.mend();
    assert_eq!(Ran::wait(child).json()["o"], image.mark);
}

#[test]
fn a_dockerfile_is_built_as_docker_build_does_it() {
    let new_docker = need!(PrivateEngine::new_docker().and_then(Site::on));
    for (site, is_podman) in
        [(need!(Site::local()), false), (new_docker, false), (need!(Site::podman()), true)]
    {
        let architecture = site.docker(&["version", "-f", "{{.Server.Arch}}"]);
        site.write(format!("data/{architecture}"), "public").write("data/secret", "secret");
        let script = "cat /n/* >/var/outputs/o";
        site.write(
            "task.toml",
            format!("image.dockerfile = '.'\ncommand = ['sh', '-c', '{script}']\noutputs.o = 'str'"),
        );
        let build = |lines| site.write("Dockerfile", format!("FROM {}\n{lines}\n", site.image)).call(&[]);
        let ran = build("ARG TARGETARCH\nCOPY data/$TARGETARCH /n/");
        assert_eq!(ran.json()["o"], "public");
        assert!(!ran.stderr.contains("login"), "{ran}");
        for (lines, expected) in
            [("COPY <<'END' /n/f\n$1\nEND", "$1\n"), ("COPY --exclude=secret data /n", "public")]
        {
            let ran = build(lines);
            if is_podman && lines.contains("--exclude") {
                ran.fails(2, &["`--exclude`", ".dockerignore"]);
            } else if site.host.is_none() && ran.code != Some(0) {
                // The machine's own Docker may be too old for the syntax, and must then say so.
                ran.fails(3, &["cannot build", "# syntax="]);
            } else {
                assert_eq!(ran.json()["o"], expected);
            }
        }
        remove_built(&site);
    }
}

#[test]
fn a_dockerfiles_own_ignore_file_wins_over_its_folders() {
    let site = need!(Site::local());
    site.write("task.toml", dockerfile_task("tool/a.Dockerfile", "/n"))
        .write("tool/a.Dockerfile", format!("FROM {}\nCOPY data /data\nRUN ls /data >/n\n", site.image))
        .write("tool/.dockerignore", "data/public")
        .write("tool/a.Dockerfile.dockerignore", "data/private")
        .write("tool/data/private", "")
        .write("tool/data/public", "");
    assert_eq!(site.call(&[]).json()["o"], "public\n");
    remove_built(&site);
}

#[test]
fn a_dockerfile_may_start_from_a_private_image() {
    let image = need!(Published::new());
    image.site.write("Dockerfile", format!("FROM {}\n", image.site.image));
    image.site.write("task.toml", dockerfile_task("Dockerfile", "/mark"));
    assert_eq!(image.call(&[]).json()["o"], image.mark);
    remove_built(&image.site);
}

pub fn dockerfile_task(dockerfile: &str, file: &str) -> String {
    format!(
        "image.dockerfile = '{dockerfile}'\ncommand = ['cp', '{file}', '/var/outputs/o']\noutputs.o = 'str'"
    )
}

/// Removes what the site's runs were made from. A private engine takes its images with it.
fn remove_built(site: &Site) {
    if site.host.is_some() {
        return;
    }
    let runs = site.run(&["runs", "--json"]).json();
    let ids: std::collections::BTreeSet<_> =
        runs.as_array().unwrap().iter().map(|run| run["image_id"].as_str().unwrap()).collect();
    ids.into_iter().for_each(|id| drop(site.docker(&["rmi", "-f", id])));
}

fn is_built_again_only_when_its_context_changes(site: Site) {
    let unique = site.home().display().to_string();
    site.write("task.toml", dockerfile_task("tool/Dockerfile", "/data"))
        .write("tool/Dockerfile", format!("FROM {}\nCOPY data /data\n", site.image))
        .write("tool/.dockerignore", "*.log\n")
        .write("tool/data", &unique);
    let call = || {
        let ran = site.call(&[]);
        (ran.json()["o"].take(), ran.stderr.contains("COPY data"))
    };
    assert_eq!(call(), (json!(unique), true));
    site.write("tool/build.log", "ignored").write("outside", "the context");
    assert_eq!(call(), (json!(unique), false));
    site.write("tool/data", format!("{unique}!"));
    assert_eq!(call(), (json!(format!("{unique}!")), true));
    remove_built(&site);
}

#[test]
fn on_docker_an_image_is_built_again_only_when_its_context_changes() {
    is_built_again_only_when_its_context_changes(need!(Site::local()));
}

#[test]
fn in_containerds_store_an_image_is_built_again_only_when_its_context_changes() {
    is_built_again_only_when_its_context_changes(need!(PrivateEngine::new_docker().and_then(Site::on)));
}

#[test]
fn on_podman_an_image_is_built_again_only_when_its_context_changes() {
    is_built_again_only_when_its_context_changes(need!(Site::podman()));
}

#[test]
fn a_build_that_fails_shows_why_and_one_that_hangs_can_be_interrupted() {
    let site = need!(Site::local());
    site.write("task.toml", dockerfile_task("Dockerfile", "/none"));
    site.write("Dockerfile", format!("FROM {}\nRUN echo $((6*7)) missing; false\n", site.image));
    site.call(&["--quiet"]).fails(3, &["cannot build", "42 missing"]);

    site.write("Dockerfile", format!("FROM {}\nRUN echo $((6*7)) waiting; sleep 600\n", site.image));
    let log = std::fs::File::create(site.path("../log")).unwrap();
    let child = site.command(&[]).stderr(log).spawn().unwrap();
    wait_for("the build", || site.read("../log").contains("42 waiting").then_some(()));
    signal(&child, Signal::TERM);
    Ran::wait(child).fails(143, &[]);
}
