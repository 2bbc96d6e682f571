//! The part of a task's reach that only the engine can tell.

use bollard::query_parameters::InspectNetworkOptions;

use super::client::{Client, refusal};
use crate::error::Result;
use crate::task::{HOST_NETWORK, Task};

/// Refuses what the caller has not granted, which includes the host's network by its id.
pub(super) async fn check(client: &Client, task: &Task) -> Result<()> {
    task.check_reach()?;
    let Some(name) = task.network.as_deref().filter(|name| *name != "none") else { return Ok(()) };
    let Err(refused) = task.require_network(name, "`network`") else { return Ok(()) };
    match client.impatient().inspect_network(name, None::<InspectNetworkOptions>).await {
        Ok(network) if network.driver.as_deref() == Some(HOST_NETWORK) => {
            Err(refused.at(task.locate(&["network"])))
        }
        // One that does not exist is named when the container is made.
        Err(cause) if !matches!(refusal(&cause), Some((404, _))) => {
            Err(client.failure(&format!("look up the network `{name}`"), &cause))
        }
        _ => Ok(()),
    }
}
