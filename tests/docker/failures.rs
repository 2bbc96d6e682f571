//! How a run fails, and what the image brings to it.

use serde_json::json;

use super::site::Site;
use crate::support::{Ran, files_in};

on_every_engine!(
    a_non_zero_exit_fails_with_its_evidence_and_is_never_cached,
    a_missing_output_is_named_with_what_was_written,
    an_error_file_fails_with_its_text,
    a_command_that_does_not_exist_is_the_tasks_failure,
    the_images_entrypoint_is_kept_unless_the_task_replaces_it,
    the_images_own_volume_keeps_its_content_and_can_be_written,
);

fn a_non_zero_exit_fails_with_its_evidence_and_is_never_cached(site: Site) {
    site.task(
        "echo 0 >O/n; echo f >O/f; echo $((6*7)) oops >&2; exit 3",
        "outputs = { n = 'int', f = 'File' }\ncache = 'auto'",
    );
    let ran = site.call(&["--quiet", "--out", "out"]);
    ran.fails(1, &["exited with code 3", "42 oops"]);
    let log = ran.stderr.lines().find_map(|line| line.split_once("its log is ")).unwrap().1;
    assert_eq!(site.read(log), "42 oops\n");
    assert_eq!(files_in(&site.home().join("cache")), [""; 0]);
    assert!(!site.path("out").exists());
}

fn a_missing_output_is_named_with_what_was_written(site: Site) {
    site.task("echo 1 >O/total.txt", "outputs = { total = 'int' }");
    site.call(&["-q"]).fails(1, &["output `total` is missing", "it wrote `total.txt`"]);
}

fn an_error_file_fails_with_its_text(site: Site) {
    site.task("echo 1 >O/n; echo bad sample >O/_ERROR", "outputs = { n = 'int' }");
    site.call(&["-q"]).fails(1, &["bad sample"]);
}

fn a_command_that_does_not_exist_is_the_tasks_failure(site: Site) {
    site.write("task.toml", format!("image = {:?}\ncommand = ['samtols']", site.image));
    site.call(&["-q"]).fails(1, &["cannot be run", "samtols"]);
}

fn the_images_entrypoint_is_kept_unless_the_task_replaces_it(mut site: Site) {
    site.derive("entrypoint", "ENTRYPOINT [\"echo\", \"image\"]\nCMD [\"default\"]");
    for (keys, said) in [
        ("command = ['a']\narguments = ['b']", "image a b"),
        ("command = []", "image default"),
        ("entrypoint = ['echo', 'task']\ncommand = []", "task"),
        ("entrypoint = []\ncommand = ['echo', 'alone']", "alone"),
    ] {
        let output = "outputs.said = { type = 'str', from = 'stdout', trim = true }";
        site.write("task.toml", format!("image = {:?}\n{keys}\n{output}", site.image));
        assert_eq!(site.call(&[]).json(), json!({ "said": said }));
    }
}

fn the_images_own_volume_keeps_its_content_and_can_be_written(mut site: Site) {
    site.derive("volume", "COPY Dockerfile /data/\nVOLUME /data");
    site.task("touch /data/new && echo $(ls /data) >O/o", "outputs.o = 'str'");
    assert_eq!(site.call(&[]).json(), json!({"o": "Dockerfile new\n"}));
}

#[test]
fn a_value_stays_text_under_an_entrypoint_that_is_a_shell() {
    let mut site = need!(Site::local());
    site.derive("shell-entrypoint", r#"ENTRYPOINT ["sh", "-c"]"#);
    let keys = "command = ['printf %s {{.inputs.s}} >/var/outputs/o']\ninputs.s = 'str'\noutputs.o = 'str'";
    site.write("task.toml", format!("image = {:?}\n{keys}", site.image));
    let text = "5' UTR; $(echo no) \"*\"";
    assert_eq!(site.call(&[&format!("s={text}")]).json(), json!({ "o": text }));
}

#[test]
fn an_unreachable_engine_is_named_with_the_remedy() {
    let site = Site::without_engine();
    site.shell_task("task.toml", "stevo-test/none", "true", "");
    let stale = site.path("stale.sock");
    drop(std::os::unix::net::UnixListener::bind(&stale).unwrap());
    for socket in [site.path("missing.sock"), stale] {
        let host = format!("unix://{}", socket.display());
        Ran::of(site.command(&[]).env("DOCKER_HOST", &host)).fails(3, &[&host, "start Docker or Podman"]);
    }
}
