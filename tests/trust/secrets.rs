//! A secret reaches the task, and nothing that stevo shows or keeps.

use serde_json::json;

use crate::docker::on_every_engine;
use crate::docker::site::Site;
use crate::support::{Ran, files_in};

on_every_engine!(secrets_arrive_as_variables_and_files_and_are_masked);

const VALUE: &str = "hunter2-\"swordfish\"";
const KEY_FILE: &str = "-----BEGIN-----\nswordfish-line-one\nswordfish-line-two\n";

fn call(site: &Site, args: &[&str]) -> Ran {
    Ran::of(site.command(args).env("STEVO_SECRET_TOKEN", VALUE).env("STEVO_SECRET_DB_PASS_WORD", VALUE))
}

#[track_caller]
fn assert_nowhere(site: &Site, ran: &Ran) {
    assert!(!format!("{}{}", ran.stdout, ran.stderr).contains("swordfish"), "{ran}");
    for file in files_in(&site.home()) {
        let content = std::fs::read(site.home().join(&file)).unwrap();
        assert!(!String::from_utf8_lossy(&content).contains("swordfish"), "{file}");
    }
}

fn secrets_arrive_as_variables_and_files_and_are_masked(site: Site) {
    site.write("key.pem", KEY_FILE).task(
        "echo a $TOKEN b; echo $PASS >&2; sed 's/^/> /' /run/keys/tls/key; echo ${#TOKEN} ${#PASS} $(wc -c </run/keys/tls/key) >O/o",
        "secrets = ['token', { group = 'db', key = 'pass-word', as_env_var = 'PASS' }, { group = 'tls', key = 'key', mount = '/run/keys' }]\n\
         user = 'worker'\ncache = 'auto'\noutputs.o = 'str'",
    );
    let ran = call(&site, &["-vv", "--secret", "key=@key.pem"]);
    assert_eq!(ran.json()["o"], format!("{0} {0} {1}\n", VALUE.len(), KEY_FILE.len()));
    assert_nowhere(&site, &ran);
    assert_eq!(site.run(&["logs", "last"]).stdout, "a *** b\n> ***\n> ***\n> ***\n");
}

#[test]
fn a_wasi_task_gets_both_kinds() {
    let site = Site::without_engine();
    site.wasi(
        "getenv TOKEN O/a ; copy /keys/db/pass-word O/b",
        "secrets = ['token', { group = 'db', key = 'pass-word', mount = '/keys' }]\noutputs = { a = 'str', b = 'str' }",
    );
    assert_eq!(call(&site, &[]).json(), json!({"a": VALUE, "b": VALUE}));
    assert_nowhere(&site, &site.run(&["runs", "last", "--json"]));
}

#[test]
fn no_dry_run_or_message_holds_a_secret() {
    let site = Site::without_engine();
    let keys = "secrets = ['token']\noutputs.n = 'int'";
    let ran = call(site.wasi("echo", keys), &["--dry-run"]);
    assert_eq!(ran.json()["env"], json!({"TOKEN": "***"}));
    assert_nowhere(&site, &ran);
    for steps in ["getenv TOKEN -2 ; exit 1", "getenv TOKEN O/n", "getenv TOKEN O/_ERROR"] {
        let ran = call(site.wasi(steps, keys), &["-vv", "--retries", "1"]);
        ran.fails(1, &["***"]);
        // What a failed task wrote is kept as it is, for its author to look at.
        let kept = format!("runs/{}/kept", site.last_record()["id"].as_str().unwrap());
        let _ = std::fs::remove_dir_all(site.home().join(kept));
        assert_nowhere(&site, &ran);
    }
    assert_nowhere(&site, site.call(&["--secret", "token=swordfish"]).fails(2, &["@FILE"]));
}

#[test]
fn a_plugin_that_cuts_or_escapes_what_it_refuses_shows_no_part_of_a_secret() {
    let site = Site::without_engine();
    let long = "a-long-sentence-after-which-the-message-is-cut:";
    for (ty, file, content) in [
        ("csv", "o", format!("n\n{VALUE}\n")),
        ("csv", "o", format!("n\n\"{}\"\n", VALUE.replace('"', "\"\""))),
        ("csv", "o", format!("n\n{long}{VALUE}\n")),
        ("jsonl", "o", json!({ "n": format!("{long}{VALUE}") }).to_string()),
        ("csv", "outputs.json", format!("{{{VALUE:?}: 1, {VALUE:?}: 2}}")),
    ] {
        site.write("f", content).wasi(
            &format!("copy I/f O/{file}"),
            &format!("secrets = ['token']\ninputs.f = 'File'\noutputs.o = {{ type = '{ty}', options.columns.n = 'int' }}"),
        );
        let ran = call(&site, &["f=f"]);
        for shown in [ran.fails(1, &["***"]), &site.run(&["runs", "last", "--json"])] {
            assert!(!shown.to_string().contains("hunter2"), "{shown}");
        }
    }
}

#[test]
fn a_cell_that_is_cut_short_in_a_message_shows_no_start_of_a_secret() {
    let (site, secret) = (Site::without_engine(), "swordfish".repeat(20));
    site.wasi("echo", "secrets = ['token']\ninputs.n = 'int'");
    let mut map = site.stevo(&["map", "task.toml", "-"]);
    let ran = Ran::with_stdin(map.env("STEVO_SECRET_TOKEN", &secret), format!("n\nsee {secret}\n"));
    assert_nowhere(&site, ran.exits(1, &["\"see ***\"…"]));
}

#[test]
fn a_result_that_holds_a_secret_is_not_cached() {
    let site = Site::without_engine();
    for (index, ty) in ["str", "File"].into_iter().enumerate() {
        site.wasi("getenv TOKEN O/o", &format!("secrets = ['token']\ncache = 'auto'\noutputs.o = '{ty}'"));
        call(&site, &["--out", &index.to_string()]).exits(0, &["not cached: it holds a secret"]);
        assert_nowhere(&site, &site.run(&["runs"]));
    }
}

#[test]
fn a_task_file_cannot_take_a_variable_that_the_caller_did_not_give() {
    let site = Site::without_engine();
    site.wasi("getenv AWS_KEY -", "secrets = ['aws-key']");
    let ran = Ran::of(site.command(&[]).env("AWS_KEY", VALUE));
    assert_nowhere(&site, ran.fails(2, &["STEVO_SECRET_AWS_KEY", "--secret aws-key"]));
    Ran::of(site.command(&["--secret", "aws-key"]).env("AWS_KEY", VALUE)).exits(0, &["***"]);
}
