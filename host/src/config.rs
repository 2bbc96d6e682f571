//! Where stevo keeps things, and the limits on plugins.

use std::env;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::Duration;

use etcetera::BaseStrategy;

use crate::document::{Document, Kind, Mismatch, Node, Syntax};
use crate::error::{Error, OnPath, Result};
use crate::files::{Digests, private_folder};
use crate::task::{Quantity, duration, flag, positive_duration};

/// Settings that hold for every task.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Config {
    /// Where runs, cached results and installed plugins are kept.
    pub home: PathBuf,
    /// Where compiled plugins and remembered hashes are kept. It is used only if no other user can
    /// write to it.
    pub cache_folder: Option<PathBuf>,
    /// Searched first for plugins. Only these may replace a bundled name.
    pub plugin_dirs: Vec<PathBuf>,
    /// Searched next.
    pub plugin_path: Vec<PathBuf>,
    /// What one call to a plugin may use.
    pub plugin_limits: PluginLimits,
    /// How long an engine may stay silent, as in a stalled pull, before it counts as broken.
    pub engine_timeout: Duration,
    /// Whether data always goes through the engine's API, even where it could be mounted.
    pub copy_data: bool,
}

/// What one call to a plugin may use.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct PluginLimits {
    /// Its time. Each megabyte that the plugin reads earns it as much again, up to a second.
    pub time: Duration,
    /// Its memory, in bytes.
    pub memory_bytes: u64,
}

impl Default for PluginLimits {
    fn default() -> Self {
        Self { time: Duration::from_secs(10), memory_bytes: 1 << 30 }
    }
}

impl PluginLimits {
    /// Sets the time from text such as `30s`.
    pub fn set_time(&mut self, text: &str) -> Result<()> {
        self.time = from_text(text, positive_duration)?;
        Ok(())
    }

    /// Sets the memory from text such as `256Mi`.
    pub fn set_memory(&mut self, text: &str) -> Result<()> {
        self.memory_bytes = from_text(text, Quantity::bytes)?.whole();
        Ok(())
    }

    fn read(node: &Node) -> Result<Self, Mismatch> {
        let (fields, default) = (node.fields(&["timeout", "memory"])?, Self::default());
        Ok(Self {
            time: fields.optional("timeout", positive_duration)?.unwrap_or(default.time),
            memory_bytes: fields
                .optional("memory", Quantity::bytes)?
                .map_or(default.memory_bytes, |q| q.whole()),
        })
    }
}

/// Reads a length of time as a task file spells it: `90`, `1h30m`, `P7D`, or days as `7d`.
pub fn parse_duration(text: &str) -> Result<Duration> {
    match text.strip_suffix('d') {
        Some(days) if days.parse::<f64>().is_ok() => from_text(&format!("P{days}D"), duration),
        _ => from_text(text, duration),
    }
}

/// Reads a number of bytes as a task file spells it: `500M` or `4Gi`.
pub fn parse_size(text: &str) -> Result<u64> {
    if text == "0" { Ok(0) } else { from_text(text, Quantity::bytes).map(|size| size.whole()) }
}

fn from_text<T>(text: &str, read: fn(&Node) -> Result<T, Mismatch>) -> Result<T> {
    read(&Node::unplaced(Kind::Text(text.to_owned()))).map_err(|mismatch| {
        Error::request(format!("the value {}", mismatch.message)).maybe_hint(mismatch.hint)
    })
}

impl Config {
    /// Keeps everything under `home`, and reads nothing from the environment.
    pub fn new(home: impl Into<PathBuf>) -> Self {
        let home = home.into();
        Self {
            cache_folder: Some(home.join("tmp")),
            home,
            plugin_dirs: Vec::new(),
            plugin_path: Vec::new(),
            plugin_limits: PluginLimits::default(),
            engine_timeout: Duration::from_secs(60),
            copy_data: false,
        }
    }

    /// As the command line finds it: from `STEVO_HOME`, `STEVO_CACHE_DIR`, `STEVO_PLUGIN_PATH` and
    /// `config.toml` in the home folder.
    pub fn from_env() -> Result<Self> {
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
        let platform = etcetera::base_strategy::choose_native_strategy().ok();
        let home = variable("STEVO_HOME")
            .map(PathBuf::from)
            .or_else(|| Some(platform.as_ref()?.data_dir().join("stevo")))
            .ok_or_else(|| Error::request("there is no home folder").hint("set STEVO_HOME"))?;
        let mut config = Self::new(std::path::absolute(&home).on_given_path("find", &home)?);
        config.cache_folder = variable("STEVO_CACHE_DIR")
            .map(PathBuf::from)
            .or_else(|| Some(platform?.cache_dir().join("stevo")));
        config.plugin_path = env::split_paths(&variable("STEVO_PLUGIN_PATH").unwrap_or_default())
            .filter(|folder| !folder.as_os_str().is_empty())
            .collect();

        let file = config.home.join("config.toml");
        if file.exists() {
            let document = Document::load(&file, Syntax::Toml)?;
            config.read(&document.root).map_err(|mismatch| document.error(mismatch))?;
        }
        Ok(config)
    }

    fn read(&mut self, root: &Node) -> Result<(), Mismatch> {
        let fields = root.fields(&["plugins", "engine"])?;
        self.plugin_limits = fields.or_default("plugins", PluginLimits::read)?;
        fields.or_default("engine", |node| {
            let fields = node.fields(&["timeout", "copy"])?;
            self.engine_timeout =
                fields.optional("timeout", positive_duration)?.unwrap_or(self.engine_timeout);
            self.copy_data = fields.or_default("copy", flag)?;
            Ok(())
        })
    }

    /// A part of the cache folder, if that is private: it holds native code that stevo will run.
    pub(crate) fn private_cache(&self, part: &str) -> Option<PathBuf> {
        let folder = self.cache_folder.as_ref()?;
        let metadata =
            folder.metadata().ok().or_else(|| private_folder(folder).ok().and(folder.metadata().ok()))?;
        let is_private =
            metadata.uid() == rustix::process::geteuid().as_raw() && metadata.mode() & 0o022 == 0;
        if !is_private {
            tracing::debug!("`{}` is not used: others can write to it", folder.display());
        }
        is_private.then(|| folder.join(part))
    }

    pub(crate) fn digests(&self) -> Digests {
        Digests::new(self.private_cache("digests"))
    }

    pub(crate) fn compiler(&self) -> crate::sandbox::Compiler {
        crate::sandbox::Compiler::new(self.private_cache("compiled"), self.digests())
    }
}
