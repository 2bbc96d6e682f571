//! The manual, `--help` and the schema stay true. The pages that need a compiler, a Flyte server or
//! a cluster are followed beside the other tests that do.

mod layers;
mod schema;

use std::path::PathBuf;

use crate::support::{Project, files_in, image, page, repo};

/// The pages that tests name, as literals, in their calls of `follow`.
fn followed() -> Vec<PathBuf> {
    let call = regex::Regex::new(r#"(?m)^ *(?:\w+::)*follow\(\s*"([^"]+)""#).unwrap();
    let mut pages = Vec::new();
    for file in files_in(&repo("tests")).iter().filter(|file| file.ends_with(".rs")) {
        let source = std::fs::read_to_string(repo("tests").join(file)).unwrap();
        pages.extend(call.captures_iter(&source).map(|found| repo(&found[1])));
    }
    pages
}

fn pages() -> impl Iterator<Item = (PathBuf, String)> {
    let docs = repo("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let pages = docs.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    pages
        .chain(["README.md", "ARCHITECTURE.md"].map(repo))
        .map(|path| (path.clone(), std::fs::read_to_string(path).unwrap()))
}

fn follow(name: &str, stand_ins: &[(&str, &str)]) {
    let project = Project::new();
    page::follow(name, &project, stand_ins, |command| project.shell(command));
}

#[test]
fn the_pages_that_need_no_engine_do_what_they_say() {
    follow("docs/cache.md", &[]);
    follow("docs/task-file.md", &[]);
    follow("docs/types.md", &[]);
}

#[test]
fn the_pages_that_need_docker_do_what_they_say() {
    let (busybox, debian) = (need!(image::busybox()), format!("{:?}", need!(image::debian())));
    let stand_ins = [
        ("alpine:3", &*busybox),
        ("{ dockerfile = \"Dockerfile\" }", &debian),
        ("cargo run --release --", "stevo"),
    ];
    follow("README.md", &stand_ins);
    follow("docs/map.md", &stand_ins);
    follow("docs/running.md", &stand_ins);
}

#[test]
fn every_stevo_command_in_the_docs_is_in_a_block_that_a_test_follows() {
    let followed = followed();
    for (path, text) in pages() {
        let is_followed = followed.contains(&path);
        for (fence, body) in page::blocks(&text) {
            let shows_command = fence == "console" || body.lines().any(|line| line.starts_with("stevo "));
            assert!(!shows_command || (is_followed && fence == "console"), "{}:\n{body}", path.display());
        }
    }
}

#[test]
fn every_link_in_the_docs_leads_somewhere() {
    let link = regex::Regex::new(r"\]\(([^)#:]+)[#)]").unwrap();
    for (path, text) in pages() {
        for (_, [target]) in link.captures_iter(&text).map(|found| found.extract()) {
            assert!(path.with_file_name(target).exists(), "{} links to {target}", path.display());
        }
    }
}

#[test]
fn every_command_has_help_with_an_example() {
    let project = Project::new();
    let mut pending = vec![Vec::<String>::new()];
    let mut seen = 0;
    while let Some(command) = pending.pop() {
        let help = project.run(&command.iter().map(String::as_str).chain(["--help"]).collect::<Vec<_>>());
        let (_, examples) = help.ok().stdout.split_once("\nExample").unwrap_or_else(|| panic!("{help}"));
        assert!(examples.contains(&format!("stevo {}", command.join(" "))), "{help}");
        let listed = help.stdout.split_once("\nCommands:\n").map_or("", |(_, rest)| rest);
        let names =
            listed.lines().map_while(|line| line.split_whitespace().next()).filter(|name| *name != "help");
        pending.extend(names.map(|name| [&command[..], &[name.to_owned()]].concat()));
        seen += 1;
    }
    assert!(seen > 20, "{seen}");
}

#[test]
fn bash_completes_commands_and_options() {
    let project = Project::new();
    project.write("completions", &project.run(&["completions", "bash"]).ok().stdout);
    let complete = r#"source ./completions; COMP_WORDS=(stevo "$@"); COMP_CWORD=$#
                      _stevo stevo "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}""#;
    for (typed, completed) in [(&["doc"][..], "doctor\n"), (&["map", "--res"], "--resume\n")] {
        let mut bash = project.command("bash");
        assert_eq!(
            crate::support::Ran::of(bash.args(["-c", complete, "bash"]).args(typed)).ok().stdout,
            completed
        );
    }
}
