//! An API server that is away or busy.

use std::process::{Command, Stdio};

use rustix::process::Signal;

use super::cluster::holds;
use super::site::{Site, WAIT, numbered, outputs, read_until};
use crate::support::{Ran, signal, wait_for};

#[test]
fn a_restart_of_the_api_server_loses_no_row_and_no_log_line_and_repeats_none() {
    let site = need!(Site::whole_cluster());
    let namespace = site.namespace();
    site.script(
        &format!(
            "count=0; say() {{ count=$((count + 1)); echo $count; }}; \
             if [ {{{{.inputs.waits}}}} = yes ]; then {}; else sleep 2; fi; say; echo $count >/var/outputs/lines",
            WAIT.replace("do ", "do say; ")
        ),
        "inputs = { waits = 'str' }\noutputs = { lines = 'int' }",
    );
    let mut map = Ran::spawn(&mut site.map("waits\nno\nyes\nno\nno\nno\n", &["-j", "3"]));
    // By now one row has ended, one is printing, and the others are at any stage.
    wait_for("the fourth row's pod", || (namespace.count("create pods") > 3).then_some(()));
    wait_for("the second row's log", || {
        let log = site.run(&["logs", "last", "--row", "2"]);
        (log.stdout + &log.stderr).contains("1\n2\n").then_some(())
    });
    namespace.cluster.order("stop-api");
    read_until(&mut map, |line| line.contains("out of reach"));
    namespace.cluster.order("start-api");
    let run = site.run(&["runs", "last", "--json"]).json()["id"].take();
    let journal = site.home().join("runs").join(run.as_str().unwrap()).join("calls.jsonl");
    wait_for("the other rows", || (site.read(&journal).lines().count() == 4).then_some(()));
    namespace.let_go(&namespace.running_tasks(1)[0]);

    let lines = outputs(Ran::wait(map).ok(), "lines");
    assert_eq!([0, 2, 3, 4].map(|row| &lines[row]), [1; 4]);
    let log = site.run(&["logs", "last", "--row", "2"]);
    let expected: String = (1..=lines[1].as_u64().unwrap()).map(|line| format!("{line}\n")).collect();
    assert!((log.stdout.clone() + &log.stderr).ends_with(&expected), "{log}");
    let made = namespace.requests().into_iter().filter(|request| *request == ("create pods".to_owned(), 201));
    assert!(made.count() <= 5);
    assert_eq!(namespace.leftovers(), "");
}

#[test]
fn a_transfer_that_is_cut_starts_again_and_the_task_does_not() {
    let site = need!(Site::whole_cluster());
    let namespace = site.namespace();
    site.script(
        &format!("cp /var/inputs/cut /var/outputs/f; {WAIT}"),
        "inputs = { cut = 'File' }\noutputs = { f = 'File' }",
    );
    let text = numbered(8 << 20).repeat(16);
    site.write("f", &text);
    let run = Ran::spawn(&mut site.command("run", &["cut=f", "--out", "out"]));
    // Held still, stevo cannot finish a transfer before the server goes.
    let cut_once = |has_begun: &dyn Fn() -> bool| {
        wait_for("the transfer", || has_begun().then_some(()));
        signal(&run, Signal::STOP);
        namespace.cluster.order("stop-api");
        namespace.cluster.order("start-api");
        signal(&run, Signal::CONT);
    };
    cut_once(&|| namespace.cluster.has_in_a_volume("stevo-inputs/cut"));
    namespace.let_go(&namespace.running_tasks(1)[0]);
    cut_once(&|| holds(&site.home(), "received/outputs/f"));

    Ran::wait(run).ok();
    assert!(site.read("out/f") == text);
    assert_eq!(namespace.count("create pods"), 1);
    assert!(namespace.count("get pods/exec") >= 4);
}

#[test]
fn a_server_that_answers_429_is_asked_slowly_until_it_relents() {
    let site = need!(Site::kubernetes());
    let namespace = site.namespace();
    // This user gets one request at a time, and no queue.
    namespace.apply(
        "apiVersion: flowcontrol.apiserver.k8s.io/v1\nkind: PriorityLevelConfiguration\nmetadata: { name: none }\n\
         spec: { type: Limited, limited: { nominalConcurrencyShares: 0, borrowingLimitPercent: 0, limitResponse: { type: Reject } } }\n\
         ---\napiVersion: flowcontrol.apiserver.k8s.io/v1\nkind: FlowSchema\nmetadata: { name: throttled }\n\
         spec: { priorityLevelConfiguration: { name: none }, matchingPrecedence: 500, rules: [{\n\
           subjects: [{ kind: User, user: { name: throttled } }],\n\
           resourceRules: [{ verbs: [create], apiGroups: [''], resources: [pods], namespaces: ['*'] }] }] }",
    );
    let as_throttled = |mut command: Command| {
        Ran::spawn(command.env("KUBECONFIG", namespace.cluster.kubeconfig("throttled")).stdin(Stdio::piped()))
    };
    // A request whose body does not come keeps that one place.
    let path = format!("/api/v1/namespaces/{}/pods", namespace.name);
    let slow = as_throttled(namespace.command(&["create", "--raw", &path, "-f", "-"]));
    wait_for("the slow request", || (namespace.count("create pods") > 0).then_some(()));

    site.script("cp /var/inputs/n /var/outputs", "inputs = { n = 'int' }\noutputs = { n = 'int' }");
    let mut map = as_throttled(site.map("n\n1\n2\n3\n", &[]));
    read_until(&mut map, |line| line.contains("asks for fewer requests"));
    Ran::wait(slow);
    assert_eq!(outputs(Ran::wait(map).ok(), "n"), [1, 2, 3]);
    let refused = namespace.requests().iter().filter(|(_, status)| *status == 429).count();
    assert!((2..20).contains(&refused), "{refused} requests were refused");
}
