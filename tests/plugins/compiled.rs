//! The cache of compiled plugins.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::json;

use super::{bare_plugin, read};
use crate::support::{Project, Ran, signal, wait_for};

fn project() -> Project {
    let project = Project::new();
    project.write("plugins/p.wasm", read("examples/plugins/lines.wasm")).write("x", "@r\nG\n+\nI\n");
    project
}

/// With a cache of the project's own.
fn stevo(project: &Project, arguments: &[&str]) -> Command {
    let mut command = project.stevo(arguments);
    command.arg("-v").env("STEVO_CACHE_DIR", project.path("cache"));
    command
}

fn call(project: &Project) -> Command {
    stevo(project, &["plugin", "call", "lines", "x"])
}

#[track_caller]
fn compilations(ran: &Ran) -> usize {
    assert_eq!(ran.json(), json!(["@r", "G", "+", "I"]));
    ran.stderr.matches("compiling").count()
}

fn compiled(project: &Project) -> Vec<PathBuf> {
    let files =
        project.path("cache/compiled").read_dir().into_iter().flatten().map(|entry| entry.unwrap().path());
    files.filter(|path| path.extension().is_some_and(|extension| extension == "cwasm")).collect()
}

#[test]
fn many_processes_fill_the_cache_at_once_and_damage_to_it_heals() {
    let project = project();
    let children: Vec<_> = (0..4).map(|_| Ran::spawn(&mut call(&project))).collect();
    assert!(children.into_iter().map(|child| compilations(&Ran::wait(child))).sum::<usize>() > 0);
    assert_eq!(compilations(&Ran::of(&mut call(&project))), 0);

    let [file] = &compiled(&project)[..] else { panic!("one plugin was compiled") };
    let mut code = fs::read(file).unwrap();
    let middle = code.len() / 2;
    code[middle] ^= 0xff;
    for damaged in [&code[..], &code[..middle]] {
        fs::write(file, damaged).unwrap();
        assert_eq!(compilations(&Ran::of(&mut call(&project))), 1);
        assert_eq!(compilations(&Ran::of(&mut call(&project))), 0);
    }
}

#[test]
fn a_cache_that_others_can_write_to_is_not_used() {
    let project = Project::new();
    project.write("p.wasm", bare_plugin("0.1.0", "")).write("cache/other", "");
    for (mode, kept) in [(0o777, 0), (0o700, 1)] {
        fs::set_permissions(project.path("cache"), fs::Permissions::from_mode(mode)).unwrap();
        Ran::of(&mut stevo(&project, &["plugin", "add", "p.wasm"])).ok();
        assert_eq!(compiled(&project).len(), kept);
    }
}

#[test]
fn a_replaced_file_takes_effect_on_the_next_run() {
    let project = project();
    let call = |name| project.run(&["plugin", "call", name, "x"]);
    assert_eq!(call("lines").json()[1], "G");
    let file = project.path("plugins/p.wasm");
    let modified = file.metadata().unwrap().modified().unwrap();
    project.write(&file, read("examples/plugins/fastq.wasm"));
    fs::File::open(&file).unwrap().set_modified(modified).unwrap();
    assert_eq!(call("fastq").json()["reads"], 1);
    call("lines").fails(2, &["`lines` is neither"]);
}

#[test]
fn a_plugin_whose_offers_are_known_is_not_compiled_until_it_is_used() {
    let project = project();
    project.write("plugins/unused.wasm", bare_plugin("0.1.0", ""));
    project.write("plugins/looping.wasm", bare_plugin("0.1.0", "(loop (br 0))"));
    // Offers are remembered once the file has been left alone for a moment.
    wait_for("a call that compiles only its own plugin", || {
        let _ = fs::remove_dir_all(project.path("cache/compiled"));
        (compilations(&Ran::of(&mut call(&project))) == 1).then_some(())
    });
    assert_eq!(compiled(&project).len(), 1);
    Ran::of(&mut stevo(&project, &["plugin", "list"])).exits(0, &["looping.wasm", "time limit of 3s"]);
}

#[test]
fn a_stalled_machine_does_not_make_a_good_plugin_broken() {
    let project = Project::new();
    let count = "(local i32) (loop (br_if 0 (i32.ne (i32.const 500000000)
        (local.tee 0 (i32.add (local.get 0) (i32.const 1))))))";
    project.write("slow.wasm", bare_plugin("0.1.0", count));
    let child = Ran::spawn(&mut stevo(&project, &["plugin", "add", "slow.wasm"]));
    wait_for("the plugin to be compiled", || compiled(&project).pop());
    std::thread::sleep(Duration::from_millis(50));
    signal(&child, Signal::STOP);
    std::thread::sleep(Duration::from_millis(3500));
    signal(&child, Signal::CONT);
    Ran::wait(child).ok();
}

#[test]
fn a_task_that_names_only_bundled_plugins_opens_no_other() {
    let project = Project::new();
    project.write("task.toml", "image = 'a'\noutputs = { o = 'csv' }").preview(&[]);
    // No cache can hold it yet, since it has this project's name in it.
    let mut unseen = bare_plugin("0.1.0", "");
    unseen.extend(project.path("").as_os_str().as_encoded_bytes());
    project.write("plugins/unseen.wasm", unseen);
    let ran = project.run(&["run", "task.toml", "--dry-run", "-v"]);
    assert!(!ran.ok().stderr.contains("compiling"), "{ran}");
    project.run(&["plugin", "list", "-v"]).exits(0, &["compiling"]);
}
