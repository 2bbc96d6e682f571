//! CPU, memory and the rest, in Kubernetes units.

use std::fmt;

use serde::{Serialize, Serializer};

use super::read::word;
use crate::document::{Kind, Mismatch, Node};

/// What a task may use.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Resources {
    /// Cores.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu: Option<Allowance>,
    /// Bytes of memory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory: Option<Allowance>,
    /// Graphics processors.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpu: Option<Gpu>,
    /// Bytes of `/dev/shm`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shm: Option<Allowance>,
    /// Bytes of scratch space.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disk: Option<Allowance>,
}

/// One amount, or a request and a limit.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Allowance {
    /// What a scheduler sets aside.
    pub request: Quantity,
    /// The most allowed, if it was given apart from the request.
    pub limit: Option<Quantity>,
}

/// An amount such as `500m` or `4Gi`. It displays as it was written.
#[derive(Clone, Debug)]
pub struct Quantity {
    text: String,
    amount: f64,
}

/// Graphics processors: `2`, or `T4:2` for a model.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Gpu {
    /// The model, if it matters.
    pub device: Option<String>,
    /// How many.
    pub count: u32,
}

impl Resources {
    /// The CPU limit.
    pub(crate) fn cores(&self) -> Option<f64> {
        self.cpu.as_ref().map(|cpu| cpu.most().amount())
    }

    /// The memory limit.
    pub(crate) fn memory_bytes(&self) -> Option<u64> {
        self.memory.as_ref().map(|memory| memory.most().whole())
    }

    pub(super) fn read(node: &Node) -> Result<Self, Mismatch> {
        let fields = super::flytekit::fields(node, &["cpu", "memory", "mem", "gpu", "shm", "disk"])?;
        if fields.get("memory").and(fields.get("mem")).is_some() {
            return Err(fields.refuse("mem", "is another name for `memory`, which is set too"));
        }
        Ok(Self {
            cpu: fields.optional("cpu", Allowance::cores)?,
            memory: fields
                .optional("memory", Allowance::bytes)?
                .or(fields.optional("mem", Allowance::bytes)?),
            gpu: fields.optional("gpu", Gpu::read)?.flatten(),
            shm: fields.optional("shm", Allowance::bytes)?,
            disk: fields.optional("disk", Allowance::bytes)?,
        })
    }
}

impl Allowance {
    /// The amount to enforce: one value is both request and limit.
    pub fn most(&self) -> &Quantity {
        self.limit.as_ref().unwrap_or(&self.request)
    }

    pub(super) fn cores(node: &Node) -> Result<Self, Mismatch> {
        Self::read(node, Quantity::cores)
    }

    pub(super) fn bytes(node: &Node) -> Result<Self, Mismatch> {
        Self::read(node, Quantity::bytes)
    }

    fn read(node: &Node, quantity: fn(&Node) -> Result<Quantity, Mismatch>) -> Result<Self, Mismatch> {
        if !matches!(node.kind, Kind::List(_)) {
            return Ok(Self { request: quantity(node)?, limit: None });
        }
        match <[Quantity; 2]>::try_from(node.items(quantity)?) {
            Ok([request, limit]) if request.amount <= limit.amount => {
                Ok(Self { request, limit: Some(limit) })
            }
            Ok(_) => Err(node.mismatch("has a request above its limit").hint("write [request, limit]")),
            Err(_) => Err(node.mismatch("is neither one value nor [request, limit]")),
        }
    }
}

impl Serialize for Allowance {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.limit {
            Some(limit) => [&self.request.text, &limit.text].serialize(serializer),
            None => self.request.text.serialize(serializer),
        }
    }
}

impl Quantity {
    /// The number of cores or bytes.
    pub fn amount(&self) -> f64 {
        self.amount
    }

    /// The amount, rounded up.
    pub fn whole(&self) -> u64 {
        self.amount.ceil() as u64
    }

    fn cores(node: &Node) -> Result<Self, Mismatch> {
        Self::read(node, &[("", 1.0), ("m", 1e-3)], 1e-3)
            .ok_or_else(|| node.is_not("a number of cores").hint("write it like 2, 0.5 or 500m"))
    }

    /// `m` is left out: to Kubernetes `512m` is half a byte.
    pub(crate) fn bytes(node: &Node) -> Result<Self, Mismatch> {
        let binary = |power: u32| (1u64 << (10 * power)) as f64;
        let units = [
            ("", 1.0),
            ("k", 1e3),
            ("M", 1e6),
            ("G", 1e9),
            ("T", 1e12),
            ("Ki", binary(1)),
            ("Mi", binary(2)),
            ("Gi", binary(3)),
            ("Ti", binary(4)),
        ];
        Self::read(node, &units, 1.0)
            .ok_or_else(|| node.is_not("a size").hint("write it like 512Mi, 4Gi or 4G"))
    }

    fn read(node: &Node, units: &[(&str, f64)], least: f64) -> Option<Self> {
        let text = node.as_str()?.trim();
        let number = text.trim_end_matches(char::is_alphabetic);
        let (_, scale) = units.iter().find(|(unit, _)| *unit == &text[number.len()..])?;
        let amount = number.parse::<f64>().ok()? * scale;
        (least..1e18).contains(&amount).then(|| Self { text: text.to_owned(), amount })
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(f)
    }
}

impl Gpu {
    /// Gives nothing for a count of zero.
    pub(super) fn read(node: &Node) -> Result<Option<Self>, Mismatch> {
        let text = word(node)?;
        let (device, count) = match text.rsplit_once(':') {
            Some((device, count)) => (Some(device), count),
            None if text.starts_with(char::is_alphabetic) => (Some(&*text), "1"),
            None => (None, &*text),
        };
        let count =
            count.parse().map_err(|_| node.is_not("a number of GPUs").hint("write it like 1 or T4:2"))?;
        Ok((count > 0).then(|| Self { device: device.map(str::to_owned), count }))
    }
}

impl fmt::Display for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.device.iter().try_for_each(|device| write!(f, "{device}:"))?;
        self.count.fmt(f)
    }
}

impl Serialize for Gpu {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
