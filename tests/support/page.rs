//! Follows a page of the docs as a reader would.
//!
//! A `console` block is commands, each after `$ `, with lines that it prints, where `…` stands for
//! any text. A block whose fence has `file=NAME` is that file.

use std::process::Command;

use super::{Project, Ran, repo, stdout_of};

/// Runs every command on `page` in a project that has a copy of `examples/`. Each of `stand_ins`
/// replaces a text, such as a public image's name, on the page and in the examples' task files.
pub fn follow(page: &str, project: &Project, stand_ins: &[(&str, &str)], shell: impl Fn(&str) -> Command) {
    let adapt = |text: String| stand_ins.iter().fold(text, |text, (from, to)| text.replace(from, to));
    stdout_of(Command::new("cp").arg("-R").arg(repo("examples")).arg(project.path("")));
    for entry in walkdir::WalkDir::new(project.path("examples")).max_depth(2).into_iter().flatten() {
        if entry.path().extension().is_some_and(|extension| extension == "toml") {
            project.write(entry.path(), adapt(project.read(entry.path())));
        }
    }

    let mut commands = 0;
    for (fence, body) in blocks(&adapt(project.read(repo(page)))) {
        if let Some((_, file)) = fence.split_once(" file=") {
            project.write(file, body);
        } else if fence == "console" {
            for step in format!("\n{body}").split("\n$ ").skip(1) {
                let (command, printed) = step.split_once('\n').unwrap_or((step, ""));
                check(&Ran::of(&mut shell(command)), command, printed);
                commands += 1;
            }
        }
    }
    assert!(commands > 0, "{page} shows no command");
}

/// Each fenced block, with the words after its opening fence.
pub fn blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap())
}

fn check(ran: &Ran, command: &str, printed: &str) {
    assert_eq!(ran.code == Some(0), !printed.starts_with("error"), "{command}\n{ran}");
    for line in printed.lines() {
        let pattern = line.split('…').map(regex::escape).collect::<Vec<_>>().join(".*");
        let pattern = regex::Regex::new(&format!("(?m)^{pattern}$")).unwrap();
        assert!(
            pattern.is_match(&ran.stdout) || pattern.is_match(&ran.stderr),
            "{command}\nlacks {line}\n{ran}"
        );
    }
}
