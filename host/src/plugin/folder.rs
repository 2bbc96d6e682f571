//! The plugins in one folder. What each file offers is remembered until the file changes, so that
//! a plugin which a task does not use costs one `stat`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Manifest, Plugin};
use crate::error::ErrorKind;
use crate::files::{Digests, Stamp, read_json, write_json};
use crate::sandbox::{Compiler, Wasm};

/// A `.wasm` file, with what it offers or why it does not load.
pub(super) type Found = (PathBuf, Result<Manifest, String>);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Remembered {
    stamp: Stamp,
    outcome: Result<Manifest, String>,
}

/// One plugin's file may stand for a folder that holds only it.
pub(super) fn scan(folder: &Path, compiler: &Compiler, memory: Option<&Path>) -> Vec<Found> {
    let entries = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let itself = folder.is_file().then(|| folder.to_owned());
    let mut files: Vec<_> = entries.filter(|path| is_plugin_name(path)).chain(itself).collect();
    if files.is_empty() {
        return Vec::new();
    }
    files.sort();

    let identity = (env!("CARGO_PKG_VERSION"), folder.to_string_lossy());
    let index = memory.map(|memory| memory.join(Digests::of_json(&identity)));
    let known: BTreeMap<String, Remembered> =
        index.as_ref().and_then(|path| read_json(path).ok()).unwrap_or_default();
    let mut current = BTreeMap::new();
    let mut describe = |path: &Path| {
        let stamp = Stamp::of(&path.metadata().map_err(|error| error.to_string())?);
        let is_settled = stamp.is_settled();
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let outcome = match known.get(&name) {
            Some(known) if known.stamp == stamp => known.outcome.clone(),
            _ => match Plugin::describe(compiler, Wasm::File(path.to_owned())) {
                // The machine failed, which says nothing of the file.
                Err(error) if error.kind() == ErrorKind::System => return Err(error.message().to_owned()),
                outcome => outcome.map_err(|error| error.message().to_owned()),
            },
        };
        if is_settled {
            current.insert(name, Remembered { stamp, outcome: outcome.clone() });
        }
        outcome
    };
    let found = files.iter().map(|path| (path.clone(), describe(path))).collect();
    if let Some(index) = index.filter(|_| current != known) {
        // Only time is lost if it cannot be kept.
        let _ = write_json(&index, &current);
    }
    found
}

fn is_plugin_name(path: &Path) -> bool {
    let is_hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    !is_hidden && path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("wasm"))
}
