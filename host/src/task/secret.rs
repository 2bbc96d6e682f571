//! The secrets that a task asks for. Their values never pass through here.

use std::collections::HashSet;
use std::path::Path;

use serde::Serialize;

use super::Task;
use super::read::{is_variable_name, mount_point};
use crate::document::{Kind, Mismatch, Node};

/// A secret that the caller must give.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Secret {
    /// Its name.
    pub key: String,
    /// The group that it belongs to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// The variable that the task finds it in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub as_env_var: Option<String>,
    /// The folder under which the task finds it as a file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mount: Option<String>,
}

impl Secret {
    /// `[GROUP_]KEY` in upper case, with `_` for `-` and `.`. The caller gives the value by this name.
    pub fn id(&self) -> String {
        id(&self.group.iter().chain([&self.key]).map(String::as_str).collect::<Vec<_>>().join("_"))
    }

    /// The variable that the task finds it in, unless it is only a file.
    pub fn variable(&self) -> Option<String> {
        self.as_env_var.clone().or_else(|| self.mount.is_none().then(|| self.id()))
    }

    /// The file that the task finds it in: `<mount>/<group>/<key>`, the last two in lower case.
    pub fn file(&self) -> Option<String> {
        let group = self.group.as_ref().map(|group| format!("{group}/")).unwrap_or_default();
        Some(format!("{}/{}", self.mount.as_ref()?, (group + &self.key).to_lowercase()))
    }

    pub(super) fn read_list(node: &Node) -> Result<Vec<Self>, Mismatch> {
        if matches!(node.kind, Kind::List(_)) { node.items(Self::read) } else { Ok(vec![Self::read(node)?]) }
    }

    pub(super) fn read(node: &Node) -> Result<Self, Mismatch> {
        if !node.is_table() {
            return Ok(Self { key: name(node)?, group: None, as_env_var: None, mount: None });
        }
        let fields = node.fields(&["key", "group", "as_env_var", "mount"])?;
        let variable = |node: &Node| {
            Some(node.text()?)
                .filter(|name| is_variable_name(name))
                .ok_or_else(|| node.is_not("a variable's name"))
        };
        Ok(Self {
            key: fields.required("key", name)?,
            group: fields.optional("group", name)?,
            as_env_var: fields.optional("as_env_var", variable)?,
            mount: fields.optional("mount", mount_point)?,
        })
    }
}

impl Task {
    /// The secret that `name` means: `group/key`, its id, or a key that only one secret has.
    pub fn secret(&self, name: &str) -> Option<&Secret> {
        let wanted = id(name);
        let mut by_key = self.secrets.iter().filter(|secret| id(&secret.key) == wanted);
        let only = by_key.next().filter(|_| by_key.next().is_none());
        self.secrets.iter().find(|secret| secret.id() == wanted).or(only)
    }

    /// Refuses secrets that would land on each other, on a variable or in a data folder.
    pub(super) fn check_secrets(&self) -> Result<(), String> {
        let mut taken: HashSet<String> = self.env_vars.keys().cloned().collect();
        for secret in &self.secrets {
            let in_data = |file: &String| {
                [&self.input_data_dir, &self.output_data_dir]
                    .iter()
                    .any(|dir| Path::new(file).starts_with(dir))
            };
            if let Some(file) = secret.file().filter(in_data) {
                return Err(format!("would put `{file}` in a data folder"));
            }
            let mut places = secret.variable().into_iter().chain(secret.file());
            if let Some(place) = places.find(|place| !taken.insert(place.clone())) {
                return Err(format!("would set `{place}`, which is already set"));
            }
        }
        Ok(())
    }
}

fn id(name: &str) -> String {
    name.to_uppercase().replace(['-', '.', '/'], "_")
}

fn name(node: &Node) -> Result<String, Mismatch> {
    let text = node.text()?;
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-' | '.');
    if text.is_empty() || text.starts_with('.') || !text.chars().all(is_allowed) {
        return Err(node
            .mismatch("is not a secret's name")
            .hint("a name holds letters, digits, `_`, `-` and `.`"));
    }
    Ok(text)
}
