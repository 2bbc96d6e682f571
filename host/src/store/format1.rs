//! Reads the cache and the rows that format 1 stored. A result that is reused is stored again in
//! today's format, so nothing is converted beforehand.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use indexmap::IndexMap;
use serde::Deserialize;

use super::journal::{line_at, lines_of};
use super::{Origin, Store, names_in};
use crate::error::Result;
use crate::event::Cancel;
use crate::files::{self, Access, Digest, Digests, Folder, Manifest, Tree, fingerprint, read_json};
use crate::packed::Packed;
use crate::task::Output;
use crate::{Outputs, Task};

/// Format 1 had the hash of each bundled plugin in its keys. These are those of version 0.1.0.
pub(crate) const BUNDLED_PLUGINS: [(&str, &str); 8] = [
    ("flyte", "7e09975528cd483d015d0d237e691f56802ab6c7ebfffa7b2b3ee6e3fba786fe"),
    ("jinja", "253b2dabcd3c6638ec27b5b8369b7cdfedb7e70a6b0c73e5b94b454b8e94bdbe"),
    ("json", "164a2d7cbfce90499d9e929dc20dcd34814eedc0e792154ca527f626e9649d82"),
    ("msgpack", "9ddb6140604bd758349e57ddd28e362b4b1787029af331dd8dce10837580c954"),
    ("proto", "2852d173a61ea79127398931226eec2bfc62787b2535872dcf411c7c9915cca7"),
    ("table", "8e7cee7dfef9b28fd544e2bc35ddfed1b167e40737be3634f8984f3f2d1e5040"),
    ("toml", "4d964e930ecb30f41e51a7e3809a30eff1b4cb4fc8db9e9c1d844172b1217239"),
    ("yaml", "507d99b3444eb18d30a97ed06c7952b1a58036f07cc252d76769c9bca3096a17"),
];

/// Results that JSON cannot hold, as MessagePack in base64.
type Exact = IndexMap<String, String>;

#[derive(Deserialize)]
struct CacheEntry {
    #[serde(flatten)]
    origin: Origin,
    outputs: IndexMap<String, Packed>,
    #[serde(default)]
    exact: Exact,
    files: Digest,
}

#[derive(Deserialize)]
struct Row {
    row: u64,
    outputs: IndexMap<String, Packed>,
    cached_from: Option<String>,
    cached_from_row: Option<u64>,
    receipt: Receipt,
}

#[derive(Deserialize)]
struct Receipt {
    key: Digest,
    /// `RUN/ROW`, which is another than the row's own if it was resumed.
    origin: String,
    /// The folder of its files, with their fingerprint.
    files: Option<(PathBuf, Digest)>,
    #[serde(default)]
    exact: Exact,
}

pub(crate) struct Found {
    pub origin: Origin,
    pub values: Outputs,
    pub files: Folder,
}

/// The format 1 results of one store.
pub(crate) struct Format1 {
    store: Store,
    rows: OnceLock<Rows>,
    /// Where the files of each folder were [set aside](Self::set_aside).
    copies: OnceLock<HashMap<PathBuf, PathBuf>>,
}

#[derive(Default)]
struct Rows {
    /// Where the rows with each key are, by their origin.
    by_key: HashMap<Digest, IndexMap<String, (String, u64)>>,
    /// The key and the fingerprint of the last row that wrote to each folder.
    by_folder: HashMap<PathBuf, (Digest, Digest)>,
}

pub(super) fn rows_file(store: &Store, run: &str) -> PathBuf {
    store.run_folder(run).join("rows.jsonl")
}

pub(super) fn cache_folder(store: &Store) -> PathBuf {
    store.home.join("cache")
}

/// Each file here lists the runs of one `map`.
pub(super) fn maps_folder(store: &Store) -> PathBuf {
    store.home.join("maps")
}

fn rows(store: &Store, run: &str) -> impl Iterator<Item = (u64, Row)> + use<> {
    lines_of(rows_file(store, run))
        .filter_map(|(offset, line)| Some((offset, serde_json::from_slice(&line).ok()?)))
}

pub(super) fn origin_of(store: &Store, run: &str, number: u64) -> Option<Origin> {
    let find = |run: &str, number| rows(store, run).map(|(_, row)| row).find(|row| row.row == number);
    let first = find(run, number)?.origin()?;
    // A row that was resumed may itself have come from the cache.
    first.row.and_then(|number| find(&first.run, number)?.origin()).or(Some(first))
}

impl Row {
    fn origin(&self) -> Option<Origin> {
        let (run, row) = self.receipt.origin.split_once('/')?;
        Some(match &self.cached_from {
            Some(run) => Origin { run: run.clone(), row: self.cached_from_row },
            None => Origin { run: run.to_owned(), row: row.parse().ok() },
        })
    }
}

impl Format1 {
    /// Gives nothing for a store that has no such results.
    pub fn open(store: &Store) -> Option<Self> {
        let has_results = cache_folder(store).exists() || maps_folder(store).exists();
        has_results.then(|| Self { store: store.clone(), rows: OnceLock::new(), copies: OnceLock::new() })
    }

    pub fn cached(&self, task: &Task, key: &Digest, digests: &Digests, cancel: &Cancel) -> Option<Found> {
        let folder = cache_folder(&self.store).join(key);
        let entry: CacheEntry = read_json(&folder.join("entry.json")).ok()?;
        let files = Tree::scan(&folder.join("files")).ok()?;
        let manifest = Manifest::of(&files, &mut |file| digests.of_input(file, cancel)).ok()?;
        let files = Folder { entries: files.entries()?.clone(), ..Folder::default() };
        let values =
            restore(task, entry.outputs, &entry.exact).filter(|_| manifest.digest() == entry.files)?;
        self.found(task, entry.origin, values, files)
    }

    /// `replicate` says which of the rows with this key, from 0.
    pub fn resumed(&self, task: &Task, key: &Digest, replicate: u32) -> Option<Found> {
        let (_, (run, offset)) = self.rows().by_key.get(key)?.get_index(replicate as usize)?;
        let row: Row = line_at(rows_file(&self.store, run), *offset)?;
        let origin = row.origin()?;
        let (mut values, mut files) = (restore(task, row.outputs, &row.receipt.exact)?, Folder::default());
        if let Some((folder, expected)) = &row.receipt.files {
            // Sizes and times can be equal by chance, so the files must also be the last that went there.
            self.rows().by_folder.get(folder).filter(|last| **last == (key.clone(), expected.clone()))?;
            let copy = self.copies.get().and_then(|copies| copies.get(folder));
            files = results_in(task, copy.unwrap_or(folder), expected)?;
            values.move_paths(&|path| path.strip_prefix(folder).unwrap_or(path).to_owned());
        }
        self.found(task, origin, values, files)
    }

    /// The task's results in `folder`, if they are as a row left them.
    pub fn untouched(&self, task: &Task, folder: &Path) -> Option<Folder> {
        results_in(task, folder, &self.rows().by_folder.get(folder)?.1)
    }

    /// Links the task's results in `out` into `scratch`. They are the only copies, and a row that has moved
    /// may replace one before its own row has taken it.
    pub fn set_aside(&self, task: &Task, out: &Path, scratch: &Path, cancel: &Cancel) -> Result<()> {
        let (out, mut copies) = (files::resolved(out), HashMap::new());
        for folder in self.rows().by_folder.keys().filter(|folder| files::resolved(folder).starts_with(&out))
        {
            let Some(results) = self.untouched(task, folder) else { continue };
            let copy = scratch.join(format!("set-aside-{:x}", fastrand::u64(..)));
            files::write_tree(&results.into(), &copy, Access::Caller, &mut |file, to| {
                file.link_input(to).or_else(|_| files::copy_file(file, to, Access::Caller, cancel))
            })?;
            copies.insert(folder.clone(), copy);
        }
        self.copies.get_or_init(|| copies);
        Ok(())
    }

    /// A result from a warm container is not taken for a fresh one.
    fn found(&self, task: &Task, origin: Origin, values: Outputs, files: Folder) -> Option<Found> {
        let (values, files) = with_todays_names(task, values, files)?;
        let was_warm =
            || self.store.record(&origin.run).is_ok_and(|record| !record.task["reusable"].is_null());
        (task.reusable.is_some() || !was_warm()).then(|| Found { origin: origin.clone(), values, files })
    }

    fn rows(&self) -> &Rows {
        self.rows.get_or_init(|| {
            let maps = maps_folder(&self.store);
            let runs = names_in(&maps)
                .into_iter()
                .filter_map(|name| read_json::<Vec<String>>(&maps.join(name)).ok());
            let mut all = Rows::default();
            for run in std::collections::BTreeSet::from_iter(runs.flatten()).into_iter().rev() {
                let mut receipts =
                    Vec::from_iter(rows(&self.store, &run).map(|(at, row)| (row.row, at, row.receipt)));
                receipts.sort_by_key(|(number, ..)| *number);
                for (_, offset, Receipt { key, origin, files, .. }) in receipts {
                    if let Some((folder, fingerprint)) = files {
                        all.by_folder.entry(folder).or_insert((key.clone(), fingerprint));
                    }
                    all.by_key.entry(key).or_default().entry(origin).or_insert((run.clone(), offset));
                }
            }
            all
        })
    }
}

fn results_in(task: &Task, folder: &Path, expected: &Digest) -> Option<Folder> {
    let mut files = Folder::default();
    for name in task.file_outputs().filter(|name| folder.join(name).exists()) {
        files.insert(name, Tree::scan(&folder.join(name)).ok()?);
    }
    (fingerprint(&files.clone().into()) == *expected).then_some(files)
}

/// Format 1 named each result after its output. It took a placeholder in `file` or `glob` for plain text, so
/// it has no result for such a task.
fn with_todays_names(task: &Task, mut values: Outputs, old: Folder) -> Option<(Outputs, Folder)> {
    if task.outputs.values().any(|output| output.template().is_some()) {
        return None;
    }
    let renamed = |path: &Path| {
        let mut parts = path.iter();
        let old_name = parts.next().unwrap_or_default().to_string_lossy();
        let output = task.outputs.get(&*old_name);
        let name = output.map_or(&*old_name, |output| Output::result_name(&old_name, output.path(&old_name)));
        [name.as_ref()].into_iter().chain(parts).collect::<PathBuf>()
    };
    values.move_paths(&renamed);
    let entries = old.entries.into_iter().map(|(name, tree)| (renamed(name.as_ref()).into(), tree));
    Some((values, Folder { entries: entries.collect(), ..Folder::default() }))
}

fn restore(task: &Task, mut outputs: IndexMap<String, Packed>, exact: &Exact) -> Option<Outputs> {
    for (name, text) in exact {
        outputs.insert(name.clone(), Packed::new(BASE64_STANDARD.decode(text).ok()?, usize::MAX).ok()?);
    }
    Outputs::unpacked(task.output_types(), outputs)
}

#[cfg(test)]
mod tests {
    use stevo_plugin::value::{Map, Value};

    use super::*;

    #[test]
    fn a_result_gets_the_name_that_file_gives_and_none_is_found_for_a_placeholder() {
        let renamed = |file: &str| {
            let task = format!("image = 'a'\noutputs.o = {{ type = 'File', file = '{file}' }}");
            let task = Task::parse(&task, crate::Syntax::Toml, "/").unwrap();
            let mut files = Folder::default();
            files.insert("o", Vec::new());
            let values = Map::from([("o".to_owned(), Value::File("o".to_owned()))]);
            let (values, files) = with_todays_names(&task, values.into(), files)?;
            Some((values["o"].clone(), Vec::from_iter(files.entries.into_keys())))
        };
        assert_eq!(renamed("d/x.gz"), Some((Value::File("x.gz".to_owned()), vec!["x.gz".into()])));
        assert_eq!(renamed("{{.inputs.s}}"), None);
    }
}
