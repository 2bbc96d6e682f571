//! A result that may have been cut short, or made from inputs that changed, fails and is never reused.

use super::{map, overwrite_unseen};
use crate::docker::private::root;
use crate::docker::site::{LARGE, Site};
use crate::support::{Ran, after, wait_for, wrapped};

#[test]
fn an_input_that_changes_while_the_task_runs_fails_the_call() {
    let site = need!(Site::local());
    let edits: [&dyn Fn(); 4] = [
        &|| _ = site.write("d/new", ""),
        &|| std::fs::remove_file(site.path("d/f")).unwrap(),
        &|| _ = site.write("d/f", "first"),
        &|| overwrite_unseen(&site.path("d/f"), b'F'),
    ];
    let keys = "inputs = { d = 'Dir', gate = 'Dir' }\ncache.ignored_inputs = ['gate']";
    site.task("echo waiting; until test -e I/gate/open; do sleep 0.05; done", keys);
    for edit in edits {
        let _ = std::fs::remove_file(site.write("d/f", "first").write("gate/shut", "").path("gate/open"));
        let task = site.start(&["d=d", "gate=gate"]);
        std::thread::sleep(std::time::Duration::from_millis(30));
        edit();
        site.write("gate/open", "");
        Ran::wait(task).fails(1, &["input `d` changed while the task ran"]);
    }
    site.write("d/f", "first");
    assert!(!site.call(&["d=d", "gate=gate", "--resume"]).ok().stderr.contains("cached result"));
}

#[test]
fn the_commands_own_output_and_store_are_no_change_to_a_dir_that_holds_them() {
    let site = Site::without_engine();
    site.wasi("echo words", "inputs.d = 'Dir'");
    Ran::of(&mut after("exec 2>log", &site.command(&["d=.."]))).ok();
}

#[test]
fn an_input_that_all_rows_share_is_hashed_once_though_each_links_it() {
    let site = Site::without_engine();
    site.write("shared/large", vec![0; LARGE]).write("shared/small", "x");
    site.wasi("sleep 0.03", "inputs = { n = 'int', shared = 'Dir' }");
    // A hash is remembered only once the clock has moved on from the file's last change.
    wait_for("the clock", || {
        (site.path("shared/small").metadata().ok()?.modified().ok()?.elapsed().ok()?.as_millis() > 50)
            .then_some(())
    });
    let ran = map(&site, "n 1 2 3 4 5 6", &["shared=shared", "-vv"]);
    assert_eq!(
        ["shared/large\n", "shared/small\n"].map(|file| ran.ok().stderr.matches(file).count()),
        [1, 1]
    );
}

#[test]
fn a_disk_that_ran_out_of_space_or_inodes_fails_the_call_though_it_has_room_again() {
    need!(root());
    let site = Site::without_engine();
    std::fs::create_dir(site.path("small")).unwrap();
    site.wasi("echo waiting ; sleep 2", "");
    for (size, fill) in
        [("size=4m", "cat /dev/zero >small/fill"), ("nr_inodes=100", "touch $(seq -f small/fill%g 100)")]
    {
        let script = format!(
            r#"mount -t tmpfs -o {size} tmpfs small; "$@" & until grep -qrs waiting small/runs/*/logs; do sleep 0.01; done
               {fill}; sleep 0.5; rm small/fill*; wait $!"#
        );
        let mut command = site.command(&["--timeout", "600"]);
        command.env("STEVO_HOME", site.path("small"));
        Ran::of(&mut wrapped(&["unshare", "--mount", "sh", "-c", &script, "sh"], &command))
            .fails(3, &["the disk that holds", "full"]);
    }
}

#[test]
fn an_entrypoint_that_takes_the_command_is_shown_and_named_when_nothing_was_written() {
    let mut site = need!(Site::local());
    site.derive("shell-entrypoint", r#"ENTRYPOINT ["/bin/sh", "-c"]"#);
    let words = ["$ /bin/sh -c sh -c", "wrote nothing", "ENTRYPOINT", "`entrypoint = []`"];
    site.task("echo 1 >O/n", "outputs.n = 'int'").call(&[]).fails(1, &words);
    site.task("echo 1 >O/a.txt", "outputs.parts = { type = 'list[File]', glob = '*.txt' }")
        .call(&[])
        .exits(0, &words);
}
