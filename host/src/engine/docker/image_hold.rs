//! Keeps a command's image while it runs. containerd's image store deletes an image with its last
//! name, as when its tag is built again, so the command gives it a name of its own.

use bollard::query_parameters::{ListImagesOptions, RemoveImageOptions};

use super::client::{Client, refusal};
use super::image::DockerImage;
use crate::engine::{Setup, TASK_SUFFIX};
use crate::error::Result;
use crate::store::Store;

/// Each store has a repository of its own, whose tags start with the ids of its runs.
fn repository(store_label: &str) -> String {
    format!("stevo-hold-{store_label}")
}

pub(super) async fn take(client: &Client, image: &DockerImage, setup: Setup<'_>) -> Result<()> {
    let workspace = setup.workspace;
    if image.needs_hold {
        workspace.touch();
        client
            .tag_image(&image.engine_id, &repository(workspace.store_label()), &setup.unique(workspace.id()))
            .await?;
    }
    Ok(())
}

pub(super) async fn release(client: &Client, image: &DockerImage, setup: Setup<'_>) -> Result<()> {
    let workspace = setup.workspace;
    if image.needs_hold {
        untag(client, &format!("{}:{}", repository(workspace.store_label()), setup.unique(workspace.id())))
            .await?;
    }
    Ok(())
}

/// Releases the holds of the store's runs that are not alive.
pub(super) async fn release_orphans(client: &Client, store: &Store) -> Result<()> {
    let repository = repository(&store.label()?);
    let filters = Some([("reference".to_owned(), vec![repository.clone()])].into());
    let listed =
        client.impatient().list_images(Some(ListImagesOptions { filters, ..Default::default() })).await;
    let images = listed.map_err(|cause| client.failure("list images", &cause))?;
    let prefix = repository + ":";
    for name in images.iter().flat_map(|image| &image.repo_tags) {
        let run = name.strip_prefix(&prefix).and_then(|tag| tag.split(TASK_SUFFIX).next());
        if run.is_some_and(|run| !store.is_live(run)) {
            untag(client, name).await?;
        }
    }
    Ok(())
}

async fn untag(client: &Client, name: &str) -> Result<()> {
    // Without `force`, someone else's container would keep the name. With it, that keeps only the image.
    let options = RemoveImageOptions { force: true, noprune: true, ..RemoveImageOptions::default() };
    match client.impatient().remove_image(name, Some(options), None).await {
        Err(cause) if !matches!(refusal(&cause), Some((404, _))) => {
            Err(client.failure(&format!("remove the tag `{name}`"), &cause))
        }
        _ => Ok(()),
    }
}
