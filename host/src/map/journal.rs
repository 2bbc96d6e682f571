//! The record of a `map`'s rows, written as each ends, and what `--resume` makes of it.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde::{Deserialize, Serialize};
use stevo_plugin::value::Map;

use super::Row;
use crate::error::{OnPath, Result};
use crate::files::{Digest, Folder, read_json, write_json};
use crate::remote::uri_in;
use crate::run::{Call, Results, Session, as_json, results_in};
use crate::runtime::lock;
use crate::store::AttemptRecord;
use crate::value::move_paths;
use crate::{Store, Task};

/// What a later `map` needs to take a row over.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Receipt {
    pub key: Digest,
    /// The run and row that first made this result.
    pub origin: String,
    /// The folder of its files, with their fingerprint.
    pub files: Option<(PathBuf, Digest)>,
}

#[derive(Serialize)]
struct Line<'a, R> {
    #[serde(flatten)]
    row: R,
    attempts: &'a [AttemptRecord],
    cached_from: &'a Option<String>,
    receipt: Option<&'a Receipt>,
}

pub(super) struct Journal {
    file: File,
    path: PathBuf,
}

impl Journal {
    pub fn create(session: &Session) -> Result<Self> {
        let path = session.store.rows_file(session.id());
        Ok(Self {
            file: File::options().append(true).create(true).open(&path).on_path("write", &path)?,
            path,
        })
    }

    /// One write to a file that only grows, so that lines from several threads stay whole.
    pub fn add(&self, session: &Session, row: &Row, call: &Call, receipt: Option<&Receipt>) -> Result<()> {
        let (attempts, cached_from) = (&call.attempts[..], &call.cached_from);
        let line = if session.mask.is_empty() {
            serde_json::to_vec(&Line { row, attempts, cached_from, receipt })
        } else {
            let mut row = as_json(row);
            let masked = ["inputs", "extra", "outputs"]
                .map(|part| row.get_mut(part).is_some_and(|part| session.mask.json(part)));
            // Masked results cannot be given again.
            serde_json::to_vec(&Line { row, attempts, cached_from, receipt: receipt.filter(|_| !masked[2]) })
        };
        let mut line = line.on_path("write", &self.path)?;
        line.push(b'\n');
        (&self.file).write_all(&line).on_path("write", &self.path)
    }
}

/// The runs of one task over one sheet into one folder, oldest first.
pub(super) struct Lineage {
    path: PathBuf,
    runs: Vec<String>,
}

impl Lineage {
    pub fn find(store: &Store, task: &Task, sheet: Option<&Path>, out: Option<&Path>) -> Self {
        let real = |path: Option<&Path>| {
            path.map(|path| {
                let whole =
                    if uri_in(path).is_some() { Ok(path.to_owned()) } else { std::path::absolute(path) };
                whole.unwrap_or_default().components().collect::<PathBuf>().to_string_lossy().into_owned()
            })
        };
        // With `--out`, the folder says which map is meant, and the sheet may be a corrected copy.
        let path = store.lineage_file(&(real(task.file()), &task.name, real(out).or(real(sheet))));
        Self { runs: read_json(&path).unwrap_or_default(), path }
    }

    pub fn join(&self, run: &str) -> Result<()> {
        write_json(&self.path, &self.runs.iter().map(String::as_str).chain([run]).collect::<Vec<_>>())
    }

    /// A run that reached the end of its sheet has a line for every row, so it stands for all before it.
    pub fn replace(&self, run: &str) -> Result<()> {
        write_json(&self.path, &[run])
    }
}

/// The rows that succeeded in earlier runs. Only their places are kept in memory.
#[derive(Default)]
pub(super) struct Earlier {
    journals: Vec<File>,
    unclaimed: Mutex<HashMap<Digest, Vec<Place>>>,
    /// Each row's folder as stevo left it.
    folders: HashSet<(u64, Digest)>,
}

struct Place {
    row: u64,
    journal: usize,
    offset: u64,
    length: usize,
}

#[derive(Deserialize)]
struct Stored<O> {
    row: u64,
    outputs: O,
    receipt: Receipt,
}

impl Earlier {
    pub fn load(store: &Store, lineage: &Lineage) -> Self {
        let mut earlier = Self::default();
        let (mut unclaimed, mut origins) = (HashMap::<_, Vec<_>>::new(), HashSet::new());
        for file in lineage.runs.iter().rev().filter_map(|run| File::open(store.rows_file(run)).ok()) {
            let mut offset = 0;
            for line in BufReader::new(&file).split(b'\n').map_while(Result::ok) {
                // A failed row has no receipt, and a line that a kill cut short does not parse.
                if let Ok(Stored { row, receipt, .. }) =
                    serde_json::from_slice::<Stored<serde::de::IgnoredAny>>(&line)
                {
                    earlier.folders.extend(receipt.files.map(|(_, fingerprint)| (row, fingerprint)));
                    if origins.insert(receipt.origin) {
                        let place =
                            Place { row, journal: earlier.journals.len(), offset, length: line.len() };
                        unclaimed.entry(receipt.key).or_default().push(place);
                    }
                }
                offset += line.len() as u64 + 1;
            }
            earlier.journals.push(file);
        }
        Self { unclaimed: Mutex::new(unclaimed), ..earlier }
    }

    /// Whether `folder` holds just what an earlier run put there for this row, so that replacing it
    /// loses nothing of the caller's.
    pub fn made(&self, task: &Task, row: u64, folder: &Path) -> bool {
        !self.folders.is_empty()
            && results_in(task, folder)
                .is_some_and(|(_, fingerprint)| self.folders.contains(&(row, fingerprint)))
    }

    /// An earlier result for this key, whose files are as they were left. Each is given once: equal
    /// rows may be replicates, and must not share one result.
    pub fn claim(&self, session: &Session, key: &Digest, row: u64) -> Option<(Results, Receipt)> {
        let task = session.runner.task();
        // In `--out`, another row's folder may be replaced at any moment.
        let may_move = session.out.is_none() || !task.outputs.values().any(|output| output.ty.holds_paths());
        let place = {
            let mut unclaimed = lock(&self.unclaimed);
            let places = unclaimed.get_mut(key)?;
            let at = places
                .iter()
                .position(|place| place.row == row)
                .or((may_move && places.len() == 1).then_some(0))?;
            places.remove(at)
        };
        let mut line = vec![0; place.length];
        self.journals[place.journal].read_exact_at(&mut line, place.offset).ok()?;
        let Stored::<Map> { outputs, receipt, .. } = serde_json::from_slice(&line).ok()?;
        let Some((folder, expected)) = &receipt.files else {
            return Some((Results::restore(task, outputs, Folder::default()), receipt));
        };
        let (files, _) = results_in(task, folder).filter(|(_, fingerprint)| fingerprint == expected)?;
        let mut results = Results::restore(task, outputs, files);
        let relative = |path: &Path| path.strip_prefix(folder).unwrap_or(path).to_owned();
        results.values.values_mut().for_each(|value| move_paths(value, &relative));
        Some((results, receipt))
    }
}
