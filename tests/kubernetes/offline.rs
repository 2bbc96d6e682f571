//! What needs no cluster.

use serde_json::{Value as Json, json};

use super::cluster::without_proxy;
use super::minio::without_aws;
use crate::support::{Project, Ran};

fn dry_run(rest: &str, args: &[&str]) -> Ran {
    let project = Project::new();
    project.shell_task("t.toml", "tool:1", "echo $HOME", rest);
    let mut command =
        project.stevo(&[&["run", "t.toml", "--engine", "kubernetes", "--dry-run"], args].concat());
    Ran::of(
        without_aws(&mut command)
            .env("KUBECONFIG", "none")
            .env("STEVO_SECRET_DB_PASSWORD", "hunter2")
            .env_remove("STEVO_STAGING_IMAGE"),
    )
}

#[test]
fn a_dry_run_gives_the_pod_with_secrets_as_references() {
    let ran = dry_run(
        r#"resources = { cpu = ["500m", 2], memory = "1Gi", gpu = 2, disk = "5Gi" }
           secrets = [{ group = "db", key = "password" }]
           platform = "linux/arm64"
           reusable = true"#,
        &["--namespace", "lab"],
    );
    let pod = &ran.exits(0, &["reusable does not apply"]).json()["manifest"];
    let task = &pod["spec"]["containers"][0];
    assert_eq!((&pod["kind"], &pod["metadata"]["namespace"]), (&json!("Pod"), &json!("lab")));
    assert_eq!((&task["image"], &task["command"]), (&json!("docker.io/library/tool:1"), &Json::Null));
    assert_eq!(task["args"], json!(["sh", "-c", "echo $$HOME"]));
    assert_eq!(
        task["resources"],
        json!({
            "requests": { "cpu": "500m", "memory": "1Gi", "ephemeral-storage": "5Gi", "nvidia.com/gpu": "2" },
            "limits": { "cpu": "2", "memory": "1Gi", "ephemeral-storage": "5Gi", "nvidia.com/gpu": "2" },
        })
    );
    let reference = json!({ "name": "DB_PASSWORD", "valueFrom": { "secretKeyRef": { "name": "db", "key": "password" } } });
    assert!(task["env"].as_array().unwrap().contains(&reference) && !ran.stdout.contains("hunter2"));
    assert_eq!(
        pod["spec"]["nodeSelector"],
        json!({ "kubernetes.io/os": "linux", "kubernetes.io/arch": "arm64" })
    );
    assert!(
        pod["spec"]["initContainers"][0]["image"].as_str().unwrap().starts_with("docker.io/library/busybox:")
    );
}

#[test]
fn a_pod_holds_no_input_that_its_command_does_not_show() {
    let project = Project::new();
    project.write("f", "private");
    for (renderer, shown, inputs, given) in [
        ("flyte", "{{.inputs.n}}", "s = 'str'", "s=private"),
        ("flyte", "{{.inputs.n}} {{.inputs.s | path}}", "s = 'str'", "s=private"),
        ("flyte", "{{.inputs.n}} {{.inputs.s | path}}", "s = 'File'", "s=f"),
        ("jinja", "{{ inputs.n }} {{ inputs.s | length }}", "s = 'str'", "s=private"),
        ("jinja", "{{ inputs.n }} {{ inputs.s[0] }}", "s = 'list[str]'", r#"s=["a", "private"]"#),
        ("jinja", "{{ inputs.n }} {{ inputs.s[0] }}", "s = 'list[str]'", r#"s=["pri-vate", "pri", "vate"]"#),
    ] {
        project.shell_task(
            "t.toml",
            "tool:1",
            &format!("echo {shown}"),
            &format!(
                "renderer = '{renderer}'\ninput_data_dir = '/my inputs'\ninputs = {{ n = 'int', {inputs} }}"
            ),
        );
        let ran = project.run(&["run", "t.toml", "n=1", given, "--engine", "kubernetes", "--dry-run"]);
        let pod = &ran.json()["manifest"];
        assert!(!pod.to_string().contains("private"), "{ran}");
        assert!(!pod["spec"]["initContainers"].to_string().contains("printf"), "{ran}");
    }
}

#[test]
fn the_staging_containers_take_the_user_of_a_privileged_task_and_not_its_privilege() {
    let context = "security_context = { privileged = true, run_as_user = 7 }";
    let ran =
        dry_run(&format!("pod_template.pod_spec.containers = [{{ name = 'primary', {context} }}]"), &[]);
    let spec = &ran.json()["manifest"]["spec"];
    assert_eq!(spec["containers"][0]["securityContext"], json!({ "privileged": true, "runAsUser": 7 }));
    for staging in [&spec["initContainers"][0], &spec["containers"][1]] {
        assert_eq!(staging["securityContext"], json!({ "runAsUser": 7 }));
    }
}

#[test]
fn a_pod_that_uses_s3_gets_a_staging_image_with_curl() {
    let pod = &dry_run("inputs = { f = \"File\" }", &["f=s3://data/f"]).json()["manifest"];
    assert!(pod["spec"]["initContainers"][0]["image"].as_str().unwrap().contains("curl"));
}

#[test]
fn what_a_pod_cannot_enforce_is_refused() {
    let container = |keys| format!("pod_template.pod_spec.containers = [{{ name = \"primary\", {keys} }}]");
    for (setting, words) in [
        ("network = \"none\"".to_owned(), "NetworkPolicy"),
        ("user = \"worker\"".to_owned(), "only by number"),
        ("pod_template.pod_spec.restart_policy = \"Always\"".to_owned(), "`retries` decides"),
        ("pod_template.pod_spec.volumes = \"many\"".to_owned(), "shape"),
        (container("command = [\"other\"]"), "its image and its command"),
        (container("resources = { limits = 1 }"), "shape"),
    ] {
        dry_run(&setting, &[]).fails(2, &["cannot be enforced on Kubernetes", words]);
    }
}

#[test]
fn autoscalers_may_evict_only_an_interruptible_task_or_one_whose_template_says_so() {
    let (karpenter, autoscaler) =
        ("karpenter.sh/do-not-disrupt", "cluster-autoscaler.kubernetes.io/safe-to-evict");
    for (setting, expected) in [
        (String::new(), json!(["true", "false"])),
        ("interruptible = true".to_owned(), json!([null, null])),
        (format!("pod_template.annotations.'{autoscaler}' = 'true'"), json!(["true", "true"])),
    ] {
        let annotations = &dry_run(&setting, &[]).json()["manifest"]["metadata"]["annotations"];
        assert_eq!(json!([annotations[karpenter], annotations[autoscaler]]), expected, "{setting}");
    }
}

#[test]
fn a_pod_gets_its_nodes_network_and_folders_only_from_the_caller() {
    let volume =
        |path| format!("pod_template.pod_spec.volumes = [{{ name = 'v', host_path.path = '{path}' }}]");
    let port = "ports = [{ container_port = 80, host_port = 80 }]";
    for (setting, grant) in [
        ("network = 'host'".to_owned(), ["--network", "host"]),
        ("pod_template.pod_spec.hostNetwork = true".to_owned(), ["--network", "host"]),
        ("pod_template.pod_spec.host_network = true".to_owned(), ["--network", "host"]),
        (
            format!("pod_template.pod_spec.init_containers = [{{ name = 'a', {port} }}]"),
            ["--network", "host"],
        ),
        (volume("/data/genomes"), ["--allow-read", "/data"]),
    ] {
        dry_run(&setting, &[]).fails(2, &[&grant.join(" ")]);
        let spec = &dry_run(&setting, &grant).json()["manifest"]["spec"];
        assert_eq!(spec["hostNetwork"] == true, grant[0] == "--network");
    }
    dry_run(&volume("/data/../etc"), &["--allow-read", "/data"]).fails(2, &["`hostPath`"]);
}

#[test]
fn a_cluster_that_is_not_there_is_named_and_never_waited_for() {
    let project = Project::new();
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let server = format!("http://{}", listener.local_addr().unwrap());
    let kubeconfig = json!({
        "current-context": "lab",
        "contexts": [{ "name": "lab", "context": { "cluster": "lab" } }],
        "clusters": [{ "name": "lab", "cluster": { "server": server } }],
    });
    project.shell_task("t.toml", "tool:1", "true", "").write("config", kubeconfig.to_string());
    let stevo = |args: &[&str]| Ran::of(without_proxy(project.stevo(args).env("KUBECONFIG", "config")));

    assert!(stevo(&["doctor"]).stdout.contains(&format!("context `lab` at {server}")));
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err(), "doctor contacted the cluster");
    drop(listener);
    stevo(&["run", "t.toml", "--engine", "kubernetes"]).fails(3, &["cannot reach the cluster", &server]);
    stevo(&["run", "t.toml", "--engine", "kubernetes", "--context", "other"])
        .fails(2, &["kubeconfig", "other"]);
}
