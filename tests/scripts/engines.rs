//! A script, its exit codes and its retries are the same on every container engine.

use serde_json::json;

use crate::docker::on_every_engine;
use crate::docker::site::Site;
use crate::support::{Project, Ran};

on_every_engine!(a_script_runs_alike);

fn a_script_runs_alike(site: Site) {
    check_script(&site, &site.image, |args| site.call(args));
}

/// `call` runs the project's `task.toml` on the engine.
pub fn check_script(project: &Project, image: &str, call: impl Fn(&[&str]) -> Ran) {
    // Docker may never report a kill that the exit follows at once.
    let script = "dd if=/dev/zero of=/dev/null bs=40M count=1 || sleep 1
                  mkdir ~/.cache
                  cat {{.inputs.text}} > copy
                  echo {{.inputs.word}} $PWD $STEVO_MEMORY_BYTES
                  false | cat
                  echo unreached";
    let keys = "user = '4321'
                resources.memory = '32Mi'
                success_codes = [1]
                retries = { count = 1, on = ['out-of-memory'], memory_factor = 3 }
                inputs = { text = 'File', word = 'str' }
                outputs = { copy = 'str', said = { type = 'str', from = 'stdout' } }";
    project.script_task("task.toml", image, script, keys).write("my text", "content");
    assert_eq!(
        call(&["text=my text", "word=it's $$ $(HOME)"]).exits(0, &["its limit is 32Mi"]).json(),
        json!({"copy": "content", "said": format!("it's $$ $(HOME) /var/outputs {}\n", 96 << 20)})
    );
}
