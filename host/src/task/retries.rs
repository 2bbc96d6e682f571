//! Which exits are failures, and which failures are tried again.

use std::time::Duration;

use serde::{Serialize, Serializer};
use stevo_plugin::value::{Origin, Type, Value};

use super::Task;
use super::read::count;
use super::timing::{duration, optional_text, text};
use crate::document::{Mismatch, Node};
use crate::error::{Error, Failure, Result};
use crate::value::coerce;

/// How often a failed task is tried again.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Retries {
    /// Attempts after the first.
    pub count: u32,
    /// The wait between attempts; none if unset.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backoff: Option<Backoff>,
    /// The only failures that are tried again; all if it is empty.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub on: Vec<Failure>,
    /// What the memory limit is multiplied by, after an attempt has run out of memory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory_factor: Option<f64>,
}

/// A wait that grows with each failure.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Backoff {
    /// The first wait.
    #[serde(serialize_with = "text")]
    pub base: Duration,
    /// What each wait is multiplied by to give the next.
    pub factor: f64,
    /// The longest wait.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "optional_text")]
    pub cap: Option<Duration>,
}

impl Retries {
    pub(super) fn read(node: &Node) -> Result<Self, Mismatch> {
        if !node.is_table() {
            return Ok(Self { count: count(node, 0)?, ..Self::default() });
        }
        let fields = node.fields(&["count", "backoff", "on", "memory_factor"])?;
        let retries = Self {
            count: fields.required("count", |node| count(node, 0))?,
            backoff: fields.optional("backoff", Backoff::read)?,
            on: fields.or_default("on", |node| some_items(node, failure))?,
            memory_factor: fields.optional("memory_factor", factor)?,
        };
        if retries.memory_factor.is_some() && !retries.covers(Some(Failure::OutOfMemory)) {
            return Err(fields
                .refuse("memory_factor", "would never apply")
                .hint(r#"add "out-of-memory" to `on`"#));
        }
        Ok(retries)
    }

    /// Whether a task that failed so is tried again. A bad output or an `_ERROR` file is no [`Failure`].
    pub(crate) fn covers(&self, failure: Option<Failure>) -> bool {
        self.on.is_empty() || failure.is_some_and(|failure| self.on.contains(&failure))
    }

    /// The limit for the attempt after one that ran out of `bytes`.
    pub(crate) fn raised_memory(&self, bytes: u64) -> u64 {
        // Engines take a signed number.
        const MAX_BYTES: u64 = 1 << 62;
        self.memory_factor.map_or(bytes, |factor| ((bytes as f64 * factor).ceil() as u64).min(MAX_BYTES))
    }

    /// The wait after `failures` attempts have failed.
    pub(crate) fn delay(&self, failures: u32) -> Duration {
        self.backoff.map_or(Duration::ZERO, |Backoff { base, factor, cap }| {
            let seconds = base.as_secs_f64() * factor.powf(f64::from(failures - 1));
            let longest = cap.unwrap_or(Duration::from_secs(u32::MAX.into()));
            Duration::try_from_secs_f64(seconds).map_or(longest, |delay| delay.min(longest))
        })
    }
}

impl Backoff {
    fn read(node: &Node) -> Result<Self, Mismatch> {
        let fields = node.fields(&["base", "factor", "cap"])?;
        Ok(Self {
            base: fields.optional("base", duration)?.unwrap_or(Duration::from_secs(1)),
            factor: fields.optional("factor", factor)?.unwrap_or(2.0),
            cap: fields.optional("cap", duration)?,
        })
    }
}

impl Task {
    /// Whether this exit code is no failure.
    pub(crate) fn accepts_exit(&self, code: i64) -> bool {
        self.success_codes.as_ref().map_or(code == 0, |codes| codes.contains(&code))
    }

    /// It is checked after overrides, since `--memory` may give the limit.
    pub(crate) fn check_memory_factor(&self) -> Result<()> {
        if self.retries.memory_factor.is_some() && self.resources.memory.is_none() {
            return Err(Error::request("`retries.memory_factor` has no memory limit to multiply")
                .hint("set `resources.memory`, or pass --memory")
                .at(self.locate(&["retries", "memory_factor"])));
        }
        Ok(())
    }
}

/// As `retries.on` spells it.
impl Serialize for Failure {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Exit(code) => serializer.serialize_i64(*code),
            other => serializer.serialize_str(other.name()),
        }
    }
}

pub(super) fn success_codes(node: &Node) -> Result<Vec<i64>, Mismatch> {
    some_items(node, exit_code)
}

fn some_items<T>(node: &Node, read: fn(&Node) -> Result<T, Mismatch>) -> Result<Vec<T>, Mismatch> {
    let items = node.items(read)?;
    if items.is_empty() { Err(node.mismatch("is empty")) } else { Ok(items) }
}

fn exit_code(node: &Node) -> Result<i64, Mismatch> {
    let code = node.as_str().and_then(|text| text.trim().parse::<u8>().ok());
    code.map(i64::from).ok_or_else(|| node.is_not("an exit code from 0 to 255"))
}

fn failure(node: &Node) -> Result<Failure, Mismatch> {
    if node.as_str().is_some_and(|text| text.starts_with(char::is_alphabetic)) {
        return node
            .choice(&[Failure::OutOfMemory, Failure::Timeout].map(|failure| (failure.name(), failure)));
    }
    exit_code(node).map(Failure::Exit)
}

fn factor(node: &Node) -> Result<f64, Mismatch> {
    match coerce(node, &Type::Float, Origin::Input)? {
        Value::Float(factor) if (1.0..=1000.0).contains(&factor) => Ok(factor),
        _ => Err(node.is_not("a factor from 1 to 1000")),
    }
}
