//! What a task gets from its pod.

use serde_json::json;

use super::cluster::{BARE, BUSYBOX, CURL, SCRIPTED};
use super::site::{Site, TASK, WAIT, outputs, read_until};
use crate::support::{Ran, page};

#[test]
fn an_image_needs_no_shell_and_a_run_leaves_nothing() {
    let site = need!(Site::kubernetes());
    site.write(
        TASK,
        format!(
            r#"image = "{BARE}"
               command = ["busybox", "cat", "/var/inputs/n"]
               inputs = {{ n = "int" }}
               outputs = {{ n = {{ type = "int", from = "stdout" }} }}"#
        ),
    );
    // The shell that is lent to it is static in one staging image, and not in the other.
    for staging in [BUSYBOX, CURL] {
        assert_eq!(site.call(&["n=4", "--staging-image", staging]).json(), json!({ "n": 4 }));
    }
    assert_eq!(site.namespace().leftovers(), "");
    // Were it not refused, it would find no engine.
    Ran::of(site.stevo(&["shell", "last"]).env("DOCKER_HOST", "unix:///none"))
        .fails(2, &["this is on Kubernetes"]);
}

#[test]
fn logs_are_shown_while_the_task_runs() {
    let site = need!(Site::kubernetes());
    let mut run =
        Ran::spawn(&mut site.script(&format!("echo early; {WAIT}; printf late"), "").command("run", &[]));
    read_until(&mut run, |line| line == "early");
    site.namespace().let_go(&site.namespace().running_tasks(1)[0]);
    assert_eq!(Ran::wait(run).ok().stderr.trim(), "late");
}

#[test]
fn an_entrypoint_that_cannot_be_seen_never_gets_a_value_as_code() {
    let site = need!(Site::kubernetes());
    let task = |more: &str| {
        let rest = "command = ['printf %s {{.inputs.x}} >/var/outputs/x']\ninputs = { x = 'str' }\noutputs = { x = 'str' }";
        site.write(TASK, format!("image = '{SCRIPTED}'\n{more}\n{rest}"));
    };
    task("");
    assert_eq!(site.call(&["x=plain.txt"]).json()["x"], "plain.txt");
    site.call(&["x=a; id"]).fails(2, &["ENTRYPOINT", "`x` as code", "entrypoint = "]);
    task("entrypoint = ['sh', '-c']");
    assert_eq!(site.call(&["x=a; id"]).json()["x"], "a; id");
}

#[test]
fn resources_and_the_template_apply_under_the_restricted_standard() {
    let site = need!(Site::kubernetes());
    let namespace = site.namespace();
    namespace.kubectl(&format!(
        "label namespace {} pod-security.kubernetes.io/enforce=restricted",
        namespace.name
    ));
    site.script("true", "").call(&[]).fails(3, &["violates PodSecurity", "`pod_template`"]);
    site.script(
        "umask 077; echo $(id -u) $PWD $FROM_TEMPLATE $STEVO_CPUS $(cat /about/*) $(df -k /dev/shm | awk 'END { print $2 }') \
         $(ls /var/run/secrets 2>/dev/null) >/var/outputs/seen",
        r#"outputs = { seen = "str" }
           workdir = "/tmp"
           resources = { cpu = ["100m", 2], memory = "64Mi", shm = "8Mi" }
           [pod_template]
           labels = { team_name = "lab" }
           [pod_template.pod_spec]
           security_context = { run_as_user = 1234, run_as_non_root = true, seccomp_profile.type = "RuntimeDefault" }
           volumes = [{ name = "about", downwardAPI.items = [
               { path = "team", field_ref.field_path = "metadata.labels['team_name']" },
           ] }]
           [[pod_template.pod_spec.containers]]
           name = "primary"
           env = [{ name = "FROM_TEMPLATE", value_from.resource_field_ref.resource = "limits.memory" }]
           volume_mounts = [{ name = "about", mount_path = "/about" }]
           security_context = { allow_privilege_escalation = false, capabilities.drop = ["ALL"] }"#,
    );
    assert_eq!(site.call(&[]).json()["seen"], "1234 /tmp 67108864 2 lab 8192\n");

    site.script("true", "pod_template.pod_spec.node_selectr = { a = 'b' }");
    site.call(&[]).fails(2, &["unknown field", "nodeSelectr"]);
}

#[test]
fn a_gpu_task_goes_only_to_a_node_with_that_model() {
    let site = need!(Site::kubernetes());
    site.namespace()
        .kubectl(r#"patch node node --subresource status -p {"status":{"capacity":{"nvidia.com/gpu":"1"},"allocatable":{"nvidia.com/gpu":"1"}}}"#);
    site.script("true", "timeout.max_queued_time = 120").call(&["--gpu", "T4:1"]).ok();
    // The pod that finds the digest needs a GPU too, since such nodes may take no other.
    site.script("true", "cache = 'auto'\ntimeout.max_queued_time = 3");
    site.call(&["--gpu", "T4:2"]).fails(1, &["Insufficient nvidia.com/gpu"]);
    assert_eq!(site.run(&["runs", "last", "--json"]).json()["attempts"], json!([]));
    site.script("true", "timeout.max_queued_time = 3");
    site.call(&["--gpu", "A100:1"]).fails(1, &["max_queued_time", "affinity"]);
}

#[test]
fn secrets_are_the_clusters_and_count_only_for_those_who_may_read_them() {
    let site = need!(Site::kubernetes());
    let namespace = site.namespace();
    site.script(
        "echo token $API_TOKEN; echo $API_TOKEN $(cat /keys/db/password) | wc -c >/var/outputs/length",
        r#"cache = "auto"
           secrets = ["API_TOKEN", { group = "db", key = "password", mount = "/keys" }]
           outputs = { length = "int" }"#,
    );
    namespace.kubectl("create secret generic db --from-literal password=hunter2");
    site.call(&[]).fails(2, &["secret \"api-token\" not found"]);

    namespace.kubectl("create secret generic api-token --from-literal API_TOKEN=first-token");
    let unread = site.call(&[]);
    assert_eq!(
        unread.exits(0, &["cannot hide secrets", "neither the cache nor --resume"]).json()["length"],
        20
    );

    namespace.kubectl("create role secrets --verb get --resource secrets");
    namespace.kubectl("create rolebinding secrets --role secrets --user runner");
    assert!(!site.call(&[]).exits(0, &["token ***"]).stderr.contains("first-token"));
    namespace.kubectl(r#"patch secret db -p {"stringData":{"password":"rotated-password"}}"#);
    assert_eq!(site.call(&[]).json()["length"], 29);
}

#[test]
fn the_cache_keys_on_the_digest_and_not_on_the_name() {
    let site = need!(Site::kubernetes());
    let task =
        "cache = 'auto'\ncommand = ['busybox', 'cp', '/proc/sys/kernel/random/uuid', '/var/outputs/id']";
    site.write(TASK, format!("image = '{BUSYBOX}'\n{task}\noutputs = {{ id = 'str' }}"));
    let id = |image: &str| site.call(&["--image", image]).json()["id"].clone();
    let first = id(BUSYBOX);
    assert_eq!(id(&format!("docker.io/{BUSYBOX}")), first);
    assert_ne!(id(BARE), first);
}

#[test]
fn a_map_has_one_watch_and_few_requests_for_each_row() {
    let site = need!(Site::kubernetes());
    site.script("cp /var/inputs/n /var/outputs", "inputs = { n = 'int' }\noutputs = { n = 'int' }");
    assert_eq!(outputs(Ran::of(&mut site.map("n\n1\n2\n3\n4\n5\n6\n", &[])).ok(), "n"), [1, 2, 3, 4, 5, 6]);
    let count = |request| site.namespace().count(request);
    assert_eq!(["list pods", "watch pods", "get pods", "create jobs"].map(count), [1, 1, 0, 1]);
    assert_eq!(["create pods", "delete pods"].map(count), [6, 6]);
    // One more `exec` shows, before any pod is made, that it is allowed.
    assert_eq!(count("get pods/exec"), 13);
    assert!((6..=12).contains(&count("get pods/log")));
}

#[test]
fn values_that_the_command_shows_travel_in_the_pod_and_give_the_same_input_folder() {
    let site = need!(Site::kubernetes());
    let text = format!("-%s\\n'$(HOME)$$ é{}", String::from_iter((1..128).map(char::from)));
    site.write("in.json", json!({ "text": text, "list": [1, -2], "none": [] }).to_string());
    let folder = |shown: &str, staging: &str| {
        site.script(
            &format!(
                ": {shown}; cd /var/inputs; find . | sort | while read -r f; do stat -c '%n %a' $f; \
                      [ -d $f ] || od -c $f; done >/var/outputs/seen; cp text /var/outputs"
            ),
            "entrypoint = []\ninputs = { text = 'str', list = 'list[int]', none = 'list[int]' }\n\
             outputs = { seen = 'str', text = 'str' }",
        );
        let before = site.namespace().count("get pods/exec");
        let results = site.call(&["--inputs", "in.json", "--staging-image", staging]).json();
        (results, site.namespace().count("get pods/exec") - before)
    };
    let (sent, requests) = folder("{{.inputs.list}} {{.inputs.none}}", BUSYBOX);
    assert_eq!(sent["text"], text);
    for staging in [BUSYBOX, CURL] {
        let carried = folder("{{.inputs.list}} {{.inputs.none}} {{.inputs.text}}", staging);
        assert_eq!(carried, (sent.clone(), requests - 1));
    }
}

#[test]
fn a_line_that_the_node_splits_is_logged_once() {
    let site = need!(Site::kubernetes());
    site.script("head -c 40000 /dev/zero | tr '\\0' x; sleep 3; echo; echo done", "").call(&[]).ok();
    assert!(site.run(&["logs", "last"]).ok().stderr == "x".repeat(40_000) + "\ndone\n");
}

#[test]
fn the_staging_containers_fit_a_limit_range_and_read_what_any_user_wrote() {
    let site = need!(Site::kubernetes());
    site.namespace().apply(
        "apiVersion: v1\nkind: LimitRange\nmetadata: { name: sizes }\nspec: { limits: [{ type: Container, \
         min: { cpu: 20m, memory: 32Mi }, max: { cpu: 500m }, defaultRequest: { cpu: 20m } }] }",
    );
    site.script(
        "umask 077; echo 1 >/var/outputs/n",
        "cache = 'auto'\nuser = '1234'\noutputs.n = 'int'\npod_template.pod_spec.security_context.fs_group = 7",
    );
    assert_eq!(site.call(&["--staging-image", CURL]).json()["n"], 1);
    site.call(&["--cpu", "600m", "--no-cache"])
        .fails(3, &["maximum cpu usage per Container is 500m, but limit is 600m"]);
}

#[test]
fn the_page_on_kubernetes_does_what_it_says() {
    let site = need!(Site::kubernetes());
    let (cluster, namespace) = (site.namespace().cluster, format!("--namespace {}", site.namespace().name));
    page::follow(
        "docs/kubernetes.md",
        &site,
        &[("alpine:3", BUSYBOX), ("--namespace lab", &namespace)],
        |command| {
            let mut shell = site.shell(command);
            cluster.enter(
                shell.env("KUBECONFIG", cluster.kubeconfig("runner")).env("STEVO_STAGING_IMAGE", BUSYBOX),
            )
        },
    );
}
