//! Building `image = { dockerfile = … }`. The tag is a hash of the context, so an image that is
//! there is current.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use bollard::query_parameters::{BuildImageOptions, TagImageOptions};
use futures_util::StreamExt;

use super::client::Client;
use super::dockerfile::{base_images, here_document};
use super::dockerignore::Ignored;
use super::{login, transfer};
use crate::engine::Setup;
use crate::error::{Error, OnPath, Result};
use crate::event::Event;
use crate::files::{Budget, Digests};
use crate::wording::Tail;

const BUILD_IT_YOURSELF: &str =
    "for BuildKit's syntax, build with `docker buildx build --load -t NAME`, and write `image = \"NAME\"`";

pub(super) struct Context {
    pub tag: String,
    folder: PathBuf,
    dockerfile: String,
    /// Relative to `folder`.
    entries: Vec<PathBuf>,
}

impl Context {
    /// Lists the Dockerfile's folder, less what `.dockerignore` leaves out.
    pub fn read(dockerfile: &Path, setup: Setup) -> Result<Self> {
        let dockerfile =
            if dockerfile.is_dir() { dockerfile.join("Dockerfile") } else { dockerfile.to_owned() };
        let folder = dockerfile.parent().unwrap_or(&dockerfile).to_owned();
        let name = dockerfile.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let own_rules = Some(folder.join(format!("{name}.dockerignore"))).filter(|path| path.exists());
        let ignored = Ignored::read(&own_rules.unwrap_or_else(|| folder.join(".dockerignore")))?;
        let digests = setup.config.digests();

        let (mut entries, mut described, mut budget) = (Vec::new(), Vec::new(), Budget::default());
        let mut walk = walkdir::WalkDir::new(&folder).min_depth(1).sort_by_file_name().into_iter();
        while let Some(entry) = walk.next() {
            let entry = entry.on_given_path("read the build context", &folder)?;
            let path = entry.path();
            let relative = path.strip_prefix(&folder).unwrap_or(path);
            // stevo's own records would change the context on every run.
            let is_own = path == setup.config.home || setup.config.cache_folder.as_deref() == Some(path);
            if is_own || (ignored.holds(relative) && path != dockerfile) {
                if entry.file_type().is_dir() && (is_own || !ignored.has_exceptions()) {
                    walk.skip_current_dir();
                }
                continue;
            }
            budget.spend(entry.depth()).map_err(|error| error.about("the build context"))?;
            let content = match entry.file_type() {
                kind if kind.is_file() => digests.of_file(path, setup.cancel)?,
                kind if kind.is_symlink() => {
                    path.read_link().on_path("read", path)?.to_string_lossy().into_owned()
                }
                kind if kind.is_dir() => String::new(),
                _ => continue,
            };
            let mode = entry.metadata().on_path("read", path)?.mode();
            described.push((relative.to_string_lossy().into_owned(), mode, content));
            entries.push(relative.to_owned());
        }
        let digest = Digests::of_json(&(&name, &setup.task.platform, described));
        Ok(Self { tag: format!("stevo-build:{}", &digest[..32]), folder, dockerfile: name, entries })
    }

    /// Gives the image's id. It is tagged only if the context is still what the tag stands for.
    pub async fn build(self, client: &Client, setup: Setup<'_>) -> Result<String> {
        let (dockerfile, tag) = (self.folder.join(&self.dockerfile), self.tag.clone());
        let id = self.build_untagged(client, setup).await?;
        if Self::read(&dockerfile, setup).is_ok_and(|now| now.tag == tag) {
            let (repo, tag) = tag.split_once(':').map(|(repo, tag)| (repo.into(), tag.into())).unzip();
            let tagged = client.docker.tag_image(&id, Some(TagImageOptions { repo, tag })).await;
            tagged.map_err(|cause| client.failure("name the image that was built", &cause))?;
        }
        Ok(id)
    }

    async fn build_untagged(self, client: &Client, setup: Setup<'_>) -> Result<String> {
        let dockerfile = self.folder.join(&self.dockerfile);
        let text = std::fs::read(&dockerfile).on_given_path("read", &dockerfile)?;
        let text = String::from_utf8_lossy(&text);
        if let Some(line) = here_document(&text)
            && !client.is_podman().await
        {
            let place = format!("`{}`, line {line}", dockerfile.display());
            let message = format!("{place}: Docker's classic builder would leave this here-document empty");
            return Err(Error::request(message).hint(BUILD_IT_YOURSELF));
        }
        let mut logins = HashMap::new();
        for base in base_images(&text) {
            let login = login::credentials(base, client, setup.observer).await;
            logins.extend(login.and_then(|login| Some((login.serveraddress.clone()?, login))));
        }
        let options = BuildImageOptions {
            dockerfile: self.dockerfile,
            platform: setup.task.platform.clone().unwrap_or_default(),
            rm: true,
            forcerm: true,
            ..BuildImageOptions::default()
        };
        let (folder, entries) = (self.folder, self.entries);
        let pack = move |archive: &mut transfer::Packer| {
            archive.follow_symlinks(false);
            entries.iter().try_for_each(|entry| archive.append_path_with_name(folder.join(entry), entry))
        };

        let act = format!("build `{}`", dockerfile.display());
        let (mut said, mut id) = (Tail::default(), None);
        let docker = client.unhurried();
        let build = transfer::send(pack, async |body| {
            let mut steps = docker.build_image(options, Some(logins), Some(bollard::body_try_stream(body)));
            while let Some(step) = steps.next().await {
                let step = step.map_err(|cause| client.failure(&act, &cause))?;
                // Each stage gives one, and the last is the image.
                id = step.aux.and_then(|image| image.id).or(id.take());
                let text = step.stream.unwrap_or_default();
                said.push(text.as_bytes());
                setup.observer.notify(Event::Building(&text));
            }
            Ok(())
        });
        let built = tokio::select! {
            built = build => built,
            error = client.death() => Err(error),
        };
        let id = built
            .and_then(|()| id.ok_or_else(|| Error::engine(format!("cannot {act}: no image came of it"))));
        let id = id.map_err(|error| {
            let needs_buildkit =
                ["BuildKit", "Unknown flag"].iter().any(|words| error.message().contains(words));
            if needs_buildkit { error.hint(BUILD_IT_YOURSELF) } else { error }
        });
        id.map_err(|error| match said.text() {
            said if said.is_empty() => error,
            said => error.note(format!("the build's output ends:\n{said}")),
        })
    }
}
