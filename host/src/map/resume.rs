//! What `--resume` makes of the journals of earlier runs.

use std::collections::{HashMap, HashSet, VecDeque};
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde::Deserialize;

use super::journal::Receipt;
use crate::error::Result;
use crate::files::{Digest, Folder, read_json, write_json};
use crate::remote::uri_in;
use crate::run::{Results, Session, part_fingerprints, results_in};
use crate::runtime::lock;
use crate::store::Saved;
use crate::{Store, Task};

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
    unclaimed: Mutex<HashMap<Digest, VecDeque<Place>>>,
    /// Each row's folder, and each result in it, as stevo left it.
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
        let (mut unclaimed, mut origins) = (HashMap::<_, VecDeque<_>>::new(), HashSet::new());
        for file in lineage.runs.iter().rev().filter_map(|run| File::open(store.rows_file(run)).ok()) {
            let mut offset = 0;
            for line in BufReader::new(&file).split(b'\n').map_while(Result::ok) {
                // A failed row has no receipt, and a line that a kill cut short does not parse.
                if let Ok(Stored { row, receipt, .. }) =
                    serde_json::from_slice::<Stored<serde::de::IgnoredAny>>(&line)
                {
                    let fingerprints = receipt.files.map(|(_, whole)| whole).into_iter().chain(receipt.parts);
                    earlier.folders.extend(fingerprints.map(|fingerprint| (row, fingerprint)));
                    if origins.insert(receipt.origin) {
                        let place =
                            Place { row, journal: earlier.journals.len(), offset, length: line.len() };
                        unclaimed.entry(receipt.key).or_default().push_back(place);
                    }
                }
                offset += line.len() as u64 + 1;
            }
            earlier.journals.push(file);
        }
        Self { unclaimed: Mutex::new(unclaimed), ..earlier }
    }

    pub fn is_empty(&self) -> bool {
        self.journals.is_empty()
    }

    /// Whether `folder` holds just what earlier runs put there for this row, so that replacing it
    /// loses nothing of the caller's.
    pub fn made(&self, task: &Task, row: u64, folder: &Path) -> bool {
        let is_known = |fingerprint| self.folders.contains(&(row, fingerprint));
        !self.folders.is_empty()
            && results_in(task, folder).is_some_and(|(files, whole)| {
                is_known(whole) || !files.entries.is_empty() && part_fingerprints(&files).all(is_known)
            })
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
            places.remove(at)?
        };
        let mut line = vec![0; place.length];
        self.journals[place.journal].read_exact_at(&mut line, place.offset).ok()?;
        let Stored::<Saved> { outputs, receipt, .. } = serde_json::from_slice(&line).ok()?;
        let mut values = outputs.restore(task, &receipt.exact)?;
        let Some((folder, expected)) = &receipt.files else {
            return Some((Results { values, files: Folder::default() }, receipt));
        };
        let (files, _) = results_in(task, folder).filter(|(_, fingerprint)| fingerprint == expected)?;
        values.move_paths(&|path| path.strip_prefix(folder).unwrap_or(path).to_owned());
        Some((Results { values, files }, receipt))
    }
}
