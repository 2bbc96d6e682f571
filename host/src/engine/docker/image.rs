//! Making the task's image ready: found, pulled or built.

use bollard::models::ImageInspect;
use bollard::query_parameters::{InspectImageOptions, ListImagesOptions};
use serde_json::json;

use super::build_context::BuildContext;
use super::client::{Client, refusal};
use super::{build, platform, pull};
use crate::engine::{ImageInfo, Setup};
use crate::error::{Error, Result};
use crate::files::Digests;
use crate::task::ImageName;

/// Starts an id that stevo made from an image's content, and that no engine knows.
const CONTENT_ID_PREFIX: &str = "blake3:";

pub(super) struct DockerImage {
    pub info: ImageInfo,
    /// What containers are made from, so that a tag which moves meanwhile cannot put another
    /// image's result under this one's cache key.
    pub engine_id: String,
    /// Whether the engine would delete it if its tag moved.
    pub needs_hold: bool,
    /// Its CMD.
    pub command: Vec<String>,
    pub user: String,
    pub workdir: String,
    pub volumes: Vec<String>,
    /// Set if one is asked for. In containerd's image store all platforms share the id, and a
    /// container is of the engine's own unless it is told otherwise.
    pub platform: Option<String>,
}

pub(super) async fn prepare(client: &Client, setup: Setup<'_>) -> Result<DockerImage> {
    let wanted = platform::wanted(setup.task);
    let image = obtain(client, wanted.as_deref(), setup).await?;
    if let Some(wanted) = wanted.as_ref().filter(|wanted| !platform::fits(&image, wanted)) {
        let (name, own) = (&setup.task.image, platform::of(&image));
        let error = Error::request(format!("the image `{name}` is for {own}, not {wanted}"));
        return Err(match setup.task.platform {
            Some(_) => error.at(setup.task.locate(&["platform"])),
            None => error.hint(format!("set `platform`, or unset {}", platform::DEFAULT_PLATFORM_VARIABLE)),
        });
    }
    let engine_id = image.id.clone().ok_or_else(|| {
        Error::engine(format!("the engine gave no id for the image `{}`", setup.task.image))
    })?;
    let is_in_containerd = is_in_containerd_store(&image);
    let id = if is_in_containerd { content_id(&image) } else { engine_id.clone() };
    let platform = wanted.map(|_| platform::of(&image));
    let config = image.config.unwrap_or_default();
    Ok(DockerImage {
        info: ImageInfo { id, entrypoint: config.entrypoint.unwrap_or_default() },
        engine_id,
        // An image with no tag has none to lose, and would go when its hold is released.
        needs_hold: is_in_containerd && image.repo_tags.is_some_and(|tags| !tags.is_empty()),
        command: config.cmd.unwrap_or_default(),
        user: config.user.unwrap_or_default(),
        workdir: config.working_dir.unwrap_or_default(),
        volumes: config.volumes.unwrap_or_default(),
        platform,
    })
}

/// Builds or pulls the task's image, unless the engine has it for `wanted`.
async fn obtain(client: &Client, wanted: Option<&str>, setup: Setup<'_>) -> Result<ImageInspect> {
    let context =
        setup.task.dockerfile()?.map(|path| BuildContext::read(&path, wanted, setup)).transpose()?;
    let name = context.as_ref().map_or_else(|| setup.task.image.to_string(), BuildContext::image_name);
    let found = if name.starts_with(CONTENT_ID_PREFIX) {
        find_by_content(client, &name, wanted).await?
    } else {
        inspect(client, &name, wanted).await?
    };
    if ImageName::parse(&name).is_some_and(|name| name.is_id()) {
        return found.ok_or_else(|| {
            Error::request(format!("the engine has no image `{name}`"))
                .hint("an image cannot be pulled by its id: pull or build it by its name")
        });
    }
    if let Some(image) = found.filter(|image| wanted.is_none_or(|wanted| platform::fits(image, wanted))) {
        return Ok(image);
    }
    if setup.is_dry_run {
        return Err(Error::request(format!(
            "the image `{}` is still to be pulled or built",
            setup.task.image
        )));
    }
    let made = match context {
        Some(context) => build::build(context, wanted, client, setup).await?,
        None => pull::pull(client, &name, wanted, setup.observer).await.map(|()| name.clone())?,
    };
    let image = inspect(client, &made, wanted).await?;
    image.ok_or_else(|| Error::engine(format!("the engine gave no reason, but has no image `{name}`")))
}

/// Gives the image as it is for `wanted`, if the engine holds that one, and else its first choice.
async fn inspect(client: &Client, name: &str, wanted: Option<&str>) -> Result<Option<ImageInspect>> {
    let docker = client.impatient();
    match docker.inspect_image(name, None::<InspectImageOptions>).await {
        Ok(image) => {
            let Some(wanted) = wanted.filter(|wanted| !platform::fits(&image, wanted)) else {
                return Ok(Some(image));
            };
            let parts = ["os", "architecture", "variant"].map(str::to_owned).into_iter();
            let parts: serde_json::Value = parts.zip(platform::normalized(wanted).split('/')).collect();
            let options = InspectImageOptions { platform: Some(parts.to_string()), manifests: false };
            // The reply's id is that of the platform's manifest, by which no container can be made.
            Ok(Some(match docker.inspect_image(name, Some(options)).await {
                Ok(other) if platform::fits(&other, wanted) => ImageInspect { id: image.id, ..other },
                _ => image,
            }))
        }
        Err(cause) => match refusal(&cause) {
            Some((404, _)) => Ok(None),
            Some((400, why)) => Err(Error::request(format!("`{name}` is not an image's name: {why}"))),
            _ => Err(client.failure(&format!("look up the image `{name}`"), &cause)),
        },
    }
}

/// Only that store gives a descriptor. Before Docker 28 it gave none, but named its snapshotter.
fn is_in_containerd_store(image: &ImageInspect) -> bool {
    image.descriptor.is_some() || image.graph_driver.as_ref().is_some_and(|driver| driver.name == "overlayfs")
}

/// An id from the layers, the config and the platform. In containerd's store the engine's own id also
/// covers attestations, which differ with every build.
fn content_id(image: &ImageInspect) -> String {
    let layers = image.root_fs.as_ref().map(|root| &root.layers);
    let mut content = json!([layers, image.config, platform::of(image)]);
    content.sort_all_objects();
    format!("{CONTENT_ID_PREFIX}{}", Digests::of_json(&content))
}

/// The image that a past run recorded, under whichever name or id the engine has it now.
async fn find_by_content(client: &Client, id: &str, wanted: Option<&str>) -> Result<Option<ImageInspect>> {
    let listed = client.docker.list_images(None::<ListImagesOptions>).await;
    for summary in listed.map_err(|cause| client.failure("list images", &cause))? {
        let image = inspect(client, &summary.id, wanted).await?;
        if image.as_ref().is_some_and(|image| content_id(image) == id) {
            return Ok(image);
        }
    }
    Ok(None)
}
