//! What stevo has put in each `--out` folder, so that it can tell its own results from the caller's files.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::journal::lines_of;
use super::{Store, names_in};
use crate::error::{OnPath, Result};
use crate::files::{self, Digest, Digests};
use crate::remote::uri_in;

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Delivery {
    pub path: PathBuf,
    /// Stands for the task's file and name, which stay the same when the task is edited.
    pub task: String,
    /// Stands for the call's values and paths, which stay the same when its result is renamed.
    #[serde(default)]
    pub call: String,
    pub content: Digest,
    /// In a bucket, the versions of its objects, since they cannot be hashed without a download.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub versions: Option<Digest>,
}

impl Store {
    fn deliveries_folder(&self) -> PathBuf {
        self.home.join("deliveries")
    }

    fn deliveries_file(&self, out: &Path) -> PathBuf {
        self.deliveries_folder().join(Digests::of_bytes(out.as_os_str().as_encoded_bytes()))
    }

    /// All that was ever delivered to `out`, by the folder that it went to.
    pub(crate) fn deliveries(&self, out: &Path) -> HashMap<PathBuf, Vec<Delivery>> {
        let mut by_folder = HashMap::<_, Vec<_>>::new();
        for delivery in read(self.deliveries_file(out)) {
            let folder = delivery.path.parent().unwrap_or(out).to_owned();
            by_folder.entry(folder).or_insert_with(|| Vec::with_capacity(1)).push(delivery);
        }
        by_folder
    }

    pub(crate) fn note_deliveries(&self, out: &Path, deliveries: &[Delivery]) -> Result<()> {
        let path = self.deliveries_file(out);
        files::append(&path, &lines(deliveries).on_path("write", &path)?)
    }

    /// Forgets the results that are no longer on this machine.
    pub(super) fn compact_deliveries(&self) -> Result<()> {
        for path in names_in(&self.deliveries_folder()).iter().map(|name| self.deliveries_folder().join(name))
        {
            let is_there = |delivery: &Delivery| uri_in(&delivery.path).is_some() || delivery.path.exists();
            match Vec::from_iter(IndexSet::<_>::from_iter(read(path.clone()).filter(is_there))) {
                kept if kept.is_empty() => files::remove(&path)?,
                kept => files::write_atomic(&path, &lines(&kept).on_path("write", &path)?)?,
            }
        }
        Ok(())
    }
}

fn read(path: PathBuf) -> impl Iterator<Item = Delivery> {
    lines_of(path).filter_map(|(_, line)| serde_json::from_slice(&line).ok())
}

/// The first newline ends a line that a kill may have cut short.
fn lines(deliveries: &[Delivery]) -> serde_json::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    for delivery in deliveries {
        bytes.push(b'\n');
        serde_json::to_writer(&mut bytes, delivery)?;
    }
    Ok(bytes)
}
