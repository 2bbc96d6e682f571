//! Puts results in their place: whole, and never over what the caller has made or changed.

mod bucket;
mod draft;
mod out;
mod overlap;

use std::path::{Path, PathBuf};

use draft::Draft;
pub(crate) use draft::draft_prefix;
pub(crate) use out::{Delivered, Existing, OutFolder};

use crate::error::Result;
use crate::event::{CallId, Cancel};
use crate::files::Folder;
use crate::store::RunWriter;

/// Where one call's results go in a folder of results.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Place<'a> {
    /// The folder itself, since there is no other call.
    Top,
    Numbered(CallId),
    /// A relative path of plain names.
    Named(&'a str),
}

impl<'a> Place<'a> {
    pub fn key(self) -> Option<&'a str> {
        if let Self::Named(key) = self { Some(key) } else { None }
    }

    pub fn within(self, folder: &Path) -> PathBuf {
        match self {
            Self::Top => folder.to_owned(),
            Self::Numbered(call) => folder.join(call.to_string()),
            Self::Named(name) => folder.join(name),
        }
    }
}

/// Without `--out`, results are read-only links in the run's folder. Gives the folder that holds them.
pub(crate) fn deliver_to_run(
    run: &RunWriter,
    place: Place,
    files: &Folder,
    cancel: &Cancel,
) -> Result<PathBuf> {
    let target = place.within(&run.folder().join("outputs"));
    if !files.entries.is_empty() {
        let link = &mut |file: &_, to: &_| cancel.check().and_then(|()| run.objects.link(file, to, cancel));
        Draft::write(run.workspace.folder(), run.id(), files, link)?.commit(&target, |_| false)?;
    }
    Ok(target)
}
