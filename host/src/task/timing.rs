//! Timeouts and retries.

use std::time::Duration;

use serde::{Serialize, Serializer};
use stevo_plugin::value::{Origin, TimeDelta, Type, Value};

use super::read::count;
use crate::document::{Mismatch, Node};
use crate::value::coerce;

/// How long a task may take.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Timeout {
    /// For each attempt, not counting the pull.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "optional_text")]
    pub max_runtime: Option<Duration>,
    /// Waiting for a cluster to start an attempt.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "optional_text")]
    pub max_queued_time: Option<Duration>,
    /// For all attempts together.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "optional_text")]
    pub deadline: Option<Duration>,
}

/// How often a failed task is tried again.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Retries {
    /// Attempts after the first.
    pub count: u32,
    /// The wait between attempts; none if unset.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backoff: Option<Backoff>,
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

impl Timeout {
    pub(super) fn read(node: &Node) -> Result<Self, Mismatch> {
        if !node.is_table() {
            return Ok(Self { max_runtime: Some(positive_duration(node)?), ..Self::default() });
        }
        let fields = node.fields(&["max_runtime", "max_queued_time", "deadline"])?;
        Ok(Self {
            max_runtime: fields.optional("max_runtime", positive_duration)?,
            max_queued_time: fields.optional("max_queued_time", positive_duration)?,
            deadline: fields.optional("deadline", positive_duration)?,
        })
    }
}

impl Retries {
    pub(super) fn read(node: &Node) -> Result<Self, Mismatch> {
        if !node.is_table() {
            return Ok(Self { count: count(node, 0)?, backoff: None });
        }
        let fields = node.fields(&["count", "backoff"])?;
        Ok(Self {
            count: fields.required("count", |node| count(node, 0))?,
            backoff: fields.optional("backoff", Backoff::read)?,
        })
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
        let factor = |node: &Node| match coerce(node, &Type::Float, Origin::Input)? {
            Value::Float(factor) if (1.0..=1000.0).contains(&factor) => Ok(factor),
            _ => Err(node.is_not("a factor from 1 to 1000")),
        };
        Ok(Self {
            base: fields.optional("base", duration)?.unwrap_or(Duration::from_secs(1)),
            factor: fields.optional("factor", factor)?.unwrap_or(2.0),
            cap: fields.optional("cap", duration)?,
        })
    }
}

/// A timedelta or a number of seconds, not below zero.
pub(crate) fn duration(node: &Node) -> Result<Duration, Mismatch> {
    let number = node.as_str().filter(|text| text.parse::<f64>().is_ok());
    let seconds = number.and_then(|number| TimeDelta::parse(&format!("{number}s")));
    let value = match seconds {
        Some(span) => Value::TimeDelta(span),
        None => coerce(node, &Type::TimeDelta, Origin::Input)?,
    };
    match value {
        Value::TimeDelta(TimeDelta { micros: micros @ 0.. }) => {
            Ok(Duration::from_micros(micros.unsigned_abs()))
        }
        _ => Err(node.mismatch("cannot be negative")),
    }
}

pub(crate) fn positive_duration(node: &Node) -> Result<Duration, Mismatch> {
    Some(duration(node)?).filter(|time| !time.is_zero()).ok_or_else(|| node.mismatch("must be above zero"))
}

fn text<S: Serializer>(time: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&crate::wording::duration(*time))
}

fn optional_text<S: Serializer>(time: &Option<Duration>, serializer: S) -> Result<S::Ok, S::Error> {
    time.map(crate::wording::duration).serialize(serializer)
}
