//! Which of a task's settings a pod can enforce.

use super::secrets;
use super::template::Template;
use crate::Task;
use crate::engine::settings::{idle_lines, refusal};
use crate::error::Result;
use crate::task::EngineKind::Kubernetes;
use crate::task::{HOST_NETWORK, Image};

/// Refuses what a pod cannot enforce, and gives a line for each setting that means something else there.
pub(super) fn check(task: &Task) -> Result<Vec<String>> {
    match task.image {
        Image::Wasm(_) => return Err(refusal(Kubernetes, task, &["image"], "it is a WASI command")),
        Image::Dockerfile(_) => {
            return Err(refusal(Kubernetes, task, &["image"], "a cluster builds no images")
                .hint("push the image to a registry that the cluster can reach, and pass --image"));
        }
        Image::Reference(_) => {}
    }
    if task.network.as_ref().is_some_and(|network| network != HOST_NETWORK) {
        return Err(refusal(Kubernetes, task, &["network"], "every pod is on the cluster's network")
            .hint("a NetworkPolicy can pick the pod by a label in `pod_template`"));
    }
    task.check_reach()?;
    task.check_pod_reach()?;
    user(task)?;
    let template = Template::of(task)?;

    let has_model = task.resources.gpu.as_ref().is_some_and(|gpu| gpu.device.is_some());
    let mut lines = idle_lines(Kubernetes, [("reusable", task.reusable.is_some())]);
    if has_model && template.chooses_nodes() {
        lines.push("the model in resources.gpu is left to the nodes that pod_template chooses".to_owned());
    }
    lines.extend(task.secrets.iter().map(|secret| {
        format!("the secret `{}` comes from the cluster's Secret `{}`", secret.key, secrets::holder(secret))
    }));
    Ok(lines)
}

/// The task's user and group, as numbers.
pub(super) fn user(task: &Task) -> Result<Option<(u32, Option<u32>)>> {
    let Some(user) = &task.user else { return Ok(None) };
    let number = |name: &str| {
        if name == "root" { Ok(0) } else { name.parse() }.map_err(|_| {
            refusal(Kubernetes, task, &["user"], "a pod knows users only by number")
                .hint("write it like `1000` or `1000:1000`")
        })
    };
    Ok(Some(match user.split_once(':') {
        Some((user, group)) => (number(user)?, Some(number(group)?)),
        None => (number(user)?, None),
    }))
}
