//! Deploying, listing, fetching, inspecting and overriding.

use serde_json::{Value as Json, json};
use stevo::flyte::{Client, Options, Version};
use stevo::{Config, ErrorKind, Overrides};

use super::export::comparable;
use super::{Deployment, registered, variables};
use crate::support::{Ran, image};

fn python_task(name: &str, version: &str) -> Json {
    registered(name, version, json!({"type": "python", "container": {"image": "python:3"}}))
}

#[test]
fn a_version_is_never_replaced_by_other_content() {
    let flyte = need!(Deployment::start(json!({})));
    flyte.task("t.toml", "echo one", "");
    assert_eq!(
        flyte.run(&["deploy", "t.toml", "--version", "v1"]).json(),
        json!({"name": "t", "version": "v1"})
    );
    flyte.run(&["deploy", "t.toml", "--version", "v1"]).exits(0, &["already registered"]);
    flyte.task("t.toml", "echo two", "");
    flyte.run(&["deploy", "t.toml", "--version", "v1"]).fails(2, &["`v1`, with other content"]);
    assert_eq!(flyte.calls("DeployTask").len(), 1);

    let hashed = flyte.run(&["deploy", "t.toml"]).json()["version"].take();
    assert_eq!(flyte.run(&["show", "flyte:t", "--json"]).json()["version"], hashed);
    flyte.task("t.toml", "echo one", "");
    flyte.run(&["deploy", "t.toml", "--version", "v1"]).exits(0, &["`latest` is still the newer version"]);
    flyte.task("t.toml", "true", "outputs.all = 'list[int]'").run(&["deploy", "t.toml"]).fails(2, &["`all`"]);
}

#[test]
fn a_version_that_another_has_just_taken_is_compared_too() {
    let faults = json!({"GetTaskDetails": ["not_found"], "DeployTask": ["already_exists"]});
    let flyte = need!(Deployment::start(json!({"tasks": [python_task("t", "v1")], "faults": faults})));
    flyte
        .task("t.toml", "true", "")
        .run(&["deploy", "t.toml", "--version", "v1"])
        .fails(2, &["with other content"]);
}

#[test]
fn tasks_lists_every_page() {
    let mut tasks: Vec<_> = (0..450).map(|number| python_task(&format!("task{number}"), "v1")).collect();
    tasks.push(python_task("task0", "v2"));
    let flyte = need!(Deployment::start(json!({"tasks": tasks})));
    let listed = flyte.run(&["tasks", "--json"]).json();
    assert_eq!(listed.as_array().unwrap().len(), 450);
    assert_eq!(
        json!([listed[0]["name"], listed[0]["version"], listed[449]["name"]]),
        json!(["task0", "v2", "task1"])
    );
    assert_eq!(flyte.run(&["tasks"]).ok().stdout.lines().count(), 451);
    assert_eq!(flyte.run(&["tasks", "--json", "--project", "other"]).json(), json!([]));
}

#[test]
fn a_task_is_fetched_by_version_as_the_latest_or_as_the_current() {
    let flyte =
        need!(Deployment::start(json!({"tasks": [python_task("align", "z"), python_task("align", "a")]})));
    let version = |name| flyte.run(&["show", name, "--json"]).json()["version"].take();
    assert_eq!(["flyte:align@z", "flyte:align@latest", "flyte:align"].map(version), ["z", "a", "a"]);
    let mut inside = flyte.stevo(&["show", "flyte:align@current", "--json"]);
    assert_eq!(Ran::of(inside.env("FLYTE_INTERNAL_TASK_VERSION", "z")).json()["version"], "z");

    flyte.run(&["show", "flyte:align@current"]).fails(2, &["only known inside a task"]);
    flyte.run(&["show", "flyte:align@b"]).fails(2, &["has no version `b`", "its latest is `a`"]);
    flyte
        .run(&["run", "flyte:allign"])
        .fails(2, &["no task `allign` in demo/development", "did you mean `align`?"]);
    flyte.run(&["run", "flyte:align", "x=1"]).fails(2, &["no input `x`"]);
    flyte.run(&["show", "flyte:align@"]).fails(2, &["names no task"]);
}

#[test]
fn a_handle_fetches_on_first_use_once_for_all_threads_and_again_after_a_failure() {
    // The library reads this process's own variables, and they must not lead it to a real deployment.
    if let Some((name, _)) = std::env::vars().find(|(name, _)| name.starts_with("FLYTE_")) {
        return crate::support::skip(&format!("{name} is set"));
    }
    let script = json!({"tasks": [python_task("t", "v1")], "faults": {"GetTaskDetails": ["garbage"]}});
    let flyte = need!(Deployment::start(script));
    let options = Options { config: Some(flyte.path("flyte.yaml")), ..Options::default() };
    let handle = Client::new(&options, &Config::new(flyte.home())).unwrap().task("t", Version::from("v1"));
    assert!(flyte.calls("http").is_empty());

    assert_eq!(handle.get().unwrap_err().kind(), ErrorKind::Engine);
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| assert_eq!(handle.get().unwrap().registration().unwrap().version(), "v1"));
        }
    });
    assert_eq!(flyte.calls("http").len(), 2);

    let changed =
        handle.get().unwrap().overridden(&Overrides { retries: Some("4".into()), ..Overrides::default() });
    assert_eq!((changed.unwrap().retries.count, handle.get().unwrap().retries.count), (4, 0));
}

#[test]
fn any_type_of_task_is_shown_and_says_why_it_cannot_run_here() {
    let frames = variables(json!({"frame": {"structuredDatasetType": {}}, "n": {"simple": "INTEGER"}}));
    let raw = |args: Json, inputs: Json| {
        let container = json!({"image": "alpine:3", "args": args, "dataConfig": {"enabled": true}});
        json!({"type": "raw-container", "container": container, "interface": {"inputs": variables(inputs)}})
    };
    let odd = json!({"image": "x", "resources": {"limits": [{"name": "MEMORY", "value": "2Pi"}, {"name": "CPU", "value": "4"}]}});
    let flyte = need!(Deployment::start(json!({"tasks": [
        registered("query", "v1", json!({"type": "bigquery", "sql": {"statement": "x"}, "interface": {"inputs": frames}})),
        registered("huge", "v1", json!({"type": "raw-container", "container": odd})),
        registered("uri", "v1", raw(json!(["cp", "{{.inputs.f}}", "{{.OutputPrefix}}"]), json!({"f": {"blob": {}}}))),
        registered("path", "v1", raw(json!(["true"]), json!({"../up": {"simple": "STRING"}}))),
    ]})));
    let shown = flyte.run(&["show", "flyte:query"]);
    for word in ["bigquery", "v1", "frame", "DataFrame", "required"] {
        assert!(shown.ok().stdout.contains(word), "{word}\n{shown}");
    }
    flyte.run(&["run", "flyte:query", "n=1"]).fails(2, &["`frame`", "DataFrame"]);
    flyte.run(&["export", "flyte:query", "--cpu", "1"]).fails(2, &["no container to override"]);
    flyte.run(&["show", "flyte:query", "--format", "toml"]).fails(2, &["it is a `bigquery` task"]);

    assert_eq!(
        flyte.run(&["show", "flyte:huge", "--json"]).json()["limits"],
        json!({"memory": "2Pi", "cpu": "4"})
    );
    flyte.run(&["check", "flyte:huge", "--engine", "docker"]).fails(2, &["resources.memory"]);
    assert_eq!(flyte.run(&["run", "flyte:uri", "f=s3://b/k", "--dry-run"]).json()["argv"][1], "s3://b/k");
    flyte
        .run(&["check", "flyte:uri", "--engine", "docker"])
        .fails(2, &["`{{.inputs.f}}`", "`{{.OutputPrefix}}`"]);
    flyte.run(&["check", "flyte:path", "--engine", "docker"]).fails(2, &["not a valid name"]);
}

#[test]
fn a_fetched_task_becomes_a_task_file_with_the_same_spec() {
    let flyte = need!(Deployment::start(json!({})));
    let settings = r#"description = "Counts.\nTwice."
        entrypoint = ["env"]
        inputs = { n = { type = "int", default = 3, help = "How many" }, when = "Optional[datetime]", f = "list[File]" }
        outputs = { o = "Dir" }
        resources = { cpu = ["1", "2"], memory = "1Gi", gpu = "T4:2", shm = "1Gi", disk = "2Gi" }
        retries = { count = 2, backoff = { base = "1s", factor = 2, cap = "1m" } }
        timeout = { max_runtime = "90s", deadline = "1h" }
        env_vars = { B = "1", A = "" }
        secrets = ["token", { key = "b", group = "g", mount = "/etc/flyte/secrets" }]
        cache = { ignored_inputs = ["n"] }
        interruptible = true
        file_input_layout = "NAMED_DIR"
        "#;
    let pod = "pod_template.pod_spec = { tolerations = [{ key = 'k', tolerationSeconds = 5 }] }";
    for (version, rest) in [("plain", settings.to_owned()), ("pod", format!("{settings}{pod}"))] {
        flyte
            .task("t.toml", "echo {{.inputs.n}}", &rest)
            .run(&["deploy", "t.toml", "--version", version])
            .ok();
        flyte.write("back.toml", &flyte.run(&["show", "flyte:t", "--format", "toml"]).ok().stdout);
        let [first, second] = ["t.toml", "back.toml"].map(|file| flyte.run(&["export", file]).json());
        assert_eq!(first["defaultInputs"], second["defaultInputs"]);
        assert_eq!(comparable(first), comparable(second));
    }
}

#[test]
fn a_fetched_task_runs_on_docker_and_so_does_its_task_file() {
    let (image, flyte) = (need!(image::busybox()), need!(Deployment::start(json!({}))));
    let rest = "inputs = { s = 'str' }\noutputs = { o = 'str' }";
    flyte.shell_task("t.toml", &image, "printf %s {{.inputs.s}} > {{.outputs.o}}", rest);
    flyte.run(&["deploy", "t.toml"]).ok();
    flyte.write("back.toml", &flyte.run(&["show", "flyte:t", "--format", "toml"]).ok().stdout);
    for task in ["flyte:t", "back.toml"] {
        let mut command = flyte.stevo(&["run", task, "s=5' UTR", "--engine", "docker"]);
        // Docker's contexts are in the real home folder.
        command.envs(std::env::var_os("HOME").map(|home| ("HOME", home)));
        assert_eq!(Ran::of(&mut command).json(), json!({"o": "5' UTR"}));
    }
    assert!(flyte.calls("started").is_empty());
}

#[test]
fn overrides_change_their_own_keys_and_unknown_fields_survive() {
    let amount = |name, value| json!({"name": name, "value": value});
    let spec = registered(
        "t",
        "v1",
        json!({
            "type": "spark",
            "custom": {"executors": "3"},
            "taskTypeVersion": 2,
            "metadata": {"tags": {"a": "b"}, "debuggable": true, "discoverable": true, "discoveryVersion": "7"},
            "securityContext": {"runAs": {"k8sServiceAccount": "sa"}, "secrets": [{"key": "old", "groupVersion": "2"}]},
            "extendedResources": {"gpuAccelerator": {"device": "nvidia-tesla-a100", "partitionSize": "1g.5gb"}},
            "container": {
                "image": "spark:3", "args": ["{{.input}}"], "ports": [{"containerPort": 80}],
                "env": [{"key": "KEEP", "value": "1"}, {"key": "SET", "value": "old"}],
                "resources": {
                    "requests": [amount("STORAGE", "1Gi"), amount("CPU", "1"), amount("GPU", "1")],
                    "limits": [amount("CPU", "2"), amount("MEMORY", "4Gi"), amount("GPU", "1")],
                },
            },
        }),
    );
    let flyte = need!(Deployment::start(json!({"tasks": [spec]})));
    let before = flyte.run(&["export", "flyte:t"]).exits(0, &["--format proto has them"]).json();
    let overrides = "--cpu 8 --gpu T4:2 --retries 3 --timeout 1m --env SET=new --secret new --short-name s";
    flyte.run(&[&["run", "flyte:t"], &Vec::from_iter(overrides.split(' '))[..]].concat()).ok();

    let sent = &flyte.calls("CreateRun")[0]["taskSpec"];
    let cache_version = &sent["taskTemplate"]["metadata"]["discoveryVersion"];
    assert_ne!(cache_version, "7", "the old environment's result would be reused");
    let mut expected = spec["taskTemplate"].clone();
    (expected["id"]["org"], expected["id"]["resourceType"]) = (json!("acme"), json!("TASK"));
    expected["container"]["env"][1]["value"] = json!("new");
    expected["container"]["resources"] = json!({
        "requests": [amount("STORAGE", "1Gi"), amount("CPU", "8"), amount("GPU", "2")],
        "limits": [amount("MEMORY", "4Gi")],
    });
    expected["extendedResources"]["gpuAccelerator"] = json!({"device": "nvidia-tesla-t4"});
    (expected["metadata"]["retries"], expected["metadata"]["timeout"]) =
        (json!({"retries": 3}), json!("60s"));
    expected["metadata"]["discoveryVersion"] = cache_version.clone();
    let secrets = expected["securityContext"]["secrets"].as_array_mut().unwrap();
    secrets.push(json!({"key": "new", "mountRequirement": "ENV_VAR", "envVar": "NEW"}));
    assert_eq!(*sent, json!({"taskTemplate": expected, "shortName": "s"}));

    assert_eq!(flyte.run(&["export", "flyte:t"]).json(), before);
    flyte.run(&["run", "flyte:t"]).ok();
    assert_eq!(flyte.calls("CreateRun")[1]["taskId"]["version"], "v1");
    assert!(flyte.calls("DeployTask").is_empty());
}

#[test]
fn overrides_reach_the_primary_container_of_a_pod() {
    let secret = json!({"name": "S", "valueFrom": {"secretKeyRef": {"name": "n", "key": "k"}}});
    let pod = |memory: &str, env: Json| {
        let resources =
            json!({"requests": {"memory": memory, "cpu": "1"}, "limits": {"example.com/fuse": "1"}});
        let main = json!({"name": "main", "image": "x", "command": [], "args": ["a0"], "env": env, "resources": resources});
        json!({"podSpec": {"containers": [{"name": "side", "image": "y"}, main], "hostIPC": true}})
    };
    let template = json!({"type": "python", "config": {"primary_container_name": "main"}, "k8sPod": pod("1Gi", json!([secret]))});
    let flyte = need!(Deployment::start(json!({"tasks": [registered("t", "v1", template)]})));
    flyte.run(&["run", "flyte:t", "--memory", "2Gi", "--env", "A=b"]).ok();
    let expected = pod("2Gi", json!([{"name": "A", "value": "b"}, secret]));
    assert_eq!(flyte.calls("CreateRun")[0]["taskSpec"]["taskTemplate"]["k8sPod"], expected);
}

#[test]
fn a_description_that_the_deployment_would_cut_deploys_twice() {
    let flyte = need!(Deployment::start(json!({})));
    flyte.task("t.toml", "true", &format!("description = '{}'", "é".repeat(3000)));
    flyte.run(&["deploy", "t.toml"]).ok();
    flyte.run(&["deploy", "t.toml"]).exits(0, &["already registered"]);
}

#[test]
fn an_overridden_variable_keeps_its_place() {
    let env = json!([{"key": "A", "value": "x"}, {"key": "B", "value": "$(A)/bin"}]);
    let template = json!({"type": "raw-container", "container": {"image": "x", "env": env}});
    let flyte = need!(Deployment::start(json!({"tasks": [registered("t", "v1", template)]})));
    let spec = flyte.run(&["export", "flyte:t", "--env", "C=z", "--env", "A=y"]).json();
    assert_eq!(
        spec["taskTemplate"]["container"]["env"],
        json!([{"key": "A", "value": "y"}, env[1], {"key": "C", "value": "z"}])
    );
}
