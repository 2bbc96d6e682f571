//! When a task's result may be reused.

use serde::Serialize;

use super::read::{flag, word};
use crate::document::{Mismatch, Node};

/// A task's `cache` setting.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct CachePolicy {
    /// Whether the cache is used, and what stands for the task's code.
    pub behavior: CacheBehavior,
    /// A version of the author's choosing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version_override: Option<String>,
    /// Inputs that cannot change the result.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ignored_inputs: Vec<String>,
    /// Whether equal calls wait for the first to finish, and take its result.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub serialize: bool,
}

/// Whether the cache is used, and what stands for the task's code in its key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum CacheBehavior {
    /// Nothing is read or written.
    #[default]
    Disable,
    /// The image and the command.
    Auto,
    /// `version_override`, in their place.
    Override,
}

impl CachePolicy {
    pub(super) fn read(node: &Node) -> Result<Self, Mismatch> {
        use CacheBehavior::{Auto, Disable, Override};
        if !node.is_table() {
            let behavior = match flag(node) {
                Ok(on) => {
                    if on {
                        Auto
                    } else {
                        Disable
                    }
                }
                Err(_) => node.choice(&[("disable", Disable), ("auto", Auto)])?,
            };
            return Ok(Self { behavior, ..Self::default() });
        }
        let fields = node.fields(&["behavior", "version_override", "ignored_inputs", "serialize"])?;
        let version_override = fields.optional("version_override", word)?;
        let behaviors = [("disable", Disable), ("auto", Auto), ("override", Override)];
        let behavior = fields.optional("behavior", |node| node.choice(&behaviors))?;
        if behavior == Some(Override) && version_override.is_none() {
            return Err(fields.refuse("behavior", "is `override`, which needs a `version_override`"));
        }
        Ok(Self {
            behavior: behavior.unwrap_or(if version_override.is_some() { Override } else { Auto }),
            version_override,
            ignored_inputs: fields.or_default("ignored_inputs", |node| node.items(Node::text))?,
            serialize: fields.or_default("serialize", flag)?,
        })
    }
}
