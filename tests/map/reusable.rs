//! Rows that share warm containers.

use std::collections::HashSet;
use std::net::{TcpListener, TcpStream};

use serde_json::json;

use super::{column, map, rows, with_numbers};
use crate::docker::site::Site;
use crate::support::{Project, Ran, image, wait_for};

const WARM: &str = "reusable = { replicas = 1 }\ninputs.n = 'int'\n\
                    outputs.o = { type = 'str', from = 'stdout', trim = true }";

fn distinct(ran: &Ran) -> usize {
    let outputs = column(ran, "/outputs/o");
    outputs.as_array().unwrap().iter().filter(|output| !output.is_null()).collect::<HashSet<_>>().len()
}

#[test]
fn rows_share_as_many_containers_as_there_are_replicas() {
    let image = need!(image::busybox());
    let project = with_numbers(0..30);
    project.shell_task("task.toml", &image, "hostname", WARM);
    assert_eq!(distinct(map(&project, &["-j4"]).ok()), 1);
    assert_eq!(project.containers(), [""; 0]);
}

#[test]
fn warm_and_fresh_containers_give_the_same_results_and_logs() {
    let image = need!(image::derived(
        "map-entrypoint",
        "ENV FROM_IMAGE=yes\nWORKDIR /tmp\nUSER worker\nENTRYPOINT [\"sh\", \"-c\"]"
    ));
    let script = r#"
        printf '%s|' {{.inputs.s}} "$FROM_IMAGE" "$OWN" "$TOKEN" "$STEVO_MEMORY_BYTES" "$(id -u)" "$PWD" "$(cat)"
        cat /run/secrets/file; ls /var/inputs /proc/self/fd; grep SigIgn /proc/self/status
        echo x > /var/inputs/f; printf 'no newline \036\377' >&2
        mkdir -p /var/outputs/d/empty; cp /var/inputs/f /var/outputs/d/; wc -c < /var/inputs/f > /var/outputs/size"#;
    let rest = "env_vars.OWN = 'a b'\nresources.memory = '64Mi'\nsecrets = ['token', { key = 'file', mount = '/run/secrets' }]\n\
                inputs = { s = 'str', f = 'File' }\n\
                outputs = { o = { type = 'str', from = 'stdout' }, size = 'int', d = 'Dir' }";
    let observe = |reusable: bool| {
        let project = Project::new();
        project.write("small", "abc").write("large", vec![b'x'; 1 << 20]);
        project.write("sheet.csv", "s,f\n\"it's \"\"$HOME\"\"\n`x`\",small\n\\n é,large\n");
        project.write(
            "task.toml",
            format!("image = '{image}'\nreusable = {reusable}\ncommand = {}\n{rest}", json!([script])),
        );
        let mut command = project.stevo(&["map", "task.toml", "sheet.csv", "-j1", "--out", "out"]);
        let ran = Ran::of(command.env("STEVO_SECRET_TOKEN", "hunter2").env("STEVO_SECRET_FILE", "swordfish"));
        assert_eq!(column(ran.ok(), "/outputs/size"), json!([3, 1 << 20]));
        assert_eq!((project.read("large").len(), project.read("out/1/d/f")), (1 << 20, "abc".to_owned()));
        let logs = project.run(&["logs", "last"]);
        (column(&ran, "/outputs/o"), logs.stdout, logs.stderr)
    };
    let (fresh, warm) = (observe(false), observe(true));
    assert!(
        warm.0[0]
            .as_str()
            .unwrap()
            .starts_with("it's \"$HOME\"\n`x`|yes|a b|hunter2|67108864|1234|/tmp||swordfish")
    );
    assert!(!warm.1.contains("hunter2") && warm.2.contains("Read-only"), "{warm:?}");
    assert_eq!(warm, fresh);
}

#[test]
fn each_row_starts_with_empty_folders_and_no_stray_process() {
    let image = need!(image::busybox());
    let project = with_numbers(0..4);
    let script = r#"
        find /var/outputs /tmp /var/tmp /dev/shm -mindepth 1; ls /left /..left 2>/dev/null
        pidof sleep httpd; netstat -atn | awk '$4 ~ /:8080$/'
        mkdir -p /var/outputs/left/x /tmp/.left/x /var/tmp; touch left ..left '/dev/shm/a b' /var/tmp/.a /tmp/..a '/tmp/*'
        httpd -p 8080 -h /etc && wget -qO- http://localhost:8080/group >/dev/null || echo 'cannot serve'
        setsid sleep 600 & sleep 600 &"#;
    project.shell_task("task.toml", &image, script, WARM);
    assert_eq!(column(map(&project, &[]).ok(), "/outputs/o"), json!(["", "", "", ""]));
}

#[test]
fn a_port_that_a_closed_socket_still_holds_is_free_for_the_next_row() {
    let site = need!(Site::local());
    let gateway =
        site.docker(&["run", "--rm", &site.image, "sh", "-c", "ip route | awk '/default/ { print $3 }'"]);
    let peer =
        need!(TcpListener::bind((gateway.as_str(), 0)).map_err(|_| "the engine's bridge is elsewhere"));
    let port = peer.local_addr().unwrap().port();
    // It calls each row back and never reads, so the row's socket outlives its process.
    std::thread::spawn(move || {
        let call_back = |row: TcpStream| TcpStream::connect((row.peer_addr()?.ip(), 8080));
        peer.incoming().map(|row| call_back(row?)).collect::<Vec<_>>()
    });
    let script = format!(
        "netstat -atn | grep -c ':8080 '
        nc -l -p 8080 </dev/zero &
        until netstat -ltn | grep -q ':8080 '; do kill -0 $! || exit; done
        nc {gateway} {port}
        until netstat -tn | awk '$3 > 0 && $4 ~ /:8080$/' | grep -q .; do kill -0 $! || exit; done"
    );
    // Fewer fresh rows would not share a network.
    site.write("sheet.csv", format!("n\n{}", "1\n".repeat(9)));
    for keys in [WARM, WARM.trim_start_matches("reusable = { replicas = 1 }")] {
        let ran = map(site.task(&script, keys), &["-j1", "--timeout", "60"]);
        assert_eq!(column(ran.ok(), "/outputs/o"), json!(vec!["0"; 9]));
    }
}

#[test]
fn a_timeout_or_a_crash_costs_one_row() {
    let image = need!(image::busybox());
    let project = with_numbers(0..9);
    let script = "case {{.inputs.n}} in 1) sleep 600;; 3) kill -9 -1; kill -SEGV $$;; \
                  5) dd if=/dev/zero of=/dev/null bs=100M count=1; true;; 7) exit 9;; esac; echo {{.inputs.n}}";
    // The healthy rows have the same limit, so it must be ample on a busy machine.
    project.shell_task(
        "task.toml",
        &image,
        script,
        &format!("timeout = 30\nresources.memory = '16Mi'\n{WARM}"),
    );
    let ran = map(&project, &[]);
    assert_eq!(
        column(ran.exits(1, &[]), "/outputs/o"),
        json!(["0", null, "2", null, "4", null, "6", null, "8"])
    );
    for (row, cause) in [(1, "timed out"), (3, "code 139"), (5, "out of memory"), (7, "code 9")] {
        assert!(rows(&ran)[row]["error"].to_string().contains(cause), "{ran}");
    }
    assert_eq!(project.containers(), [""; 0]);
}

#[test]
fn a_container_that_is_killed_is_replaced() {
    let image = need!(image::busybox());
    let project = with_numbers([600, 0]);
    project.shell_task("task.toml", &image, "echo started >&2; sleep {{.inputs.n}}; echo done", WARM);
    let child = started(&project);
    crate::support::stdout_of(std::process::Command::new("docker").arg("kill").args(project.containers()));
    assert_eq!(column(Ran::wait(child).exits(1, &[]), "/outputs/o"), json!([null, "done"]));
}

#[test]
fn nothing_outlives_a_command_that_is_killed_in_the_middle_of_a_row() {
    let site = need!(Site::local());
    site.write("sheet.csv", "n\n600\n600\n").task("echo started >&2; sleep {{.inputs.n}}", WARM);
    let mut child = started(&site);
    child.kill().unwrap();
    child.wait().unwrap();
    let running = ["ps", "-q", "--filter", &site.container_filter()];
    wait_for("the container to end", || site.docker(&running).is_empty().then_some(()));
    site.run(&["runs"]).ok();
}

/// A `map` whose first row has written to its log.
fn started(project: &Project) -> std::process::Child {
    let child = Ran::spawn(&mut project.stevo(&["map", "task.toml", "sheet.csv"]));
    wait_for("the first row", || project.run(&["logs", "last"]).stderr.contains("started").then_some(()));
    child
}
