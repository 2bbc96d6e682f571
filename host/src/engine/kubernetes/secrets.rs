//! Secrets are the cluster's own, and pods refer to them by name.

use k8s_openapi::api::core::v1::Secret as Stored;

use super::client::{Cluster, code};
use crate::Task;
use crate::engine::SecretValues;
use crate::error::{Error, Result};
use crate::task::Secret;

/// The Secret that holds it: its group, or else its key, as Kubernetes can spell that.
pub(super) fn holder(secret: &Secret) -> String {
    secret.group.as_ref().unwrap_or(&secret.key).to_lowercase().replace('_', "-")
}

/// The values, to mask in logs and to count in cache keys. Nothing, if the caller may not read them.
pub(super) async fn read(cluster: &Cluster, task: &Task) -> Result<Option<SecretValues>> {
    let (stored, mut values) = (cluster.api::<Stored>(), SecretValues::default());
    for secret in &task.secrets {
        let (name, key) = (holder(secret), &secret.key);
        let found = match cluster.call(|| stored.get_opt(&name)).await {
            Err(cause) if code(&cause) == Some(403) => {
                let text =
                    format!("you may not read the Secret `{name}`, so stevo cannot hide secrets in logs");
                cluster.notice_once("secrets", text);
                return Ok(None);
            }
            found => found.map_err(|cause| cluster.failure("read the task's secrets", &cause))?,
        };
        let value = found.and_then(|found| found.data?.remove(key)).ok_or_else(|| {
            Error::request(format!("the cluster has no Secret `{name}` with the key `{key}`"))
                .hint(format!("make it with `kubectl create secret generic {name} --from-file={key}=FILE`"))
        })?;
        // No container is given these, so it does not matter where each would go.
        values.files.push((secret.id(), value.0));
    }
    Ok(Some(values))
}
