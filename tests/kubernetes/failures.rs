//! What a cluster refuses or takes away, and what is left afterwards.

use rustix::process::Signal;

use super::cluster::BARE;
use super::site::{Site, TASK, WAIT, outputs, read_until};
use crate::support::{Ran, signal, wait_for};

#[test]
fn an_image_or_a_program_that_is_not_there_is_named() {
    let site = need!(Site::kubernetes());
    // The cluster has no route to any registry, and this one is its own loopback.
    let missing = "127.0.0.1:1/stevo-test/missing:1";
    site.script("true", "");
    site.call(&["--image", missing]).fails(3, &["cannot pull the image", missing]);
    site.call(&["--staging-image", missing]).fails(3, &["cannot pull the image", "STEVO_STAGING_IMAGE"]);
    site.call(&["--staging-image", BARE]).fails(3, &["the staging container failed", "busybox"]);
    site.write(TASK, format!("image = '{BARE}'\ncommand = ['samtools']"));
    site.call(&[]).fails(1, &["could not start", "samtools"]);
    assert_eq!(site.namespace().leftovers(), "");
}

#[test]
fn a_pod_that_no_node_can_take_is_given_up() {
    let site = need!(Site::kubernetes());
    let ran = site.script("true", "").call(&["--cpu", "5000"]);
    ran.fails(3, &["waits for a node", "cannot be scheduled", "Insufficient cpu", "max_queued_time"]);
}

#[test]
fn a_pod_that_an_autoscaler_takes_up_late_is_waited_for() {
    waits_after_a_scale_up(need!(Site::kubernetes()), None, 3);
}

#[test]
fn a_pod_waits_for_a_node_that_was_ordered_for_an_earlier_one() {
    waits_after_a_scale_up(need!(Site::kubernetes()), Some("earlier"), 5);
}

/// Look number `looks` at the events comes after a pod that no autoscaler wants is given up.
fn waits_after_a_scale_up(site: Site, for_pod: Option<&str>, looks: usize) {
    let namespace = site.namespace();
    site.script("true", "pod_template.pod_spec.node_selector.pool = 'new'");
    let mut run = Ran::spawn(&mut site.command("run", &[]));
    read_until(&mut run, |line| line.contains("waits for a node"));
    let has_looked = |times| {
        std::thread::sleep(std::time::Duration::from_millis(200));
        (namespace.count("list events") >= times).then_some(())
    };
    wait_for("a first look at the events", || has_looked(1));
    let own = namespace.kubectl("get pods -o jsonpath={.items[0].metadata.name}");
    let pod = for_pod.unwrap_or(&own);
    namespace.apply(&format!(
        "apiVersion: v1\nkind: Event\nmetadata: {{ name: scaling }}\nreason: TriggeredScaleUp\n\
         involvedObject: {{ kind: Pod, name: {pod}, namespace: {} }}",
        namespace.name
    ));
    wait_for("a later look", || has_looked(looks));
    signal(&run, Signal::INT);
    Ran::wait(run).fails(130, &[]);
}

#[test]
fn a_volume_that_cannot_be_mounted_is_named() {
    let site = need!(Site::kubernetes());
    site.script("true", "secrets = [{ key = 'absent', mount = '/keys' }]");
    site.call(&[]).fails(2, &["the pod cannot start", "secret \"absent\" not found"]);
}

#[test]
fn inputs_that_the_pod_cannot_unpack_end_the_run_with_the_reason() {
    let site = need!(Site::kubernetes());
    // With its folders in the pod, this path is longer than Linux allows.
    let deep = vec!["d".repeat(250); 16].join("/");
    site.write(format!("dir/{deep}/f"), "").write("dir/large", vec![0; 64 << 20]);
    site.script("true", &format!("inputs = {{ {} = 'Dir' }}", "n".repeat(120)));
    site.call(&[&format!("{}=dir", "n".repeat(120))]).fails(3, &["cannot send the inputs", "tar: "]);
}

#[test]
fn rows_take_turns_within_a_quota_and_one_that_can_never_fit_is_refused() {
    let site = need!(Site::kubernetes());
    site.namespace().kubectl("create quota small --hard pods=2,requests.memory=1Gi");
    site.script("cp /var/inputs/n /var/outputs", "inputs = { n = 'int' }\noutputs = { n = 'int' }");
    let ran = Ran::of(&mut site.map("n\n1\n2\n3\n", &["--memory", "32Mi"]));
    assert_eq!(outputs(ran.exits(0, &["waits for room"]), "n"), [1, 2, 3]);
    site.call(&["n=1", "--memory", "2Gi"]).fails(3, &["exceeded quota: small", "requests.memory"]);
}

#[test]
fn each_missing_permission_is_named() {
    let site = need!(Site::kubernetes());
    let namespace = site.namespace();
    site.script("true", "");
    // From the last that a run needs to the first.
    for (rule, words) in [(2, "\"pods/log\""), (3, "\"jobs\""), (1, "\"pods/exec\""), (0, "\"pods\"")] {
        namespace.kubectl(&format!(
            r#"patch role stevo --type json -p [{{"op":"remove","path":"/rules/{rule}"}}]"#
        ));
        site.call(&[]).fails(3, &["forbidden", words, "has the Role"]);
        assert!(!namespace.leftovers().contains("job"));
    }
    assert_eq!(namespace.count("create pods"), 1, "a task ran whose outputs could not be fetched");
}

#[test]
fn a_row_whose_pod_is_deleted_or_evicted_runs_again_and_no_other_does() {
    let site = need!(Site::kubernetes());
    let namespace = site.namespace();
    // Told to stop, it claims success with half a result.
    let script =
        format!("trap 'exit 0' TERM; cd /var/outputs; printf half >o; {WAIT}; printf {{{{.inputs.n}}}} >o");
    site.script(&script, "inputs = { n = 'int' }\noutputs = { o = 'str' }");
    let map = Ran::spawn(&mut site.map("n\n1\n2\n3\n", &[]));

    let pods = namespace.running_tasks(3);
    namespace.let_go(&pods[0]);
    namespace.kubectl(&format!("delete pod {}", pods[1]));
    let eviction =
        format!(r#"{{"apiVersion":"policy/v1","kind":"Eviction","metadata":{{"name":"{}"}}}}"#, pods[2]);
    let path = format!("/api/v1/namespaces/{}/pods/{}/eviction", namespace.name, pods[2]);
    Ran::with_stdin(&mut namespace.command(&["create", "--raw", &path, "-f", "-"]), eviction).ok();
    let again =
        wait_for("new pods", || Some(namespace.running_tasks(2)).filter(|new| !new.contains(&pods[0])));
    again.iter().for_each(|pod| namespace.let_go(pod));

    assert_eq!(outputs(Ran::wait(map).exits(0, &["was deleted", "was evicted"]), "o"), ["1", "2", "3"]);
    assert_eq!(namespace.count("create pods"), 3 + 2);
}

#[test]
fn a_task_that_overfills_a_volume_is_evicted_and_not_started_again() {
    let site = need!(Site::kubernetes());
    site.script("head -c 30000000 /dev/zero >/tmp/big; sleep 900", "resources = { disk = '5Mi' }");
    site.call(&[]).fails(1, &["was evicted", "5Mi"]);
    assert_eq!(site.namespace().count("create pods"), 1);
}

#[test]
fn ctrl_c_removes_what_was_made() {
    let site = need!(Site::kubernetes());
    let map = Ran::spawn(&mut site.script("sleep 900", "inputs = { n = 'int' }").map("n\n1\n2\n", &[]));
    site.namespace().running_tasks(2);
    signal(&map, Signal::INT);
    Ran::wait(map).fails(130, &[]);
    // On a machine that is very busy, a pod may still be ending.
    let left = site.namespace().kubectl("get pods,jobs -o jsonpath={.items[*].metadata.name}");
    let ending = site
        .namespace()
        .kubectl("get pods -o jsonpath={.items[?(@.metadata.deletionTimestamp)].metadata.name}");
    assert_eq!(left, ending);
}

#[test]
fn a_task_outlasts_the_lease_only_while_stevo_lives() {
    let site = need!(Site::kubernetes());
    site.script("sleep 14; echo outlasted; sleep 900", "");
    let mut run = Ran::spawn(&mut site.command("run", &["--lease", "12s"]));
    read_until(&mut run, |line| line == "outlasted");
    signal(&run, Signal::KILL);
    assert!(site.namespace().leftovers().contains("pod/"));
    assert_eq!(Ran::wait(run).code, None);
    wait_for("the cluster to clean up", || {
        std::thread::sleep(std::time::Duration::from_secs(1));
        site.namespace().leftovers().is_empty().then_some(())
    });
}
