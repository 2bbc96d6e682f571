//! The values of secrets, which only the caller can give.

use std::collections::HashMap;
use std::env;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

use crate::document::read_limited;
use crate::engine::SecretValues;
use crate::error::{Error, OnPath, Result};
use crate::mask::Mask;
use crate::task::Secret;
use crate::{Task, limits};

const VARIABLE_PREFIX: &str = "STEVO_SECRET_";

/// Values for a task's secrets. One that is not given here is read from `STEVO_SECRET_[GROUP_]KEY`.
#[derive(Clone, Default)]
pub struct Secrets(HashMap<String, Vec<u8>>);

impl Secrets {
    /// Gives a secret its value.
    pub fn set(&mut self, secret: &Secret, value: impl Into<Vec<u8>>) {
        self.0.insert(secret.id(), value.into());
    }

    /// Gives a secret the content of a file.
    pub fn set_from_file(&mut self, secret: &Secret, path: &Path) -> Result<()> {
        let file = std::fs::File::open(path).on_given_path("read", path)?;
        read_limited(file, limits::SECRET_BYTES, path).map(|value| self.set(secret, value))
    }

    /// Gives a secret the value of the variable `[GROUP_]KEY`, unless that is unset.
    pub fn set_from_env(&mut self, secret: &Secret) {
        self.0.extend(env::var_os(secret.id()).map(|value| (secret.id(), value.into_vec())));
    }

    pub(crate) fn resolve(&self, task: &Task) -> Result<(SecretValues, Mask)> {
        let (mut values, mut all) = (SecretValues::default(), Vec::new());
        for secret in &task.secrets {
            let (id, key) = (secret.id(), &secret.key);
            let from_env = || env::var_os(format!("{VARIABLE_PREFIX}{id}")).map(OsStringExt::into_vec);
            let value = self.0.get(&id).cloned().or_else(from_env).ok_or_else(|| {
                Error::request(format!("no value is given for the secret `{key}`")).hint(format!(
                    "set {VARIABLE_PREFIX}{id}, or set {id} and pass `--secret {key}`, or pass `--secret {key}=@FILE`"
                ))
            })?;
            if let Some(variable) = secret.variable() {
                let text = str::from_utf8(&value)
                    .ok()
                    .filter(|text| !text.contains('\0') && text.len() < limits::ARGUMENT_BYTES);
                let text = text.ok_or_else(|| {
                    Error::request(format!("the secret `{key}` cannot be a variable: it is not short text"))
                        .hint("give it a `mount`, and the task finds it in a file")
                })?;
                // The newline that ends a file is no part of the token in it.
                values.variables.push((variable, text.trim_end_matches(['\r', '\n']).to_owned()));
            }
            values.files.extend(secret.file().map(|file| (file, value.clone())));
            all.push(value);
        }
        Ok((values, Mask::new(all.iter().map(Vec::as_slice))))
    }
}
