//! Reclaims space. Results go only when the caller says how old they must be.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use super::{Store, names_in, workspace};
use crate::Config;
use crate::error::{OnPath, Result};
use crate::files::remove;

/// Compiled plugins and remembered hashes are made again at need, so they go without being asked for.
const DERIVED_LIFE: Duration = Duration::from_secs(30 * 24 * 3600);
/// A temporary file this old belongs to no running command.
const TEMPORARY_LIFE: Duration = Duration::from_secs(3600);

/// Starts the name of a folder that a `gc` has begun to delete.
const DOOMED: &str = ".doomed-";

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
        // Nothing is written, so that it works on a full disk.
        let mut sweep = Sweep { dry_run, reclaimed: Reclaimed::default() };
        self.sweep(&mut sweep, config, older_than).map(|()| sweep.reclaimed)
    }

    fn sweep(&self, sweep: &mut Sweep, config: &Config, older_than: Option<Duration>) -> Result<()> {
        let derived_life = older_than.map_or(DERIVED_LIFE, |age| age.min(DERIVED_LIFE));
        for folder in
            ["compiled", "digests", "offers"].into_iter().filter_map(|part| config.private_cache(part))
        {
            sweep.files(&folder, derived_life, |_| true)?;
        }
        sweep.files(&self.work_folder(), TEMPORARY_LIFE, |name| name.starts_with(".tmp"))?;
        let (runs, cache) = (self.home.join("runs"), self.home.join("cache"));
        for folder in [&runs, &cache] {
            sweep.files(folder, Duration::ZERO, |name| name.starts_with(DOOMED))?;
        }
        let Some(age) = older_than else { return Ok(()) };

        // Their engine has not answered in all this time.
        for leftover in self.leftovers().into_iter().filter(|_| !sweep.dry_run) {
            if workspace::start_of(&leftover.id)
                .is_some_and(|start| is_older(start.into(), age.max(DERIVED_LIFE)))
            {
                leftover.remove_folder().and_then(|()| leftover.forget())?;
            }
        }

        for id in self.run_ids() {
            let began_long_ago = workspace::start_of(&id).is_some_and(|start| is_older(start.into(), age));
            // The folder changes last when the final record is renamed into it.
            if began_long_ago && !self.is_live(&id) && is_stale(&self.run_folder(&id), age) {
                sweep.reclaimed.runs += u64::from(sweep.folder(&self.run_folder(&id))?);
            }
        }
        sweep.files(&cache.join(".last"), age.max(TEMPORARY_LIFE), |_| true)?;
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
    dry_run: bool,
    reclaimed: Reclaimed,
}

impl Sweep {
    /// Moves the folder out of sight first, so that no one reads half of it. Another `gc` may be first.
    fn folder(&mut self, folder: &Path) -> Result<bool> {
        let doomed = folder.with_file_name(format!("{DOOMED}{:x}", fastrand::u64(..)));
        let entries = walkdir::WalkDir::new(folder).into_iter().flatten();
        let bytes: u64 = entries.filter_map(|entry| Some(entry.metadata().ok()?.blocks() * 512)).sum();
        if !self.dry_run {
            match std::fs::rename(folder, &doomed) {
                Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(false),
                moved => moved.on_path("remove", folder)?,
            }
            remove(&doomed)?;
        }
        self.reclaimed.bytes += bytes;
        Ok(true)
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

pub(super) fn is_stale(path: &Path, age: Duration) -> bool {
    path.metadata().and_then(|metadata| metadata.modified()).is_ok_and(|time| is_older(time, age))
}

fn is_older(time: SystemTime, age: Duration) -> bool {
    time.elapsed().is_ok_and(|elapsed| elapsed >= age)
}
