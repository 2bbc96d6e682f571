//! What flytekit 1 spelt otherwise, and the hints that give our spelling.

use super::Task;
use crate::document::{Fields, Kind, Mismatch, Node};

const KEYS: [(&str, &str); 5] = [
    ("environment", "write `env_vars`"),
    ("requests", r#"write `resources = { cpu = 1, memory = "1Gi" }`, with [request, limit] for both"#),
    ("limits", r#"write `resources = { cpu = 1, memory = "1Gi" }`, with [request, limit] for both"#),
    ("metadata", "write `cache`, `retries`, `timeout` and `interruptible` as keys of the task itself"),
    ("ephemeral_storage", "write `disk` in `resources`"),
];

const TYPES: [(&str, &str); 2] = [("flytefile", "File"), ("flytedirectory", "Dir")];

/// The same as [`Node::fields`], with our spelling as the hint for a key of flytekit's.
pub(super) fn fields<'a>(node: &'a Node, known: &[&str]) -> Result<Fields<'a>, Mismatch> {
    node.fields(known).map_err(|mismatch| {
        let Kind::Table(entries) = &node.kind else { return mismatch };
        let unknown = entries.iter().find(|entry| !known.contains(&entry.key.as_str()));
        match KEYS.iter().find(|(key, _)| unknown.is_some_and(|entry| entry.key == *key)) {
            Some((key, ours)) => mismatch.hint(format!("`{key}` is flytekit 1's spelling: {ours}")),
            None => mismatch,
        }
    })
}

/// Our name for a type of flytekit's, if `spelling` has one.
pub(crate) fn type_hint(spelling: &str) -> Option<String> {
    let spelling = spelling.to_lowercase();
    let (_, ours) = TYPES.iter().find(|(theirs, _)| spelling.contains(theirs))?;
    Some(format!("that is flytekit 1's name for the type: write `{ours}`"))
}

impl Task {
    /// A line for each of flytekit's default folders that the command names, though it is not the task's.
    pub(crate) fn flytekit_folders(&self) -> impl Iterator<Item = String> {
        let folders = [
            ("/var/flyte/inputs", "input_data_dir", &self.input_data_dir),
            ("/var/flyte/outputs", "output_data_dir", &self.output_data_dir),
        ];
        let is_named = |folder: &str| self.template().chain(&self.script).any(|word| word.contains(folder));
        let stray = folders
            .into_iter()
            .filter(move |(theirs, _, ours)| !ours.starts_with(theirs) && is_named(theirs));
        stray.map(|(theirs, key, ours)| {
            format!("{theirs} is flytekit 1's folder, and this task's is {ours}: write that, or set `{key}`")
        })
    }
}
