//! The record and the journal of the run that this process is making.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Mutex;

use super::result::MAX_INLINE_BYTES;
use super::{Entry, Objects, Origin, Record, RowCounts, RunKind, Store, Workspace};
use crate::Outputs;
use crate::error::{Error, OnPath, Result};
use crate::event::{CallId, Cancel, Stream};
use crate::files::{Digests, private_folder, write_atomic};
use crate::mask::Mask;
use crate::runtime::lock;

pub(crate) struct RunWriter {
    pub store: Store,
    pub workspace: Workspace,
    pub objects: Objects,
    pub kind: RunKind,
    /// None until the first task is ready: a run whose engine never answered is not recorded.
    begun: Mutex<Option<Begun>>,
}

struct Begun {
    record: Record,
    /// Hides the secrets of the record's task.
    mask: Mask,
    journal: File,
    journal_bytes: u64,
}

impl RunWriter {
    pub fn open(store: Store, kind: RunKind, digests: &Digests) -> Result<Self> {
        let workspace = Workspace::open(&store)?;
        let objects = Objects::new(&store, digests, workspace.folder())?;
        Ok(Self { store, workspace, objects, kind, begun: Mutex::default() })
    }

    pub fn id(&self) -> &str {
        self.workspace.id()
    }

    pub fn folder(&self) -> PathBuf {
        self.store.run_folder(self.id())
    }

    /// The one call of `stevo run` has no number in its logs' names, or in messages.
    pub fn number_of(&self, call: CallId) -> Option<u64> {
        (self.kind != RunKind::Run).then_some(call.0)
    }

    pub fn log_file(&self, call: CallId, attempt: u32, stream: Stream) -> PathBuf {
        self.store.log_file(self.id(), self.number_of(call), attempt, stream)
    }

    /// Makes the run's folder, unless it has one. It is never seen without its record.
    pub fn begin(&self, mask: &Mask, record: impl FnOnce() -> Result<Record>) -> Result<()> {
        let mut begun = lock(&self.begun);
        if begun.is_some() {
            return Ok(());
        }
        let (record, draft, folder) = (record()?, self.workspace.folder().join("run"), self.folder());
        private_folder(&draft.join("logs"))?;
        let text = mask.stored_json(&record, &Record::MASKED).on_path("write", &folder)?;
        std::fs::write(draft.join("record.json"), text)
            .on_path("write", &self.store.record_file(self.id()))?;
        let journal = File::options().append(true).create(true).open(draft.join("calls.jsonl"));
        let journal = journal.on_path("write", &folder)?;
        private_folder(&self.store.runs_folder())?;
        std::fs::rename(&draft, &folder).on_path("create", &folder)?;
        *begun = Some(Begun { record, mask: mask.clone(), journal, journal_bytes: 0 });
        Ok(())
    }

    /// Adds a line to the journal, and if it `is_new` to the index. A reused result is in the index already.
    pub fn add(&self, entry: &Entry, is_new: bool, mask: &Mask) -> Result<()> {
        let path = self.store.journal_file(self.id());
        let mut line = mask.stored_json(entry, &Entry::MASKED).on_path("write", &path)?;
        line.push(b'\n');
        let offset = {
            let Some(Begun { record, journal, journal_bytes, .. }) = &mut *lock(&self.begun) else {
                return Ok(());
            };
            if self.kind == RunKind::Run {
                record.describe_call(entry);
            }
            if let Err(cause) = journal.write_all(&line) {
                // The next line must start where the index will say.
                let _ = journal.set_len(*journal_bytes);
                return Err(cause).on_path("write", &path);
            }
            std::mem::replace(journal_bytes, *journal_bytes + line.len() as u64)
        };
        entry.lookup.iter().filter(|_| is_new).try_for_each(|id| self.store.index(id, self.id(), offset))
    }

    /// Saves how the run ended. `outputs` are those of `stevo run`.
    pub fn end(&self, rows: RowCounts, outputs: Option<&Outputs>, error: Option<&Error>) -> Result<()> {
        let Some(Begun { mut record, mask, .. }) = lock(&self.begun).take() else { return Ok(()) };
        let path = self.store.record_file(self.id());
        record.rows = (self.kind != RunKind::Run).then_some(rows);
        record.end(error.map(|error| mask.error(error.clone())).as_ref());
        let outputs = mask.stored_json(&outputs, &[""]).on_path("write", &path)?;
        if outputs.len() <= MAX_INLINE_BYTES {
            record.outputs = serde_json::from_slice(&outputs).on_path("write", &path)?;
        } else {
            // So that each hit on a large table takes no more space.
            let (cancel, link) = (Cancel::default(), self.store.outputs_file(self.id()));
            let _held = self.store.hold_results(&cancel)?;
            let object = self.objects.add(&outputs.into(), &cancel)?;
            object.each_disk_file(&mut |file| self.objects.link(file, &link, &cancel))?;
        }
        write_atomic(&path, &mask.stored_json(&record, &Record::MASKED).on_path("write", &path)?)
    }
}

impl Record {
    fn describe_call(&mut self, entry: &Entry) {
        self.attempts.clone_from(&entry.attempts);
        self.image_id.clone_from(&entry.image);
        if !entry.argv.is_empty() {
            self.argv.clone_from(&entry.argv);
        }
        if let Some(Origin { run, row }) = entry.reused_from.clone() {
            (self.cached_from, self.cached_from_row) = (Some(run), row);
        }
    }
}
