//! Brings objects to this machine, in constant memory.

use std::collections::HashMap;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};

use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::{GetOptions, ObjectStore};

use super::{Listing, OBJECTS_AT_ONCE, Object, below};
use crate::error::{Error, ErrorKind, OnPath, Result};
use crate::event::Cancel;
use crate::files::{self, Access, Digest, Tree};
use crate::runtime::{block_on, lock};

/// One connection to S3 is slower than most lines, so a large object is read in ranges.
const RANGE_BYTES: u64 = 32 << 20;
const RANGES_AT_ONCE: usize = 4;

/// The downloads of one command. Calls that use the same objects at the same time share one.
#[derive(Default)]
pub(crate) struct Downloads(Mutex<HashMap<Digest, Weak<Download>>>);

/// A File or Dir on this machine, until the last user drops it.
pub(crate) struct Download {
    path: PathBuf,
    listing: Listing,
    tree: Mutex<Option<Tree>>,
}

impl Downloads {
    /// Fetches nothing yet. A new one gets its place in `folder`.
    pub fn claim(&self, listing: &Listing, folder: &Path) -> Arc<Download> {
        let (digest, mut all) = (listing.digest(), lock(&self.0));
        all.retain(|_, download| download.strong_count() > 0);
        all.get(&digest).and_then(Weak::upgrade).unwrap_or_else(|| {
            let path = folder.join(format!("download-{:x}", fastrand::u64(..)));
            let download = Arc::new(Download { path, listing: listing.clone(), tree: Mutex::default() });
            all.insert(digest, Arc::downgrade(&download));
            download
        })
    }
}

impl Download {
    pub fn tree(&self, cancel: &Cancel) -> Result<Tree> {
        let mut tree = lock(&self.tree);
        if let Some(tree) = &*tree {
            return Ok(tree.clone());
        }
        self.listing.write_hollow(&self.path)?;
        let fills = stream::iter(&self.listing.files)
            .map(async |(path, object)| object.fill(&below(&self.path, path)).await)
            .buffer_unordered(OBJECTS_AT_ONCE);
        block_on(cancel.guard(fills.try_collect::<()>()))?;
        Ok(tree.insert(Tree::scan(&self.path)?).clone())
    }
}

impl Drop for Download {
    fn drop(&mut self) {
        let _ = files::remove(&self.path);
    }
}

impl Listing {
    /// Makes it at `root` with [hollow](files::write_hollow) files, in place of what is there.
    pub fn write_hollow(&self, root: &Path) -> Result<()> {
        files::remove(root)?;
        self.folders.iter().try_for_each(|path| files::make_folder(&below(root, path), Access::AnyReads))?;
        self.files.iter().try_for_each(|(path, object)| files::write_hollow(&below(root, path), object.size))
    }
}

impl Object {
    /// Writes its content into a file that is there.
    pub async fn fill(&self, path: &Path) -> Result<()> {
        let file = File::options().write(true).open(path).on_path("write", path)?;
        let read_range = async |start: u64| {
            let mut rest = start..self.size.min(start + RANGE_BYTES);
            loop {
                let before = rest.start;
                match self.read(&mut rest, &file, path).await {
                    // `object_store` gives up after a time, even on a line that is only slow.
                    Err(error)
                        if error.kind() == ErrorKind::Engine && rest.start > before && !rest.is_empty() => {}
                    read => return read,
                }
            }
        };
        let starts = stream::iter((0..self.size).step_by(RANGE_BYTES as usize));
        starts.map(read_range).buffer_unordered(RANGES_AT_ONCE).try_collect::<()>().await?;
        // Tools compare these to see whether an index is current.
        file.set_modified(self.modified).on_path("write", path)
    }

    /// Takes what it has written off `rest`.
    async fn read(&self, rest: &mut Range<u64>, file: &File, path: &Path) -> Result<()> {
        let failure = |cause| self.location.failure("read", &cause);
        let options = GetOptions::new().with_if_match(self.etag.clone()).with_range(Some(rest.clone()));
        let answer = self.location.bucket.store.get_opts(&self.location.key, options).await;
        let mut chunks = answer.map_err(failure)?.into_stream();
        while let Some(chunk) = chunks.try_next().await.map_err(failure)? {
            file.write_all_at(&chunk, rest.start).on_path("write", path)?;
            rest.start += chunk.len() as u64;
        }
        if rest.start == rest.end {
            Ok(())
        } else {
            Err(Error::engine(format!("`{}` came cut short", self.location)))
        }
    }
}
