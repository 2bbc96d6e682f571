//! Making the task's image ready: found, pulled or built.

use std::collections::HashMap;

use bollard::models::ImageInspect;
use bollard::query_parameters::{CreateImageOptions, InspectImageOptions};
use futures_util::StreamExt;

use super::client::{Client, refusal};
use super::{build, login};
use crate::engine::{ImageInfo, Setup};
use crate::error::{Error, Result};
use crate::event::{Event, Observer};
use crate::task::Image;
use crate::wording;

pub(super) struct DockerImage {
    pub info: ImageInfo,
    /// Its CMD.
    pub command: Vec<String>,
    pub user: String,
    pub workdir: String,
    pub volumes: Vec<String>,
    /// Set if the task asks for one. In containerd's image store all platforms share the id, and a
    /// container is of the engine's own unless it is told otherwise.
    pub platform: Option<String>,
}

/// Containers are then made from the image's id, so that a tag which moves meanwhile cannot put
/// another image's result under this one's cache key.
pub(super) async fn prepare(client: &Client, setup: Setup<'_>) -> Result<DockerImage> {
    let platform = setup.task.platform.as_deref();
    let context = match &setup.task.image {
        Image::Dockerfile(path) => Some(build::Context::read(path, setup)?),
        _ => None,
    };
    let name = context.as_ref().map_or_else(|| setup.task.image.to_string(), |context| context.tag.clone());
    let fits = |image: &ImageInspect| platform.is_none_or(|platform| is_for(image, platform));

    let image = match inspect(client, &name, platform).await?.filter(fits) {
        Some(image) => image,
        None => {
            let found_as = match context {
                Some(context) => context.build(client, setup).await?,
                None if name.starts_with("sha256:") => {
                    return Err(Error::request(format!("the engine has no image `{name}`"))
                        .hint("an image cannot be pulled by its id: pull or build it by its name"));
                }
                None => pull(client, &name, platform, setup.observer).await.map(|()| name.clone())?,
            };
            let image = inspect(client, &found_as, platform).await?;
            image.ok_or_else(|| {
                Error::engine(format!("the engine gave no reason, but has no image `{name}`"))
            })?
        }
    };
    if !fits(&image) {
        let message = format!(
            "the image `{name}` is for {}, not {}",
            platform_of(&image),
            platform.unwrap_or_default()
        );
        return Err(Error::request(message).at(setup.task.locate(&["platform"])));
    }
    let platform = platform.map(|_| platform_of(&image));
    let id =
        image.id.ok_or_else(|| Error::engine(format!("the engine gave no id for the image `{name}`")))?;
    let config = image.config.unwrap_or_default();
    Ok(DockerImage {
        info: ImageInfo { id, entrypoint: config.entrypoint.unwrap_or_default() },
        command: config.cmd.unwrap_or_default(),
        user: config.user.unwrap_or_default(),
        workdir: config.working_dir.unwrap_or_default(),
        volumes: config.volumes.unwrap_or_default(),
        platform,
    })
}

/// Gives the image as it is for `platform`, if the engine holds that one, and else its first choice.
async fn inspect(client: &Client, name: &str, platform: Option<&str>) -> Result<Option<ImageInspect>> {
    let docker = client.impatient();
    match docker.inspect_image(name, None::<InspectImageOptions>).await {
        Ok(image) => {
            let Some(platform) = platform.filter(|platform| !is_for(&image, platform)) else {
                return Ok(Some(image));
            };
            let parts = ["os", "architecture", "variant"].map(str::to_owned).into_iter();
            let parts: serde_json::Value = parts.zip(spelt_out(platform).split('/')).collect();
            let options = InspectImageOptions { platform: Some(parts.to_string()), manifests: false };
            // The reply's id is that of the platform's manifest, by which no container can be made.
            Ok(Some(match docker.inspect_image(name, Some(options)).await {
                Ok(other) if is_for(&other, platform) => ImageInspect { id: image.id, ..other },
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

fn platform_of(image: &ImageInspect) -> String {
    let parts = [&image.os, &image.architecture, &image.variant];
    parts.into_iter().flatten().filter(|part| !part.is_empty()).cloned().collect::<Vec<_>>().join("/")
}

/// A variant counts only if both sides name one.
fn is_for(image: &ImageInspect, platform: &str) -> bool {
    platform_of(image).split('/').zip(spelt_out(platform).split('/')).all(|(has, wants)| has == wants)
}

/// `aarch64` is `linux/arm64`.
fn spelt_out(platform: &str) -> String {
    let platform = platform.to_lowercase().replace("x86_64", "amd64").replace("aarch64", "arm64");
    if platform.contains('/') { platform } else { format!("linux/{platform}") }
}

async fn pull(client: &Client, name: &str, platform: Option<&str>, observer: &Observer) -> Result<()> {
    // With no tag the engine pulls every one. A colon before the last slash is a registry's port.
    let has_tag = name.rsplit('/').next().is_some_and(|last| last.contains([':', '@']));
    let options = CreateImageOptions {
        from_image: Some(name.to_owned()),
        tag: (!has_tag).then(|| "latest".to_owned()),
        platform: platform.unwrap_or_default().to_owned(),
        ..CreateImageOptions::default()
    };
    let act = format!("pull `{name}`");
    let credentials = login::credentials(name, client, observer).await;
    let _ended = EndOfPull(observer);
    observer.notify(Event::Pulling { image: name, done: 0, total: 0 });

    let mut layers = HashMap::new();
    let mut progress = client.docker.create_image(Some(options), None, credentials);
    loop {
        let Ok(next) = tokio::time::timeout(client.patience, progress.next()).await else {
            let message = format!("cannot {act}: stalled for {}", wording::duration(client.patience));
            return Err(
                Error::engine(message).hint("try again, or raise `timeout` under [engine] in config.toml")
            );
        };
        let Some(step) = next else { return Ok(()) };
        let step = step.map_err(|cause| {
            client
                .failure(&act, &cause)
                .hint("check the name and the tag; a private image needs `docker login`")
        })?;
        if let (Some("Downloading"), Some(layer), Some(detail)) =
            (step.status.as_deref(), step.id, step.progress_detail)
        {
            layers
                .insert(layer, [detail.current, detail.total].map(|bytes| bytes.unwrap_or(0).unsigned_abs()));
            let [done, total] = [0, 1].map(|column| layers.values().map(|layer| layer[column]).sum());
            observer.notify(Event::Pulling { image: name, done, total });
        }
    }
}

/// Says that a pull is over, however it ends.
struct EndOfPull<'a>(&'a Observer);

impl Drop for EndOfPull<'_> {
    fn drop(&mut self) {
        self.0.notify(Event::Pulled);
    }
}
