//! A task's resources, as a cluster is asked for them.

use indexmap::IndexMap;

use crate::task::{Allowance, Resources, Task};

/// What a task asks a cluster for, by Kubernetes' names for resources.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Amounts {
    /// What is set aside for it.
    pub requests: IndexMap<String, String>,
    /// The most that it may use.
    pub limits: IndexMap<String, String>,
}

impl Amounts {
    /// Those that a cluster would get for `task`.
    pub fn of(task: &Task) -> Self {
        let now = Self::stated(&task.resources);
        let Some(registration) = task.registration() else { return now };
        let (before, mut amounts) =
            (Self::stated(&registration.original.resources), registration.amounts.clone());
        for name in now.changed_from(&before) {
            for (all, new) in [(&mut amounts.requests, &now.requests), (&mut amounts.limits, &now.limits)] {
                match new.get(&name) {
                    Some(amount) => all.insert(name.clone(), amount.clone()),
                    None => all.shift_remove(&name),
                };
            }
        }
        amounts
    }

    pub(super) fn stated(resources: &Resources) -> Self {
        let pair = |allowance: &Option<Allowance>| {
            allowance.as_ref().map(|it| (it.request.to_string(), it.limit.as_ref().map(ToString::to_string)))
        };
        let mut amounts = Self::default();
        for (name, pair) in [
            ("cpu", pair(&resources.cpu)),
            ("memory", pair(&resources.memory)),
            ("gpu", resources.gpu.as_ref().map(|gpu| (gpu.count.to_string(), None))),
            ("ephemeral-storage", pair(&resources.disk)),
        ] {
            let Some((request, limit)) = pair else { continue };
            amounts.requests.insert(name.to_owned(), request);
            amounts.limits.extend(limit.map(|limit| (name.to_owned(), limit)));
        }
        amounts
    }

    pub(super) fn changed_from(&self, before: &Self) -> Vec<String> {
        let differs = |name: &&String| {
            (self.requests.get(*name), self.limits.get(*name))
                != (before.requests.get(*name), before.limits.get(*name))
        };
        self.requests.keys().chain(before.requests.keys()).filter(differs).cloned().collect()
    }
}
