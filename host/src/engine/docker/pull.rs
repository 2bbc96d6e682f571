//! Pulling an image, with its progress.

use std::collections::HashMap;
use std::time::Duration;

use bollard::query_parameters::CreateImageOptions;
use futures_util::StreamExt;

use super::client::Client;
use super::login;
use crate::error::{Error, Result};
use crate::event::{Event, Observer};
use crate::task::ImageName;
use crate::wording;

/// Podman says nothing while it unpacks a layer, so there a pull that has begun may be silent this much longer.
const UNPACKING_FACTOR: u32 = 30;
/// How Docker, containerd and Podman say that an image exists, but not for the platform.
const NO_SUCH_PLATFORM: [&str; 4] =
    ["no matching manifest", "no match for platform", "no image found in", "the specified platform"];

pub(super) async fn pull(
    client: &Client,
    name: &str,
    platform: Option<&str>,
    observer: &Observer,
) -> Result<()> {
    // With no tag the engine pulls every one.
    let has_tag = ImageName::parse(name).is_some_and(|name| name.tag.or(name.digest).is_some());
    let options = CreateImageOptions {
        from_image: Some(name.to_owned()),
        tag: (!has_tag).then(|| "latest".to_owned()),
        platform: platform.unwrap_or_default().to_owned(),
        ..CreateImageOptions::default()
    };
    let act = format!("pull `{name}`");
    let credentials = login::for_images(&[name.to_owned()], client, observer).await.into_values().next();
    let factor = if client.is_podman().await { UNPACKING_FACTOR } else { 1 };
    let _ended = EndOfPull(observer);
    observer.notify(Event::Pulling { image: name, done: 0, total: 0 });

    let (mut layers, mut silence) = (HashMap::new(), client.timeout);
    let mut progress = client.docker.create_image(Some(options), None, credentials);
    loop {
        let next = tokio::select! {
            next = tokio::time::timeout(silence, progress.next()) => next.map_err(|_| stalled(&act, silence))?,
            error = client.death() => return Err(error),
        };
        let Some(step) = next else { return Ok(()) };
        let step = step.map_err(|cause| explain(client.failure(&act, &cause)))?;
        silence = client.timeout.saturating_mul(factor);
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

fn stalled(act: &str, silence: Duration) -> Error {
    Error::engine(format!("cannot {act}: stalled for {}", wording::duration(silence)))
        .hint("try again, or raise `timeout` under [engine] in config.toml")
}

fn explain(error: Error) -> Error {
    if NO_SUCH_PLATFORM.iter().any(|words| error.message().contains(words)) {
        error.hint("set `platform` in the task file to one that the image is made for, such as `linux/amd64`")
    } else {
        error.hint("check the name and the tag; a private image needs `docker login`")
    }
}

/// Says that a pull is over, however it ends.
struct EndOfPull<'a>(&'a Observer);

impl Drop for EndOfPull<'_> {
    fn drop(&mut self) {
        self.0.notify(Event::Pulled);
    }
}
