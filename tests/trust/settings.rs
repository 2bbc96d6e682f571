//! Each setting is enforced, or refused, or said not to apply.

use chrono::DateTime;
use serde_json::{Value as Json, json};

use crate::docker::on_every_engine;
use crate::docker::private::PrivateEngine;
use crate::docker::relay::Fault;
use crate::docker::site::Site;
use crate::support::{Ran, files_in, repo};

on_every_engine!(
    limits_user_folder_and_variables_reach_the_container,
    going_over_the_memory_limit_fails_even_in_a_child,
    a_task_is_killed_at_its_time_limit,
    each_attempt_starts_afresh,
    a_user_or_network_that_does_not_exist_is_a_wrong_request,
);

/// Prints the CPU quota, in microseconds per tenth of a second, under either version of cgroups.
const QUOTA: &str = "cd /sys/fs/cgroup; cat cpu.max cpu/cpu.cfs_quota_us 2>/dev/null | cut -d' ' -f1";
const ALLOCATE: &str = "dd if=/dev/zero of=/dev/null bs=200M count=1";
const SAID: &str = "outputs.said = { type = 'str', from = 'stdout', trim = true }";

fn limits_user_folder_and_variables_reach_the_container(site: Site) {
    let facts = "$(id -u) $PWD $MODE ${LEAK-unset} $STEVO_CPUS $STEVO_MEMORY_BYTES $(ls /sys/class/net)";
    site.task(
        &format!("set -- $(df -m /dev/shm | tail -n 1); echo {facts} $2 $({QUOTA})"),
        &format!(
            "user = 'worker'\nworkdir = '/tmp'\nnetwork = 'none'\nenv_vars.MODE = 'a=b'\n\
             resources = {{ cpu = '500m', memory = ['32Mi', '64Mi'], shm = '256Mi' }}\n{SAID}"
        ),
    );
    let ran = Ran::of(site.command(&[]).env("LEAK", "the caller's"));
    assert_eq!(ran.json()["said"], "1234 /tmp a=b unset 1 67108864 lo 256 50000");
}

fn going_over_the_memory_limit_fails_even_in_a_child(site: Site) {
    // Docker may never report a kill that the exit follows at once.
    for script in [format!("exec {ALLOCATE}"), format!("{ALLOCATE}; sleep 1; echo 1 >O/n")] {
        site.task(&script, "resources.memory = '16Mi'\noutputs.n = 'int'");
        site.call(&[]).fails(1, &["out of memory", "16Mi"]);
    }
}

fn a_task_is_killed_at_its_time_limit(site: Site) {
    site.task("trap '' TERM; sleep 200; touch O/survived", "timeout = 1");
    site.call(&[]).fails(1, &["timed out after 1s"]);
    assert!(!files_in(&site.home()).iter().any(|file| file.ends_with("/survived")));
}

fn each_attempt_starts_afresh(site: Site) {
    site.write("f", "1").task(
        "echo $(ls O/ /tmp) $(cat I/f); touch O/left /tmp/left; echo 2 >I/f; exit 1",
        "retries = 1\ninputs.f = { type = 'File', writable = true }",
    );
    site.call(&["f=f"]).fails(1, &["attempt 1 failed", "this was attempt 2"]);
    assert_eq!(site.run(&["logs", "last"]).ok().stdout, "/tmp: /var/outputs/: 1\n".repeat(2));
}

fn a_user_or_network_that_does_not_exist_is_a_wrong_request(site: Site) {
    for (key, name) in [("user", "nobody-here"), ("network", "stevo-test-nowhere")] {
        site.task("true", &format!("{key} = '{name}'")).call(&[]).fails(2, &[name]);
    }
}

#[test]
fn a_memory_kill_that_the_engine_announces_but_does_not_flag_still_fails() {
    let site = need!(Site::relayed());
    let unflagged = json!({"State": {"Running": false, "ExitCode": 0, "OOMKilled": false}});
    // Only the request that inspects the first container ends so.
    site.relay().on("-0/json", Fault::Answer(unflagged.to_string()));
    site.task(&format!("{ALLOCATE}; sleep 1"), "resources.memory = '16Mi'")
        .call(&[])
        .fails(1, &["out of memory"]);
    assert!(site.relay().take_requests().contains("-0/json"));
}

#[test]
fn a_retry_that_succeeds_gives_its_own_result() {
    let site = need!(Site::local());
    // A folder that is mounted shows what the test puts there later.
    site.write("d/keep", "").task(
        "test -e I/d/go || { echo waiting; echo 1 >O/stale; until test -e I/d/go; do sleep 0.1; done; exit 1; }; echo 2 >O/n",
        "retries = 5\ncache.ignored_inputs = ['d']\ninputs.d = 'Dir'\noutputs = { n = 'int', stale = 'Optional[int]' }",
    );
    let child = site.start(&["d=d"]);
    site.write("d/go", "");
    assert_eq!(Ran::wait(child).json(), json!({"n": 2, "stale": null}));
    let attempts = site.last_record()["attempts"].take();
    assert_eq!(attempts.as_array().unwrap().iter().map(|one| &one["exit_code"]).collect::<Vec<_>>(), [1, 0]);
}

#[test]
fn a_named_network_is_joined() {
    let site = need!(Site::local());
    // The engine's own, so that the test changes nothing in the machine's networking.
    for (network, has_interface) in [("bridge", true), ("default", true), ("none", false)] {
        site.task("ls /sys/class/net; grep localhost /etc/hosts", &format!("network = '{network}'\n{SAID}"));
        assert_eq!(site.call(&[]).json()["said"].as_str().unwrap().contains("eth0"), has_interface);
    }
}

#[test]
fn each_override_changes_its_own_key_and_keeps_the_rest() {
    let site = need!(Site::local());
    site.shell_task(
        "task.toml",
        "stevo-test/replaced",
        &format!("echo $A $B ${{#TOKEN}} $STEVO_MEMORY_BYTES $(df -m /dev/shm | grep -c ' 8 ') $({QUOTA})"),
        &format!(
            "env_vars = {{ A = 'file', B = 'file' }}\nresources = {{ cpu = 1, memory = '1Gi', shm = '8Mi' }}\n\
             retries = {{ count = 1, backoff.base = 3 }}\ntimeout = {{ max_runtime = 1, deadline = 900 }}\ncache = 'auto'\n{SAID}"
        ),
    );
    let flags = "--cpu 250m --memory 32Mi --env B=flag --secret token --retries 4 --timeout 600 --no-cache";
    let flags: Vec<_> = ["--image", &site.image].into_iter().chain(flags.split(' ')).collect();
    let ran = Ran::of(site.command(&flags).env("TOKEN", "sesame"));
    assert_eq!(ran.json()["said"], "file flag 6 33554432 1 25000");
    let task = site.last_record()["task"].take();
    assert_eq!(task["retries"], json!({"count": 4, "backoff": {"base": "3s", "factor": 2.0}}));
    assert_eq!(task["timeout"], json!({"max_runtime": "10m0s", "deadline": "15m0s"}));
    assert!(!site.home().join("cache").exists());
}

#[test]
fn more_cores_than_the_engine_has_are_lowered_with_a_notice() {
    let site = need!(Site::local());
    let cores = site.docker(&["info", "-f", "{{.NCPU}}"]);
    let ran = site.task("echo $STEVO_CPUS", SAID).call(&["--cpu", "4000"]);
    assert_eq!(ran.exits(0, &["is lowered"]).json()["said"], cores);
}

#[test]
fn a_gpu_is_asked_of_the_engine() {
    let site = need!(Site::relayed());
    let ran = site.task("true", "").call(&["--gpu", "T4:2"]);
    let request = r#""DeviceRequests":[{"Count":2,"Capabilities":[["gpu"]]}]"#;
    assert!(site.relay().take_requests().contains(request));
    assert!(ran.stderr.contains("the model in resources.gpu does not apply"), "{ran}");
    if ran.code != Some(0) {
        ran.fails(3, &["the engine needs a GPU"]);
    }
}

#[test]
fn podman_gives_a_gpu_or_fails() {
    let site = need!(Site::podman());
    site.task("echo $GPU_0", SAID);
    assert_eq!(site.call(&["--gpu", "1"]).json()["said"], "given");
    site.call(&["--gpu", "2"]).fails(3, &["nvidia.com/gpu=1", "the engine needs a GPU"]);
}

#[test]
fn what_podman_would_ignore_is_refused() {
    let site = need!(Site::relayed_to(need!(PrivateEngine::podman())));
    site.task("true", "").call(&["--memory", "32Mi", "--cpu", "500m"]).ok();
    // Rootless Podman on cgroups v1 describes its containers so.
    let unlimited = json!({"HostConfig": {"Memory": 0, "NanoCpus": 0, "CpuQuota": 0}});
    site.relay().on("GET /containers/", Fault::Answer(unlimited.to_string()));
    site.call(&["--memory", "32Mi"]).fails(2, &["`resources.memory` cannot be enforced"]);
    site.call(&["--cpu", "500m"]).fails(2, &["`resources.cpu` cannot be enforced"]);

    let old = json!({"Components": [{"Name": "Podman Engine", "Version": "4.9.3"}]});
    site.relay().on("/version ", Fault::Answer(old.to_string()));
    site.call(&["--gpu", "1"]).fails(2, &["`resources.gpu` cannot be enforced", "5.4"]);
}

#[test]
fn wasi_enforces_memory_time_variables_and_folder() {
    let site = Site::without_engine();
    site.wasi("allocate 64", "").call(&["--memory", "16Mi"]).fails(1, &["out of memory", "16Mi"]);
    site.wasi("allocate 8", "").call(&["--memory", "16Mi"]).ok();
    for steps in ["spin", "sleep 600"] {
        site.wasi(steps, "").call(&["--timeout", "0.2"]).fails(1, &["timed out"]);
    }
    let keys = "workdir = '/var/outputs'\nenv_vars.A = 'b'\nresources = { cpu = 2, memory = '64Mi' }\noutputs.o = 'str'";
    let ran = Ran::of(site.wasi("env o", keys).command(&["--env", "C=d"]).env("LEAK", "the caller's"));
    assert_eq!(ran.json()["o"], "STEVO_CPUS=2\nSTEVO_MEMORY_BYTES=67108864\nA=b\nC=d\n");

    let wasm = repo("tests/fixtures/toolbox.wasm");
    site.write(
        "task.toml",
        format!("image = 'replaced'\nentrypoint = ['toolbox', 'echo']\ncommand = ['hi']\n{SAID}"),
    );
    assert_eq!(site.call(&["--image", wasm.to_str().unwrap()]).json()["said"], "hi");
}

#[test]
fn wasi_refuses_what_it_cannot_enforce_and_names_what_does_not_apply() {
    let site = Site::without_engine();
    for key in ["resources.gpu = 1", "network = 'lab'", "workdir = '/tmp'"] {
        site.wasi("echo", key).call(&[]).fails(2, &[key.split(' ').next().unwrap(), "cannot be enforced"]);
    }
    for key in ["resources.shm = '1Mi'", "resources.disk = '1Gi'", "user = 'a'", "platform = 'linux/arm64'"] {
        site.wasi("echo", key)
            .call(&[])
            .exits(0, &[&format!("{} does not apply", key.split(' ').next().unwrap())]);
    }
}

#[test]
fn retries_wait_longer_each_time_and_stop_at_the_deadline() {
    let site = Site::without_engine();
    let backoff = "retries = { count = 3, backoff = { base = 0.05, factor = 3, cap = 0.2 } }";
    site.wasi("list O/ - ; write O/left x ; exit 1", backoff)
        .call(&[])
        .fails(1, &["in 50ms", "in 150ms", "in 200ms"]);
    assert_eq!(site.run(&["logs", "last"]).stdout, "");
    let attempts = site.last_record()["attempts"].take();
    let time = |time: &Json| DateTime::parse_from_rfc3339(time.as_str().unwrap()).unwrap();
    assert!((time(&attempts[3]["started"]) - time(&attempts[2]["finished"])).num_milliseconds() >= 200);

    site.wasi("sleep 600", "retries = 1000\ntimeout.deadline = 0.3").call(&[]).fails(1, &["deadline"]);
    assert_eq!(site.last_record()["attempts"].as_array().unwrap().len(), 1);
}
