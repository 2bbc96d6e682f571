//! Several tasks in one library session.

use std::process::Command;

use stevo::{Config, RunOptions, Runner, Session, Task, Value};

use super::site::Site;
use crate::support::Ran;

/// Set to the project's folder when the test runs itself as the embedder.
const FOLDER_VARIABLE: &str = "STEVO_TEST_EMBEDDER_FOLDER";
const TASKS: [&str; 2] = ["first", "second"];

#[test]
fn tasks_share_one_client_and_keep_their_own_containers_and_secrets() {
    if let Ok(folder) = std::env::var(FOLDER_VARIABLE) {
        return call_each_task(&folder);
    }
    let site = need!(Site::relayed());
    for name in TASKS {
        let script = format!("wc -c < /etc/flyte/secrets/{name} > /var/outputs/bytes");
        let keys =
            format!("outputs.bytes = 'int'\nsecrets = [{{ key = '{name}', mount = '/etc/flyte/secrets' }}]");
        site.shell_task(&format!("{name}.toml"), &site.image, &script, &keys);
    }
    // Only the environment can point the library at the relay, and that takes a process of its own.
    let mut embedder = Command::new(std::env::current_exe().unwrap());
    embedder.args(["--exact", std::thread::current().name().unwrap()]).env(FOLDER_VARIABLE, site.path(""));
    embedder.envs(site.stevo(&[]).get_envs().filter_map(|(name, value)| Some((name, value?))));
    Ran::of(&mut embedder).ok();

    let requests = site.relay().take_requests();
    let counts = ["/info ", "/_ping HTTP/1.0"].map(|request| requests.matches(request).count());
    assert_eq!(counts, [1, 1], "{requests}");
}

fn call_each_task(folder: &str) {
    let (config, mut options) = (Config::from_env().unwrap(), RunOptions::default());
    let runners = TASKS.map(|name| {
        let task = Task::load(format!("{folder}/{name}.toml")).unwrap();
        options.secrets.set(&task.secrets[0], name);
        Runner::new(task, &config).unwrap()
    });
    let session = Session::open(&config, &options, None).unwrap();
    for _ in 0..2 {
        let calls = runners.each_ref().map(|runner| session.call(runner.plan(&runner.inputs()).unwrap()));
        let bytes = calls.map(|call| call.wait().unwrap().outputs["bytes"].clone());
        assert_eq!(bytes, [Value::Int(5), Value::Int(6)]);
    }
    session.close().unwrap();
}
