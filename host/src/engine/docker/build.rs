//! Building `image = { dockerfile = … }`, with BuildKit on Docker and with Podman's own builder.

use std::collections::HashSet;
use std::path::Path;

use bollard::moby::buildkit::v1::StatusResponse;
use bollard::models::BuildInfoAux;
use bollard::query_parameters::{BuildImageOptions, BuilderVersion};
use futures_util::StreamExt;

use super::build_context::{BUILD_REPOSITORY, BuildContext};
use super::client::Client;
use super::dockerfile::Dockerfile;
use super::{login, transfer};
use crate::engine::Setup;
use crate::error::{Error, OnPath, Result};
use crate::event::Event;
use crate::task::HOST_NETWORK;
use crate::wording::Tail;

/// Gives the image's id. It is tagged only if the context is still what the tag stands for.
pub(super) async fn build(
    context: BuildContext,
    platform: Option<&str>,
    client: &Client,
    setup: Setup<'_>,
) -> Result<String> {
    let (path, tag) = (context.folder.join(&context.dockerfile), context.tag.clone());
    let id = build_untagged(context, &path, platform, client, setup).await?;
    if BuildContext::read(&path, platform, setup).is_ok_and(|now| now.tag == tag) {
        client.tag_image(&id, BUILD_REPOSITORY, &tag).await?;
    }
    Ok(id)
}

async fn build_untagged(
    context: BuildContext,
    path: &Path,
    platform: Option<&str>,
    client: &Client,
    setup: Setup<'_>,
) -> Result<String> {
    let text = std::fs::read(path).on_given_path("read", path)?;
    let dockerfile = Dockerfile::parse(&String::from_utf8_lossy(&text));
    let mut options = BuildImageOptions {
        dockerfile: context.dockerfile,
        platform: platform.unwrap_or_default().to_owned(),
        rm: true,
        forcerm: true,
        ..BuildImageOptions::default()
    };
    if dockerfile.wants_host_network() {
        setup.task.require_network(HOST_NETWORK, &format!("`RUN --network` in `{}`", path.display()))?;
        options.networkmode = Some(HOST_NETWORK.to_owned());
    }
    let is_podman = client.is_podman().await;
    if is_podman && dockerfile.excludes_files() {
        // It matches the pattern from the context's root, where Docker matches it from the source.
        let message = format!("`{}`: Podman could copy the files that `--exclude` names", path.display());
        return Err(Error::request(message).hint("list them in `.dockerignore` instead"));
    } else if !is_podman {
        options.version = BuilderVersion::BuilderBuildKit;
        // BuildKit asks for logins over a second connection, which this names.
        options.session = Some(format!("stevo-{}", setup.workspace.id()));
    }
    let logins = login::for_images(&dockerfile.images(), client, setup.observer).await;
    let (folder, entries) = (context.folder, context.entries);
    let pack = move |archive: &mut transfer::Packer| {
        archive.follow_symlinks(false);
        entries.iter().try_for_each(|entry| archive.append_path_with_name(folder.join(entry), entry))
    };

    let act = format!("build `{}`", path.display());
    let (mut output, mut announced, mut id) = (Tail::default(), HashSet::new(), None);
    let docker = client.unhurried();
    let build = transfer::send(pack, async |body| {
        let mut messages = docker.build_image(options, Some(logins), Some(bollard::body_try_stream(body)));
        while let Some(message) = messages.next().await {
            let message = message.map_err(|cause| client.failure(&act, &cause))?;
            let mut text = message.stream.unwrap_or_default();
            match message.aux {
                Some(BuildInfoAux::BuildKit(status)) => text += &progress_text(status, &mut announced),
                // Each stage may give one, and the last is the image.
                Some(BuildInfoAux::Default(image)) => id = image.id.or(id.take()),
                None => {}
            }
            output.push(text.as_bytes());
            setup.observer.notify(Event::Building(&text));
        }
        Ok(())
    });
    let built = tokio::select! {
        built = build => built,
        error = client.death() => Err(error),
    };
    let id =
        built.and_then(|()| id.ok_or_else(|| Error::engine(format!("cannot {act}: no image came of it"))));
    id.map_err(|error| explain(error, &output.text()))
}

/// The steps that have just started, and what the running ones wrote. `announced` holds the steps' digests.
fn progress_text(status: StatusResponse, announced: &mut HashSet<String>) -> String {
    let mut text = String::new();
    for step in status.vertexes {
        if step.started.is_some() && announced.insert(step.digest) {
            text += &format!("{}\n", step.name);
        }
    }
    text.extend(status.logs.iter().map(|log| String::from_utf8_lossy(&log.msg)));
    text
}

fn explain(mut error: Error, output: &str) -> Error {
    let message = error.message().to_lowercase();
    if message.contains("unknown flag") || message.contains("unknown instruction") {
        error = error.hint(
            "if the syntax is newer than the engine, start the Dockerfile with `# syntax=docker/dockerfile:1`",
        );
    }
    if output.is_empty() { error } else { error.note(format!("the build's output ends:\n{output}")) }
}
