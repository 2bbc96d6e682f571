//! Removes the containers of commands that were killed.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use bollard::models::ContainerSummary;
use bollard::query_parameters::ListContainersOptions;

use super::client::{Address, Client};
use super::handle::Handle;
use crate::engine::Setup;
use crate::error::Result;
use crate::store::Store;

/// Several stores may share an engine, and each knows only which of its own runs are alive.
const STORE_LABEL: &str = "stevo.store";
/// For people: `docker ps --filter label=stevo.home=…`.
const HOME_LABEL: &str = "stevo.home";
const RUN_LABEL: &str = "stevo.run";

pub(super) fn labels(Setup { workspace, config, .. }: Setup) -> HashMap<String, String> {
    [
        (HOME_LABEL, &*config.home.to_string_lossy()),
        (STORE_LABEL, workspace.store_label()),
        (RUN_LABEL, workspace.id()),
    ]
    .map(|(name, value)| (name.to_owned(), value.to_owned()))
    .into()
}

/// Removes each of the store's containers whose run is not alive.
pub(super) fn remove_orphans(address: Address, store: &Store, timeout: Duration) -> Result<()> {
    let filter = format!("{STORE_LABEL}={}", store.label()?);
    crate::runtime::start()?;
    crate::runtime::block_on(async {
        let client = Client::connect(address, timeout).await?;
        let filters = Some([("label".to_owned(), vec![filter])].into());
        let options = ListContainersOptions { all: true, filters, ..ListContainersOptions::default() };
        let containers = client.impatient().list_containers(Some(options)).await;
        let mut orphans = containers.map_err(|cause| client.failure("list containers", &cause))?;
        orphans.retain(|container| {
            container
                .labels
                .as_ref()
                .and_then(|labels| labels.get(RUN_LABEL))
                .is_some_and(|run| !store.is_live(run))
        });
        // Names count up, and a container may use the network or the volume of an earlier one.
        orphans.sort_by_key(|container| {
            let name = container.names.iter().flatten().next().cloned().unwrap_or_default();
            std::cmp::Reverse((name.len(), name))
        });
        for orphan in &orphans {
            remove(&client, orphan, store).await?;
        }
        super::image_hold::release_orphans(&client, store).await
    })
}

async fn remove(client: &Client, orphan: &ContainerSummary, store: &Store) -> Result<()> {
    let container = Handle { client: client.clone(), name: orphan.id.clone().unwrap_or_default() };
    if !rustix::process::geteuid().is_root() {
        // Once the container is gone, only root could delete what it wrote.
        let _ = container.stop().await;
        for mount in orphan.mounts.iter().flatten().filter(|mount| mount.rw == Some(true)) {
            let (Some(here), Some(there)) = (&mount.source, &mount.destination) else { continue };
            if Path::new(here).starts_with(store.work_folder()) && Path::new(here).is_dir() {
                let _ = container.unlock(Path::new(here), Path::new(there)).await;
            }
        }
    }
    container.remove().await
}
