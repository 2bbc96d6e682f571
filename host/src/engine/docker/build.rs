//! Building `image = { dockerfile = … }`. The tag is a hash of the context, so an image that is
//! there is current.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use bollard::query_parameters::{BuildImageOptions, TagImageOptions};
use futures_util::StreamExt;
use globset::GlobMatcher;

use super::client::Client;
use super::{image, transfer};
use crate::engine::Setup;
use crate::error::{Error, OnPath, Result};
use crate::event::Event;
use crate::files::{Budget, Digests};
use crate::task::Output;
use crate::wording::Tail;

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
        let ignored = Ignored::read(&folder.join(".dockerignore"))?;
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
        let mut logins = HashMap::new();
        for base in base_images(&std::fs::read_to_string(&dockerfile).on_given_path("read", &dockerfile)?) {
            let login = image::credentials(base, client, setup.observer).await;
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
        id.map_err(|error| match said.text() {
            said if said.is_empty() => error,
            said => error.note(format!("the build's output ends:\n{said}")),
        })
    }
}

fn base_images(dockerfile: &str) -> impl Iterator<Item = &str> {
    dockerfile.lines().filter_map(|line| {
        let mut words = line.split_whitespace();
        words.next().filter(|instruction| instruction.eq_ignore_ascii_case("from"))?;
        words.find(|word| !word.starts_with("--"))
    })
}

/// The rules of a `.dockerignore`, each with whether it leaves out or takes back. Unlike git's,
/// every pattern starts at the root.
struct Ignored(Vec<(GlobMatcher, bool)>);

impl Ignored {
    fn read(path: &Path) -> Result<Self> {
        let text = match path.exists() {
            true => crate::document::decode(&std::fs::read(path).on_given_path("read", path)?)?,
            false => String::new(),
        };
        let lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
        let rules = lines.map(|line| {
            let pattern = line.trim_start_matches('!').trim().trim_start_matches("./").trim_matches('/');
            let matcher = Output::matcher(pattern);
            Ok((
                matcher.map_err(|error| Error::request(format!("`{}`: {error}", path.display())))?,
                !line.starts_with('!'),
            ))
        });
        rules.collect::<Result<_>>().map(Self)
    }

    fn holds(&self, path: &Path) -> bool {
        let last =
            self.0.iter().rev().find(|(matcher, _)| path.ancestors().any(|part| matcher.is_match(part)));
        last.is_some_and(|(_, leaves_out)| *leaves_out)
    }

    fn has_exceptions(&self) -> bool {
        self.0.iter().any(|(_, leaves_out)| !leaves_out)
    }
}
