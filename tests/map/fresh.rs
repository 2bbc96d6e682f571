//! Fresh containers on a leased network.

use std::collections::HashSet;

use serde_json::json;

use super::{column, map, with_numbers};
use crate::support::{Project, Ran, image, signal, wait_for};

const N_TO_O: &str = "inputs.n = 'int'\noutputs.o = { type = 'str', from = 'stdout', trim = true }";

/// Says what an earlier row left, and then leaves one of each.
const LOOK_AND_LITTER: &str = r#"
    ls /left /tmp/left /dev/shm/left /var/outputs/left 2>/dev/null
    grep -h left /etc/hosts /etc/resolv.conf /etc/hostname
    pidof sleep
    netstat -atn | awk '$4 ~ /:8080$/'
    touch /left /tmp/left /dev/shm/left /var/outputs/left
    for file in hosts resolv.conf hostname; do echo '# left' >> /etc/$file; done
    httpd -p 8080 -h /etc && wget -qO- http://localhost:8080/group >/dev/null || echo 'cannot serve'
    sleep 600 &
    grep -q "$(hostname)" /etc/hosts || echo 'no name of its own'
    ip route | grep -q default || echo 'no route'
    readlink /proc/self/ns/net > /var/outputs/net"#;

#[test]
fn rows_share_a_network_and_nothing_passes_from_one_to_the_next() {
    let image = need!(image::busybox());
    let project = with_numbers(0..10);
    project.shell_task("task.toml", &image, LOOK_AND_LITTER, &format!("{N_TO_O}\noutputs.net = 'str'"));
    let ran = map(&project, &["-j2"]);
    assert_eq!(column(ran.ok(), "/outputs/o"), json!(vec![""; 10]));
    let networks: HashSet<_> = column(&ran, "/outputs/net").as_array().unwrap().iter().cloned().collect();
    // Now and then the kernel keeps a row's socket, and that network is replaced.
    assert!((2..10).contains(&networks.len()), "{networks:?}");
    assert_eq!(project.containers(), [""; 0]);
}

#[test]
fn an_image_with_no_shell_gets_ordinary_networks() {
    let image = need!(image::derived("map-no-shell", "RUN [\"rm\", \"/bin/sh\"]"));
    let project = with_numbers(0..9);
    for reusable in [false, true] {
        project.write(
            "task.toml",
            format!("image = '{image}'\nreusable = {reusable}\ncommand = ['cat', '/var/inputs/n']\n{N_TO_O}"),
        );
        let ran = map(&project, &["-j3"]);
        assert_eq!(column(ran.ok(), "/outputs/o"), json!(["0", "1", "2", "3", "4", "5", "6", "7", "8"]));
        assert_eq!(ran.stderr.matches("no /bin/sh").count(), usize::from(reusable), "{ran}");
        assert_eq!(project.containers(), [""; 0]);
    }
}

#[test]
fn a_task_with_no_network_has_only_a_working_loopback() {
    let image = need!(image::busybox());
    let project = Project::new();
    let script = "httpd -p 8080 -h /etc && wget -qO- http://localhost:8080/group | head -n1; ip route";
    project.shell_task("task.toml", &image, script, &format!("network = 'none'\n{N_TO_O}"));
    assert_eq!(project.run(&["run", "task.toml", "n=1"]).json(), json!({"o": "root:x:0:"}));
}

#[test]
fn a_signal_removes_every_container() {
    let image = need!(image::busybox());
    let project = with_numbers(0..20);
    project.shell_task("task.toml", &image, "sleep 600", N_TO_O);
    let child = Ran::spawn(&mut project.stevo(&["map", "task.toml", "sheet.csv", "-j2"]));
    wait_for("two rows and their networks", || (project.containers().len() == 4).then_some(()));
    signal(&child, rustix::process::Signal::TERM);
    Ran::wait(child).fails(143, &[]);
    assert_eq!(project.containers(), [""; 0]);
}

#[test]
fn an_engine_that_cannot_be_reached_stops_the_map() {
    let project = with_numbers(0..3);
    project.shell_task("task.toml", "none", "true", N_TO_O);
    let socket = format!("unix://{}", project.path("no.sock").display());
    Ran::of(project.stevo(&["map", "task.toml", "sheet.csv"]).env("DOCKER_HOST", &socket))
        .fails(3, &[&socket]);
}
