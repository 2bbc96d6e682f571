//! Which plugin answers to a name.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use stevo_plugin::value::Type;

use super::manifest::{PluginInfo, Role};
use super::{Converter, Format, Manifest, Plugin, Renderer, bundled, folder};
use crate::config::Config;
use crate::error::{Error, ErrorKind, OnPath, Result};
use crate::files::write_atomic;
use crate::sandbox::{Compiler, Wasm};
use crate::wording::{closest, suggest};

/// The plugins within reach. Folders are read, and plugins loaded, only when a name needs them.
pub struct Plugins {
    config: Config,
    compiler: Compiler,
    /// In the order of search. The first `config.plugin_dirs.len()` may replace bundled names.
    folders: Vec<(PathBuf, OnceLock<Vec<Arc<Plugin>>>)>,
    bundled: Vec<Arc<Plugin>>,
}

/// All the plugins within reach.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Listing {
    /// Those that load, in the order of search.
    pub plugins: Vec<PluginInfo>,
    /// Files that do not, with the cause.
    pub broken: Vec<(PathBuf, String)>,
}

impl Plugins {
    /// The plugins that a task file in `task_folder` would find.
    pub fn new(config: &Config, task_folder: Option<&Path>) -> Result<Self> {
        crate::runtime::start()?;
        for folder in config.plugin_dirs.iter().filter(|path| !path.is_file()) {
            folder.read_dir().on_given_path("read the plugin folder", folder)?;
        }
        let given = config.plugin_dirs.iter().chain(&config.plugin_path).cloned();
        let folders = given
            .chain(task_folder.map(|folder| folder.join("plugins")))
            .chain([config.home.join("plugins")]);
        let compiler = config.compiler();
        let bundled = bundled::all().map(|(manifest, bytes)| {
            Arc::new(Plugin::new(manifest, Wasm::Embedded(bytes), &compiler, config.plugin_limits))
        });
        Ok(Self {
            folders: folders
                .map(|path| (std::path::absolute(&path).unwrap_or(path), OnceLock::new()))
                .collect(),
            bundled: bundled.into(),
            config: config.clone(),
            compiler,
        })
    }

    /// Loads a file to see what it offers.
    pub fn describe(&self, file: &Path) -> Result<Manifest> {
        Plugin::describe(&self.compiler, Wasm::File(file.to_owned())).map_err(|error| {
            error
                .about(format_args!("cannot load `{}`", file.display()))
                .recast(ErrorKind::System, ErrorKind::Request)
        })
    }

    /// Validates a plugin and copies it into the home folder, over any earlier one of its name.
    /// Gives the copy's path.
    pub fn install(&self, file: &Path) -> Result<PathBuf> {
        let manifest = self.describe(file)?;
        let folder = self.config.home.join("plugins");
        let target = folder.join(format!("{}.wasm", manifest.name.trim_start_matches('.')));
        let installed = self.scan(&folder);
        let others = installed.iter().filter(|other| other.file() != Some(&target));
        for other in self.bundled.iter().chain(others) {
            for role in Role::ALL {
                if let Some(name) = manifest.offers(role).into_iter().find(|name| other.offers(role, name)) {
                    let hint = match other.file() {
                        Some(path) => format!("remove `{}` first", path.display()),
                        None => "a bundled name can be replaced only with --plugin-dir".to_owned(),
                    };
                    let message = format!("the {} `{name}` is already offered by {other}", role.noun());
                    return Err(Error::request(message).hint(hint));
                }
            }
        }
        write_atomic(&target, &std::fs::read(file).on_given_path("read", file)?)?;
        Ok(target)
    }

    /// Reads every folder.
    pub fn list(&self) -> Listing {
        let mut listing = Listing::default();
        let mut seen = std::collections::HashSet::new();
        let folders = self.folders.iter().filter(|(folder, _)| seen.insert(folder));
        for (file, outcome) in folders.flat_map(|(folder, _)| self.read(folder)) {
            match outcome {
                Ok(manifest) => listing.plugins.push(PluginInfo { manifest, file: Some(file) }),
                Err(cause) => listing.broken.push((file, cause)),
            }
        }
        listing.plugins.extend(self.bundled.iter().map(|plugin| plugin.info()));
        listing
    }

    /// The converter for a type.
    pub fn converter(&self, name: &str) -> Result<Converter> {
        let name = name.to_lowercase();
        Ok(Converter::new(self.find(Role::Type, &name)?, name))
    }

    /// A format by its name.
    pub fn format(&self, name: &str) -> Result<Format> {
        let name = name.to_lowercase();
        Ok(Format::new(self.find(Role::Format, &name)?, |offer| offer.name == name))
    }

    /// The format of files that end in `.{extension}`.
    pub fn format_for_extension(&self, extension: &str) -> Result<Format> {
        let extension = extension.to_lowercase();
        Ok(Format::new(self.find(Role::Extension, &extension)?, |offer| {
            offer.extensions.contains(&extension)
        }))
    }

    pub(crate) fn renderer(&self, name: &str) -> Result<Renderer> {
        let name = name.to_lowercase();
        Ok(Renderer::new(self.find(Role::Renderer, &name)?, name))
    }

    fn find(&self, role: Role, name: &str) -> Result<Arc<Plugin>> {
        let bundled = self.bundled.iter().find(|plugin| plugin.offers(role, name));
        // A dropped file must not change how existing tasks run.
        let searched = if bundled.is_some() { self.config.plugin_dirs.len() } else { self.folders.len() };
        for (folder, plugins) in &self.folders[..searched] {
            if let Some(plugin) = only_offer(plugins.get_or_init(|| self.scan(folder)), role, name)? {
                return Ok(plugin);
            }
        }
        bundled.cloned().ok_or_else(|| self.unknown(role, name))
    }

    fn unknown(&self, role: Role, name: &str) -> Error {
        let listing = self.list();
        let mut known: Vec<String> =
            listing.plugins.iter().flat_map(|plugin| plugin.manifest.offers(role)).cloned().collect();
        if role == Role::Type {
            known.splice(..0, Type::SIMPLE.iter().map(Type::to_string));
        }
        let mut error =
            Error::request(format!("unknown {} `{name}`", role.noun())).hint(suggest(name, &known));
        if closest(name, &known).is_none() {
            let folders =
                crate::wording::listed(self.folders.iter().map(|(folder, _)| folder.to_string_lossy()));
            error = error.hint(format!("or put a plugin that offers it in one of {folders}"));
        }
        listing.broken.iter().fold(error, |error, (file, cause)| {
            error.note(format!("`{}` failed to load: {cause}", file.display()))
        })
    }

    fn read(&self, folder: &Path) -> Vec<folder::Found> {
        folder::scan(folder, &self.compiler, self.config.private_cache("offers").as_deref())
    }

    fn scan(&self, folder: &Path) -> Vec<Arc<Plugin>> {
        let found = self.read(folder).into_iter();
        found.filter_map(|(file, outcome)| Some(self.plugin(file, outcome.ok()?))).collect()
    }

    fn plugin(&self, file: PathBuf, manifest: Manifest) -> Arc<Plugin> {
        Arc::new(Plugin::new(manifest, Wasm::File(file), &self.compiler, self.config.plugin_limits))
    }
}

fn only_offer(plugins: &[Arc<Plugin>], role: Role, name: &str) -> Result<Option<Arc<Plugin>>> {
    let mut offers = plugins.iter().filter(|plugin| plugin.offers(role, name));
    match (offers.next(), offers.next()) {
        (Some(first), Some(second)) => {
            let message = format!("the {} `{name}` is offered by both {first} and {second}", role.noun());
            Err(Error::request(message).hint("remove one of them"))
        }
        (only, _) => Ok(only.cloned()),
    }
}
