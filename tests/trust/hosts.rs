//! Contexts, engines that cannot see this machine's paths, and callers who are not root.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use rustix::process::Signal;
use serde_json::json;

use crate::docker::private::{PrivateEngine, root};
use crate::docker::relay::Fault;
use crate::docker::site::{LARGE, Site, engine_socket};
use crate::support::{Ran, after, files_in, program, repo, signal, stdout_of, wait_for, wrapped};

const COUNT: &str = "inputs = { d = 'Dir', f = 'File' }\noutputs.n = 'int'";

#[test]
fn the_engine_is_found_as_the_docker_command_finds_it() {
    let mut site = need!(Site::relayed());
    let (host, config) = (site.host.take().unwrap(), site.path("docker"));
    let docker = |args: &[&str]| {
        stdout_of(Command::new("docker").env("DOCKER_CONFIG", &config).env_remove("DOCKER_HOST").args(args))
    };
    let call = |context: &str, host: &str| {
        let variables =
            [("DOCKER_CONFIG", config.to_str().unwrap()), ("DOCKER_CONTEXT", context), ("DOCKER_HOST", host)];
        Ran::of(site.command(&[]).envs(variables))
    };
    site.task("true", "");
    let nowhere = format!("unix://{}", site.path("nowhere.sock").display());
    docker(&["context", "create", "lab", "--docker", &format!("host={host}")]);
    docker(&["context", "create", "broken", "--docker", &format!("host={nowhere}")]);
    docker(&["context", "use", "broken"]);

    call("", "").fails(3, &[&nowhere]);
    call("unknown", "").fails(3, &["unknown", "docker context ls"]);
    for (context, host) in [("lab", ""), ("", host.as_str())] {
        call(context, host).ok();
        assert!(site.relay().take_requests().contains("/containers/create"));
    }
}

#[test]
fn an_engine_behind_tls_is_reached_by_a_context_or_by_variables() {
    let site = need!(Site::local());
    need!(program("openssl").and(program("python3")));
    let mut relay = Command::new("python3");
    relay.arg(repo("tests/trust/tls_relay.py")).arg(site.path("")).arg(need!(engine_socket()));
    let mut relay = Ran::spawn(relay.stdin(std::process::Stdio::piped()));
    let mut port = String::new();
    std::io::BufRead::read_line(&mut std::io::BufReader::new(relay.stdout.as_mut().unwrap()), &mut port)
        .unwrap();
    let host = format!("tcp://127.0.0.1:{}", port.trim());
    site.write("d/x", "abc").task("cat I/f I/d/x | wc -c >O/n", COUNT);
    let call = |variables: &[(&str, &str)]| {
        Ran::of(site.command(&["d=d", "f=d/x"]).env_remove("DOCKER_HOST").envs(variables.to_vec()))
    };

    let by_variables = call(&[("DOCKER_HOST", &host), ("DOCKER_TLS_VERIFY", "1"), ("DOCKER_CERT_PATH", ".")]);
    assert_eq!(by_variables.json(), json!({"n": 6}));
    let endpoint = format!("host={host},ca=ca.pem,cert=cert.pem,key=key.pem");
    stdout_of(
        Command::new("docker")
            .current_dir(site.path(""))
            .args(["--config", "docker", "context", "create", "tls", "--docker", &endpoint]),
    );
    assert_eq!(call(&[("DOCKER_CONFIG", "docker"), ("DOCKER_CONTEXT", "tls")]).json(), json!({"n": 6}));
    Ran::wait(relay).ok();
}

/// Runs the task after `mounts`, in a mount namespace that the engine is not in.
fn call_in_private(site: &Site, mounts: &str) -> Ran {
    let fill = format!("{mounts}; echo 1 >d/small; head -c {LARGE} /dev/zero >d/large");
    site.task("cat I/f I/d/* | wc -c >O/n", COUNT);
    std::fs::create_dir_all(site.home()).unwrap();
    Ran::of(&mut wrapped(&["unshare", "--mount"], &after(&fill, &site.command(&["d=d", "f=d/large"]))))
}

fn what_the_engine_cannot_see_is_copied(site: Site) {
    // The engine has the same names, with other contents.
    site.write("d/large", "").write("shadow/keep", "");
    for mounts in [
        "mount -t tmpfs tmpfs d; mount -t tmpfs tmpfs ../home",
        "mount -t tmpfs tmpfs d",
        "rm shadow/*; mount --bind shadow d",
    ] {
        assert_eq!(call_in_private(&site, mounts).json(), json!({"n": 2 * LARGE + 2}), "{mounts}");
    }
}

#[test]
fn what_docker_cannot_see_is_copied() {
    need!(root());
    what_the_engine_cannot_see_is_copied(need!(Site::local()));
}

#[test]
fn what_podman_cannot_see_is_copied() {
    what_the_engine_cannot_see_is_copied(need!(Site::podman()));
}

#[test]
fn podman_mounts_what_it_sees_and_a_copy_can_be_written_by_any_user() {
    let (site, podman) = (need!(Site::podman()), need!(PrivateEngine::podman()));
    site.write("f", vec![b'x'; LARGE]).task(
        "set -e; echo >>I/w; touch I/beside; stat -c %i I/f >O/inode",
        "user = 'worker'\ninputs = { f = 'File', w = { type = 'File', writable = true } }\noutputs.inode = 'int'",
    );
    let inode = site.path("f").metadata().unwrap().ino();
    assert_eq!(site.call(&["f=f", "w=f"]).json()["inode"], inode);
    assert_ne!(
        Ran::of(site.command(&["f=f", "w=f"]).env("STEVO_HOME", podman.unseen().join("home"))).json()["inode"],
        inode
    );
}

#[test]
fn copying_leaves_no_volume_behind() {
    let engine = need!(PrivateEngine::docker());
    let site = need!(Site::on(&engine));
    site.configure("engine.copy = true");
    site.task("true", "").call(&[]).ok();
    let mut killed = site.task("echo running; sleep 600", "").start(&[]);
    assert_eq!(site.docker(&["volume", "ls", "-q"]).lines().count(), 2);
    killed.kill().and_then(|()| killed.wait()).unwrap();
    site.run(&["runs"]).ok();
    assert_eq!(site.docker(&["volume", "ls", "-q"]), "");
}

#[test]
fn under_selinux_nothing_is_mounted() {
    let site = need!(Site::relayed());
    site.write("f", "text").task("cp I/f O/o", "inputs.f = 'File'\noutputs.o = 'str'");
    let mounts = || {
        assert_eq!(site.call(&["f=f"]).json()["o"], "text");
        site.relay().take_requests().contains(r#""Type":"bind""#)
    };
    assert!(mounts());
    site.relay().on("/info ", Fault::Answer(json!({"SecurityOptions": ["name=selinux"]}).to_string()));
    assert!(!mounts());
}

#[test]
fn a_rootless_engine_gets_a_copy_of_what_the_caller_reads_through_a_group() {
    need!(root());
    let site = need!(Site::relayed());
    site.write("f", vec![b'x'; LARGE]).task("stat -c %i I/f >O/n", "inputs.f = 'File'\noutputs.n = 'int'");
    let file = site.path("f");
    std::fs::set_permissions(&file, std::fs::Permissions::from_mode(0o640)).unwrap();
    let is_copied = |owner| {
        std::os::unix::fs::chown(&file, Some(owner), None).unwrap();
        site.call(&["f=f"]).json()["n"] != file.metadata().unwrap().ino()
    };
    assert!(!is_copied(54321));
    site.relay().on("/info ", Fault::Answer(json!({"SecurityOptions": ["name=rootless"]}).to_string()));
    assert!(is_copied(54321));
    assert!(!is_copied(0));
}

#[test]
fn a_caller_who_is_not_root_owns_every_result_and_can_delete_all_that_is_left() {
    const USER: u32 = 54321;
    const CLOSED: &str = "umask 077; mkdir -p O/d/a/b I/index/deep; echo secret >O/d/a/b/f; touch I/index/deep/f; echo 4 >O/n; chmod 700 O/ I/";
    need!(root());
    let (site, socket) = (need!(Site::local()), need!(engine_socket()));
    // The build's own folder may be closed to other users.
    let program = site.path("../stevo");
    stdout_of(
        Command::new("sh")
            .args(["-c", r#"ln "$0" "$1" || cp "$0" "$1""#, env!("CARGO_BIN_EXE_stevo")])
            .arg(&program),
    );
    site.write("f", "");
    for path in ["", ".."] {
        std::os::unix::fs::chown(site.path(path), Some(USER), None).unwrap();
    }
    let stevo = |args: &[&str]| {
        let mut command = Command::new(&program);
        command.args(args).uid(USER).gid(socket.metadata().unwrap().gid()).current_dir(site.path(""));
        command
            .env("HOME", site.path(""))
            .env("STEVO_HOME", site.home())
            .env("STEVO_CACHE_DIR", site.path("cache"));
        command
    };
    let run = |ending: &str| {
        let keys = "cache = 'auto'\ninputs.f = { type = 'File', writable = true }\noutputs = { d = 'Dir', n = 'int' }";
        site.task(&format!("{CLOSED}; {ending}"), keys);
        Ran::spawn(&mut stevo(&["run", "task.toml", "f=f"]))
    };

    let result = Ran::wait(run("true")).json();
    let folder = Path::new(result["d"].as_str().unwrap());
    assert_eq!((site.read(folder.join("a/b/f")), &result["n"]), ("secret\n".to_owned(), &json!(4)));
    assert!(
        walkdir::WalkDir::new(folder)
            .into_iter()
            .all(|entry| entry.unwrap().metadata().unwrap().uid() == USER)
    );
    Ran::wait(run("exit 1")).fails(1, &["is kept in"]);
    for ending in [Signal::INT, Signal::KILL] {
        let child = run("touch O/ready; sleep 600");
        wait_for("the task", || {
            files_in(&site.home().join("work")).into_iter().find(|file| file.ends_with("/ready"))
        });
        signal(&child, ending);
        Ran::wait(child);
    }
    // The second row times out, so its container is replaced with closed folders still in its slot.
    let script = format!("{CLOSED}; sleep {{{{.inputs.wait}}}}");
    let keys =
        "reusable = true\ntimeout = 10\ninputs = { f = { type = 'File', writable = true }, wait = 'int' }";
    site.task(&script, &format!("{keys}\noutputs.n = 'int'")).write("sheet.csv", "wait\n0\n600\n0\n0\n");
    let ran = Ran::of(&mut stevo(&["map", "task.toml", "sheet.csv", "f=f", "-j1"]));
    assert_eq!(crate::map::column(ran.exits(1, &["timed out"]), "/outputs/n"), json!([4, null, 4, 4]));

    site.task(&format!("{CLOSED}; echo ready; sleep 600"), keys);
    let mut killed = Ran::spawn(&mut stevo(&["map", "task.toml", "sheet.csv", "f=f", "-j1"]));
    wait_for("a row", || Ran::of(&mut stevo(&["logs", "last"])).stdout.contains("ready").then_some(()));
    killed.kill().and_then(|()| killed.wait()).unwrap();
    let running = ["ps", "-q", "--filter", &site.container_filter()];
    wait_for("the warm container to end", || site.docker(&running).is_empty().then_some(()));

    assert_eq!(Ran::of(&mut stevo(&["gc", "--older-than", "0", "--json"])).json()["runs"], 6);
    let left = files_in(&site.home());
    assert!(
        left.iter().all(|file| file == "salt"
            || file.ends_with(".lock")
            || file.contains(".last")
            || file.starts_with("maps/")),
        "{left:?}"
    );
}
