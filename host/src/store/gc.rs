//! Reclaims space. Results go only when the caller says how old they must be.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::{Store, Workspace, names_in, workspace};
use crate::Config;
use crate::error::{OnPath, Result};
use crate::files::remove;

/// Compiled plugins and remembered hashes are made again at need, so they go without being asked for.
const DERIVED_LIFE: Duration = Duration::from_secs(30 * 24 * 3600);
/// A temporary file this old belongs to no running command.
const TEMPORARY_LIFE: Duration = Duration::from_secs(3600);

/// What [`Store::collect_garbage`] removed.
#[derive(Clone, Copy, Debug, Default, serde::Serialize)]
#[non_exhaustive]
pub struct Reclaimed {
    /// Runs, with their logs and results.
    pub runs: u64,
    /// Cached results.
    pub cache_entries: u64,
    /// The disk space of all that was removed.
    pub bytes: u64,
}

impl Store {
    /// Removes what can be made again and, if `older_than` is given, the runs that ended and the
    /// cached results that were last used longer ago. A `dry_run` only counts.
    pub fn collect_garbage(
        &self,
        config: &Config,
        older_than: Option<Duration>,
        dry_run: bool,
    ) -> Result<Reclaimed> {
        let workspace = Workspace::open(self)?;
        let mut sweep =
            Sweep { bin: workspace.folder().join("bin"), dry_run, reclaimed: Reclaimed::default() };
        let swept = self.sweep(&mut sweep, config, older_than);
        workspace.close(true);
        swept.map(|()| sweep.reclaimed)
    }

    fn sweep(&self, sweep: &mut Sweep, config: &Config, older_than: Option<Duration>) -> Result<()> {
        let derived_life = older_than.map_or(DERIVED_LIFE, |age| age.min(DERIVED_LIFE));
        for folder in
            ["compiled", "digests", "offers"].into_iter().filter_map(|part| config.private_cache(part))
        {
            sweep.files(&folder, derived_life, |_| true)?;
        }
        sweep.files(&self.work_folder(), TEMPORARY_LIFE, |name| name.starts_with(".tmp"))?;
        let Some(age) = older_than else { return Ok(()) };

        for id in self.run_ids() {
            let began_long_ago = workspace::start_of(&id).is_some_and(|start| is_older(start.into(), age));
            // The folder changes last when the final record is renamed into it.
            if began_long_ago && !self.is_live(&id) && is_stale(&self.run_folder(&id), age) {
                sweep.reclaimed.runs += u64::from(sweep.folder(&self.run_folder(&id))?);
            }
        }
        let cache = self.home.join("cache");
        for entry in names_in(&cache).iter().map(|name| cache.join(name)).filter(|entry| is_stale(entry, age))
        {
            sweep.reclaimed.cache_entries += u64::from(sweep.folder(&entry)?);
        }
        let turns = cache.join(".turns");
        let is_free =
            |name: &str| std::fs::File::open(turns.join(name)).is_ok_and(|turn| turn.try_lock().is_ok());
        sweep.files(&turns, age.max(TEMPORARY_LIFE), is_free)
    }
}

struct Sweep {
    bin: PathBuf,
    dry_run: bool,
    reclaimed: Reclaimed,
}

impl Sweep {
    /// Moves the folder out of sight first, so that no one reads half of it. Another `gc` may be first.
    fn folder(&mut self, folder: &Path) -> Result<bool> {
        let folder = if self.dry_run {
            folder
        } else {
            match std::fs::rename(folder, &self.bin) {
                Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(false),
                moved => moved.on_path("remove", folder)?,
            }
            &self.bin
        };
        let entries = walkdir::WalkDir::new(folder).into_iter().flatten();
        self.reclaimed.bytes +=
            entries.filter_map(|entry| Some(entry.metadata().ok()?.blocks() * 512)).sum::<u64>();
        remove(&self.bin).map(|()| true)
    }

    fn files(&mut self, folder: &Path, age: Duration, is_wanted: impl Fn(&str) -> bool) -> Result<()> {
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            if is_stale(&entry.path(), age) && is_wanted(&entry.file_name().to_string_lossy()) {
                self.reclaimed.bytes += entry.metadata().map_or(0, |metadata| metadata.blocks() * 512);
                if !self.dry_run {
                    remove(&entry.path())?;
                }
            }
        }
        Ok(())
    }
}

fn is_stale(path: &Path, age: Duration) -> bool {
    path.metadata().and_then(|metadata| metadata.modified()).is_ok_and(|time| is_older(time, age))
}

fn is_older(time: SystemTime, age: Duration) -> bool {
    time.elapsed().is_ok_and(|elapsed| elapsed >= age)
}
