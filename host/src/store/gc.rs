//! Reclaims space. Results go only when the caller sets a limit.
//!
//! A result lives as long as any run that made or reused it, so deleting the oldest runs deletes the
//! least recently used results.

use std::collections::{HashMap, HashSet};
use std::fs::{File, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::index::Position;
use super::{LookupId, Store, StoredResult, format1, names_in, workspace};
use crate::Config;
use crate::error::{OnPath, Result};
use crate::files::{read_json, remove};

/// Compiled plugins and remembered hashes are made again at need, so they go without being asked for.
const DERIVED_LIFE: Duration = Duration::from_secs(30 * 24 * 3600);
/// A temporary file this old belongs to no running command.
const TEMPORARY_LIFE: Duration = Duration::from_secs(3600);
/// Starts the name of a folder that a `gc` has begun to delete.
const DOOMED: &str = ".doomed-";

/// Which runs and results [`Store::reclaim`] may delete. The default is none.
#[derive(Clone, Copy, Debug, Default)]
pub struct Retention {
    /// Those that were last used longer ago.
    pub older_than: Option<Duration>,
    /// The least recently used, until the store takes no more bytes than this.
    pub max_bytes: Option<u64>,
}

/// What [`Store::reclaim`] removed.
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

/// The runs that stay, and all that they need.
#[derive(Default)]
struct Kept {
    index: HashMap<LookupId, Position>,
    inodes: HashSet<u64>,
    bytes: u64,
}

impl Store {
    /// [`reclaim`](Self::reclaim), with only an age as the limit.
    pub fn collect_garbage(
        &self,
        config: &Config,
        older_than: Option<Duration>,
        dry_run: bool,
    ) -> Result<Reclaimed> {
        self.reclaim(config, Retention { older_than, max_bytes: None }, dry_run)
    }

    /// Removes what can be made again, and the runs and results that `retention` does not keep. A
    /// `dry_run` only counts. It works on a full disk.
    pub fn reclaim(&self, config: &Config, retention: Retention, dry_run: bool) -> Result<Reclaimed> {
        let mut sweep = Sweep { dry_run, reclaimed: Reclaimed::default(), counted: HashSet::new() };
        let age = retention.older_than.unwrap_or(Duration::MAX);
        for folder in
            ["compiled", "digests", "offers"].into_iter().filter_map(|part| config.private_cache(part))
        {
            sweep.files(&folder, age.min(DERIVED_LIFE), |_| true)?;
        }
        let is_named = |start: &'static str| move |path: &Path| file_name(path).starts_with(start);
        sweep.files(&self.work_folder(), TEMPORARY_LIFE, is_named(".tmp"))?;
        let is_free = |path: &Path| File::open(path).is_ok_and(|turn| turn.try_lock().is_ok());
        sweep.files(&self.turns_folder(), TEMPORARY_LIFE, is_free)?;

        if self.home.exists() && (retention.older_than.is_some() || retention.max_bytes.is_some()) {
            // Their engine has not answered in all this time.
            for leftover in self.leftovers().into_iter().filter(|_| !dry_run) {
                if workspace::start_of(&leftover.id)
                    .is_some_and(|start| is_older(start.into(), age.max(DERIVED_LIFE)))
                {
                    leftover.remove_folder().and_then(|()| leftover.forget())?;
                }
            }
            self.expire(&mut sweep, retention)?;
        }
        // Deleting takes long, so it is done with no lock held.
        for folder in [self.runs_folder(), format1::cache_folder(self)] {
            sweep.files(&folder, Duration::ZERO, is_named(DOOMED))?;
        }
        Ok(sweep.reclaimed)
    }

    fn expire(&self, sweep: &mut Sweep, retention: Retention) -> Result<()> {
        // A disk with no inode left cannot make the lock, and then no call has taken it either.
        let lock = File::options().append(true).create(true).open(self.gc_lock_file());
        lock.iter().try_for_each(File::lock).on_path("lock", &self.gc_lock_file())?;

        let (kept, expired) = self.choose(retention);
        let dropped = HashSet::<_>::from_iter(
            self.indexed_ids().filter(|id| id.is_of_cache() && !kept.index.contains_key(id)),
        );
        sweep.reclaimed.cache_entries = dropped.len() as u64;
        // The index goes first, so that a kill loses no result. On a full disk it can only go last.
        let is_indexed = sweep.dry_run || self.rewrite_index(&kept.index).is_ok();

        sweep.counted = kept.inodes.clone();
        for folder in &expired {
            let is_run = folder.starts_with(self.runs_folder());
            *(if is_run { &mut sweep.reclaimed.runs } else { &mut sweep.reclaimed.cache_entries }) += 1;
            sweep.doom(folder)?;
        }
        for shard in names_in(&self.objects_folder()) {
            let is_unused =
                |path: &Path| path.metadata().is_ok_and(|object| !kept.inodes.contains(&object.ino()));
            sweep.files(&self.objects_folder().join(shard), Duration::ZERO, is_unused)?;
        }
        let has_no_run = |path: &Path| {
            !read_json::<Vec<String>>(path)
                .is_ok_and(|runs| runs.iter().any(|run| self.run_folder(run).exists()))
        };
        sweep.files(&format1::maps_folder(self), Duration::ZERO, has_no_run)?;
        if !sweep.dry_run {
            for folder in [format1::maps_folder(self), format1::cache_folder(self)] {
                if names_in(&folder).is_empty() {
                    remove(&folder)?;
                }
            }
            // Only space is lost if the disk is still too full for this.
            let _ = self.compact_deliveries();
        }
        if is_indexed { Ok(()) } else { self.rewrite_index(&kept.index) }
    }

    /// Goes from the run that ended last to the first, and gives what stays and the folders that go.
    fn choose(&self, retention: Retention) -> (Kept, Vec<PathBuf>) {
        let folders = [self.runs_folder(), format1::cache_folder(self)];
        let folders =
            folders.iter().flat_map(|parent| names_in(parent).into_iter().map(|name| parent.join(name)));
        // A run's folder changes last, when its final record is renamed into it. A killed run's journal does.
        let changed = |path: &Path| path.metadata().and_then(|metadata| metadata.modified()).ok();
        let mut folders = Vec::from_iter(folders.filter_map(|folder| {
            let run = file_name(&folder);
            Some((self.is_live(&run), changed(&folder).max(changed(&self.rows_file(&run)))?, folder))
        }));
        folders.sort_unstable_by(|a, b| b.cmp(a));

        let (mut kept, mut expired) = (Kept::default(), Vec::new());
        if retention.max_bytes.is_some() {
            // Scratch folders go when their commands end, and may hold links to large inputs.
            let apart = [self.runs_folder(), format1::cache_folder(self), self.work_folder()];
            let is_other = |path: &Path| !apart.iter().any(|folder| folder == path);
            let is_object =
                |path: &Path| path.parent().and_then(Path::parent) == Some(&self.objects_folder());
            let others = walkdir::WalkDir::new(&self.home).into_iter();
            let others = others.filter_entry(|entry| is_other(entry.path()) && !is_object(entry.path()));
            kept.bytes =
                others.flatten().filter_map(|entry| entry.metadata().ok()).map(|file| space(&file)).sum();
        }
        for (is_live, used, folder) in folders {
            let is_old = retention.older_than.is_some_and(|age| is_older(used, age));
            let is_past_limit = !is_live && (is_old || !expired.is_empty());
            if is_past_limit || !self.keep(&folder, &mut kept, retention.max_bytes.filter(|_| !is_live)) {
                expired.push(folder);
            }
        }
        (kept, expired)
    }

    /// Adds a run to `kept`, unless that would pass `max_bytes`.
    fn keep(&self, folder: &Path, kept: &mut Kept, max_bytes: Option<u64>) -> bool {
        let run = file_name(folder);
        let (mut objects, mut index) = (HashSet::new(), Vec::new());
        for (offset, entry) in self.entries(&run) {
            if let Some(StoredResult::Object(content)) = &entry.result {
                objects.insert(content.clone());
            }
            let files = entry.result.and_then(|stored| self.load_result(&stored)).map(|result| result.files);
            for manifest in files.iter().flat_map(|files| files.values()) {
                manifest.for_each_file(&mut |content| _ = objects.insert(content.clone()));
            }
            index.extend(entry.lookup.into_iter().map(|id| (id, offset)));
        }
        let objects = objects.iter().filter_map(|content| self.object_file(content).metadata().ok());
        let files = everything_in(folder).chain(objects).filter(|file| !kept.inodes.contains(&file.ino()));
        let files = HashMap::<_, _>::from_iter(files.map(|file| (file.ino(), space(&file))));
        let bytes = kept.bytes + files.values().sum::<u64>();
        if max_bytes.is_some_and(|max| bytes > max) {
            return false;
        }
        kept.bytes = bytes;
        kept.inodes.extend(files.keys());
        for (id, offset) in index.into_iter().rev() {
            kept.index.entry(id).or_insert_with(|| (run.clone(), offset));
        }
        true
    }
}

struct Sweep {
    dry_run: bool,
    reclaimed: Reclaimed,
    /// The inodes whose space is not to be counted, or not again.
    counted: HashSet<u64>,
}

impl Sweep {
    fn count(&mut self, path: &Path) {
        let files = everything_in(path).filter(|file| self.counted.insert(file.ino()));
        self.reclaimed.bytes += files.map(|file| space(&file)).sum::<u64>();
    }

    /// Moves a folder out of sight, so that no one reads half of it.
    fn doom(&mut self, folder: &Path) -> Result<()> {
        self.count(folder);
        let doomed = folder.with_file_name(format!("{DOOMED}{}", file_name(folder)));
        // A full disk may have no room for the longer name.
        if self.dry_run || std::fs::rename(folder, doomed).is_ok() { Ok(()) } else { remove(folder) }
    }

    fn files(&mut self, folder: &Path, age: Duration, is_wanted: impl Fn(&Path) -> bool) -> Result<()> {
        for path in folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()) {
            if (age.is_zero() || is_stale(&path, age)) && is_wanted(&path) {
                if !file_name(&path).starts_with(DOOMED) {
                    self.count(&path);
                }
                if !self.dry_run {
                    remove(&path)?;
                }
            }
        }
        Ok(())
    }
}

fn everything_in(path: &Path) -> impl Iterator<Item = Metadata> + use<> {
    walkdir::WalkDir::new(path).into_iter().filter_map(|entry| entry.ok()?.metadata().ok())
}

fn space(file: &Metadata) -> u64 {
    file.blocks() * 512
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

pub(super) fn is_stale(path: &Path, age: Duration) -> bool {
    path.metadata().and_then(|metadata| metadata.modified()).is_ok_and(|time| is_older(time, age))
}

fn is_older(time: SystemTime, age: Duration) -> bool {
    time.elapsed().is_ok_and(|elapsed| elapsed >= age)
}
