//! Changes to a task that hold for one use of it.

use std::path::{Path, PathBuf};

use super::read::{count, is_variable_name, network, word};
use super::timing::positive_duration;
use super::{Allowance, CacheBehavior, Gpu, Image, Secret, Task};
use crate::document::{Kind, Mismatch, Node, parse_json};
use crate::error::{Error, OnPath, Result};

/// Changes to a task, spelt as in a task file. Each changes its own key and keeps the rest.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    /// An image's name, or the path of a `.wasm`.
    pub image: Option<String>,
    /// Cores, such as `500m` or `[1, 2]`.
    pub cpu: Option<String>,
    /// Memory, such as `4Gi`.
    pub memory: Option<String>,
    /// GPUs, such as `1` or `T4:2`.
    pub gpu: Option<String>,
    /// Attempts after the first.
    pub retries: Option<String>,
    /// The time for each attempt.
    pub timeout: Option<String>,
    /// Variables to add or replace.
    pub env: Vec<(String, String)>,
    /// Secrets to add, as `key` or `group/key`, unless the task has them.
    pub secrets: Vec<String>,
    /// The name to show in lists.
    pub short_name: Option<String>,
    /// The network to join. Only this gives a task `host`, or another container's as `container:NAME`.
    pub network: Option<String>,
    /// Folders that the task file may name besides its own, as for a Dockerfile.
    pub allow_read: Vec<PathBuf>,
    /// Turns the cache off.
    pub no_cache: bool,
}

impl Task {
    /// A copy of the task with `overrides` applied.
    pub fn overridden(&self, overrides: &Overrides) -> Result<Self> {
        let mut task = self.clone();
        match &overrides.image {
            Some(path) if path.to_lowercase().ends_with(".wasm") => {
                task.image = Image::Wasm(std::path::absolute(path).on_given_path("find", Path::new(path))?);
            }
            name => set(&mut task.image, "image", name, |node| Image::read(node, Path::new(".")))?,
        }
        let resources = &mut task.resources;
        set(&mut resources.cpu, "cpu", &overrides.cpu, |node| Allowance::cores(node).map(Some))?;
        set(&mut resources.memory, "memory", &overrides.memory, |node| Allowance::bytes(node).map(Some))?;
        set(&mut resources.gpu, "gpu", &overrides.gpu, Gpu::read)?;
        set(&mut task.retries.count, "retries", &overrides.retries, |node| count(node, 0))?;
        set(&mut task.timeout.max_runtime, "timeout", &overrides.timeout, |node| {
            positive_duration(node).map(Some)
        })?;
        set(&mut task.short_name, "short-name", &overrides.short_name, |node| word(node).map(Some))?;
        set(&mut task.network, "network", &overrides.network, network)?;
        set(&mut task.grants.network, "network", &overrides.network, network)?;
        for folder in &overrides.allow_read {
            task.grants.folders.push(std::path::absolute(folder).on_given_path("find", folder)?);
        }
        for (name, value) in &overrides.env {
            if !is_variable_name(name) || value.contains('\0') {
                return Err(Error::request(format!("`{name}` cannot be set as a variable")));
            }
            task.env_vars.insert(name.clone(), value.clone());
        }
        for name in &overrides.secrets {
            if task.secret(name).is_none() {
                task.secrets.push(named_secret(name).map_err(|mismatch| refusal(mismatch, "secret"))?);
            }
        }
        if overrides.no_cache {
            task.cache.behavior = CacheBehavior::Disable;
        }
        task.check_secrets().map_err(|message| Error::request(format!("the task's secrets {message}")))?;
        Ok(task)
    }
}

fn set<T>(
    field: &mut T,
    flag: &str,
    text: &Option<String>,
    read: impl FnOnce(&Node) -> Result<T, Mismatch>,
) -> Result<()> {
    let Some(text) = text else { return Ok(()) };
    let pair = text.starts_with('[').then(|| parse_json(text).ok()).flatten();
    let node = pair.unwrap_or_else(|| Node::unplaced(Kind::Text(text.clone())));
    *field = read(&node).map_err(|mismatch| refusal(mismatch, flag))?;
    Ok(())
}

fn named_secret(name: &str) -> Result<Secret, Mismatch> {
    let read = |text: &str| Secret::read(&Node::unplaced(Kind::Text(text.to_owned())));
    match name.split_once('/') {
        Some((group, key)) => Ok(Secret { group: Some(read(group)?.key), ..read(key)? }),
        None => read(name),
    }
}

fn refusal(mismatch: Mismatch, flag: &str) -> Error {
    mismatch.into_error("the override", &format!("--{flag}"))
}
