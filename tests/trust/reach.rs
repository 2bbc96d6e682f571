//! A task file alone reaches only its own folder and an ordinary network.

use std::os::unix::fs::symlink;

use stevo::{ErrorKind, Overrides, RunOptions, Runner, Task};

use crate::docker::private::PrivateEngine;
use crate::docker::site::Site;

const NAMESPACE: &str = "readlink /proc/self/ns/net >O/o";

/// The network namespace of a container that joins `network`.
fn namespace_of(site: &Site, network: &str) -> String {
    site.docker(&["run", "--rm", "--network", network, &site.image, "readlink", "/proc/self/ns/net"]) + "\n"
}

#[test]
fn the_hosts_network_takes_the_callers_flag_also_for_a_shell() {
    let site = need!(PrivateEngine::new_docker().and_then(Site::on));
    let id = site.docker(&["network", "inspect", "-f", "{{.Id}}", "host"]);
    for network in [&id, &id[..12], "host"] {
        site.task(NAMESPACE, &format!("network = '{network}'\noutputs.o = 'str'"));
        site.call(&[]).fails(2, &["only the caller can grant", &format!("--network {network}")]);
    }
    site.run(&["check", "task.toml"]).fails(2, &["--network host"]);
    let host = namespace_of(&site, "host");
    assert_eq!(site.call(&["--network", "host"]).json()["o"], host);

    site.run(&["shell", "last", "--", "true"]).fails(2, &["--network host"]);
    let shell = site.run(&["shell", "last", "--network", "host", "--", "readlink", "/proc/self/ns/net"]);
    assert_eq!(shell.ok().stdout, host);
    assert_ne!(site.call(&["--network", "default"]).json()["o"], host);
}

#[test]
fn another_containers_network_takes_the_callers_flag() {
    let site = need!(PrivateEngine::new_docker().and_then(Site::on));
    let other = site.docker(&["run", "-d", &site.image, "sleep", "600"]);
    let network = format!("container:{other}");
    site.task(NAMESPACE, &format!("network = '{network}'\noutputs.o = 'str'"));
    site.call(&[]).fails(2, &[&format!("--network {network}")]);
    assert_eq!(site.call(&["--network", &network]).json()["o"], namespace_of(&site, &network));
    site.docker(&["rm", "-f", &other]);
}

#[test]
fn the_library_grants_a_network_only_through_overrides() {
    let site = need!(Site::local());
    site.task("true", "network = 'host'");
    let task = Task::load(site.path("task.toml")).unwrap();
    let runner = Runner::new(task.clone(), &site.config()).unwrap();
    let (plan, options) = (runner.plan(&runner.inputs()).unwrap(), RunOptions::default());
    for error in [plan.run(&options).err(), plan.shell(&["true".to_owned()], &options).err()] {
        assert_eq!(error.map(|error| error.kind()), Some(ErrorKind::Request));
    }
    let granted = task.overridden(&Overrides { network: Some("host".into()), ..Overrides::default() });
    assert!(runner.engine().check(&granted.unwrap()).is_ok());
}

#[test]
fn a_build_step_gets_the_hosts_network_only_from_the_caller() {
    let site = need!(PrivateEngine::new_docker().and_then(Site::on));
    let step = "RUN --network=host readlink /proc/self/ns/net >/n";
    site.write("task.toml", super::images::dockerfile_task("Dockerfile", "/n"));
    site.write("Dockerfile", format!("FROM {}\n{step}", site.image));
    site.call(&[]).fails(2, &["`RUN --network`", "--network host"]);
    assert_eq!(site.call(&["--network", "host"]).json()["o"], namespace_of(&site, "host"));
}

#[test]
fn a_dockerfile_outside_the_folder_takes_allow_read() {
    let site = need!(PrivateEngine::new_docker().and_then(Site::on));
    let text = format!("FROM {}\nCOPY data /data\n", site.image);
    site.write("mine/Dockerfile", &text).write("mine/data", "private").write("task/own.Dockerfile", &text);
    symlink("../mine", site.path("task/folder")).unwrap();
    symlink("../mine/Dockerfile", site.path("task/file")).unwrap();
    symlink("../task/own.Dockerfile", site.path("mine/back")).unwrap();
    let call = |dockerfile: &str, args: &[&str]| {
        site.write("task/t.toml", super::images::dockerfile_task(dockerfile, "/data"));
        site.run(&[&["run", "task/t.toml"], args].concat())
    };
    let absolute = site.path("mine/Dockerfile").display().to_string();
    for dockerfile in ["../mine/Dockerfile", "../mine", &absolute, "folder", "file", "folder/back"] {
        call(dockerfile, &[]).fails(2, &["leads outside the task file's folder", "--allow-read"]);
        call(dockerfile, &["--allow-read", "task"]).fails(2, &["leads outside"]);
    }
    assert_eq!(call("../mine", &["--allow-read", "mine"]).json()["o"], "private");
    assert_eq!(site.run(&["shell", "last", "--", "cat", "/data"]).ok().stdout, "private");
}
