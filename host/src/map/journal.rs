//! The record of a `map`'s rows, written as each ends.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Row;
use crate::error::{OnPath, Result};
use crate::files::Digest;
use crate::run::{Call, Session, as_json};
use crate::store::{AttemptRecord, Exact};

/// What a later `map` needs to take a row over.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Receipt {
    pub key: Digest,
    /// The run and row that first made this result.
    pub origin: String,
    /// The folder of its files, with their fingerprint.
    pub files: Option<(PathBuf, Digest)>,
    /// The fingerprint of each of several results there. They are replaced one by one, so a kill can leave a mix.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<Digest>,
    #[serde(default, skip_serializing_if = "Exact::is_empty")]
    pub exact: Exact,
}

#[derive(Serialize)]
struct Line<'a, R> {
    #[serde(flatten)]
    row: R,
    attempts: &'a [AttemptRecord],
    cached_from: Option<&'a str>,
    cached_from_row: Option<u64>,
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
        let (attempts, origin) = (&call.attempts[..], call.cached_from.as_ref());
        let (cached_from, cached_from_row) =
            (origin.map(|origin| &*origin.run), origin.and_then(|origin| origin.row));
        let line = if session.mask.is_empty() {
            serde_json::to_vec(&Line { row, attempts, cached_from, cached_from_row, receipt })
        } else {
            let mut row = as_json(row);
            let masked = ["inputs", "extra", "outputs"]
                .map(|part| row.get_mut(part).is_some_and(|part| session.mask.json(part)));
            // Masked results cannot be given again.
            serde_json::to_vec(&Line {
                row,
                attempts,
                cached_from,
                cached_from_row,
                receipt: receipt.filter(|_| !masked[2]),
            })
        };
        let mut line = line.on_path("write", &self.path)?;
        line.push(b'\n');
        (&self.file).write_all(&line).on_path("write", &self.path)
    }
}
