//! The files that a Dockerfile is built from, and the tag that stands for them.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::dockerignore::DockerIgnore;
use crate::engine::Setup;
use crate::error::{OnPath, Result};
use crate::files::{Budget, Digests};

pub(super) const BUILD_REPOSITORY: &str = "stevo-build";
/// Part of every tag, so that an image which the classic builder made of the same files is not reused.
const BUILDER: &str = "BuildKit";

pub(super) struct BuildContext {
    /// A hash of the context, so an image that has this tag is current.
    pub tag: String,
    pub folder: PathBuf,
    /// Its name in `folder`.
    pub dockerfile: String,
    /// Relative to `folder`.
    pub entries: Vec<PathBuf>,
}

impl BuildContext {
    /// Lists the Dockerfile's folder, less what `.dockerignore` leaves out.
    pub fn read(dockerfile: &Path, platform: Option<&str>, setup: Setup) -> Result<Self> {
        let folder = dockerfile.parent().unwrap_or(dockerfile).to_owned();
        let name = dockerfile.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let rule_files = [folder.join(format!("{name}.dockerignore")), folder.join(".dockerignore")];
        let ignored = match rule_files.iter().find(|path| path.exists()) {
            Some(path) => setup.task.require_readable(path).and_then(|()| DockerIgnore::read(path))?,
            None => DockerIgnore::default(),
        };
        let digests = setup.config.digests();

        let (mut entries, mut described, mut budget) = (Vec::new(), Vec::new(), Budget::default());
        let mut walk = walkdir::WalkDir::new(&folder).min_depth(1).sort_by_file_name().into_iter();
        while let Some(entry) = walk.next() {
            let entry = entry.on_given_path("read the build context", &folder)?;
            let path = entry.path();
            let relative = path.strip_prefix(&folder).unwrap_or(path);
            // stevo's own records would change the context on every run.
            let is_own = path == setup.config.home || setup.config.cache_folder.as_deref() == Some(path);
            if is_own || (ignored.excludes(relative) && path != dockerfile) {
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
        let digest = Digests::of_json(&(BUILDER, &name, platform, described));
        Ok(Self { tag: digest[..32].to_owned(), folder, dockerfile: name, entries })
    }

    pub fn image_name(&self) -> String {
        format!("{BUILD_REPOSITORY}:{}", self.tag)
    }
}
