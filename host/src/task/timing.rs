//! Timeouts, and durations as a task file spells them.

use std::time::Duration;

use serde::{Serialize, Serializer};
use stevo_plugin::value::{Origin, TimeDelta, Type, Value};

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

pub(super) fn text<S: Serializer>(time: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&crate::wording::duration(*time))
}

pub(super) fn optional_text<S: Serializer>(
    time: &Option<Duration>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    time.map(crate::wording::duration).serialize(serializer)
}
