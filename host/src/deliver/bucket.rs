//! Puts results in a bucket, as `draft` puts them in a folder.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::Path;

use futures_util::{FutureExt, StreamExt, TryFutureExt, TryStreamExt, stream};

use crate::engine::Remainder;
use crate::error::{Error, ErrorKind, Result};
use crate::event::Cancel;
use crate::execute::read_whole;
use crate::files::{Digest, Digests, DiskFile, Folder, Tree};
use crate::remote::{Location, Object, Part, Upload};
use crate::runtime::block_on;

/// A larger file is sent in parts.
const WHOLE_UP_TO_BYTES: u64 = 2 << 20;
const REQUESTS_AT_ONCE: usize = 8;
/// A signed URL ends with the credentials that signed it, and a role's may have five minutes left. So a
/// pod is given no more at once than it can send in that time.
const BATCH_BYTES: u64 = 512 << 20;
const BATCH_PARTS: usize = 200;

/// Refuses a prefix that the caller cannot write to. It leaves no object there.
pub(super) fn check(uri: &str) -> Result<()> {
    block_on(async {
        Location::parse(uri)?.empty_folder_mark()?.begin_upload(0).await?.abort().await;
        Ok(())
    })
}

/// The objects of the results called `names`.
async fn existing(target: &Location, names: impl Iterator<Item = impl AsRef<OsStr>>) -> Result<Vec<Object>> {
    let found = stream::iter(names).map(async |name| target.join(Path::new(&name))?.all().await);
    found.buffered(REQUESTS_AT_ONCE).try_concat().await
}

fn objects_at(uri: &Path) -> Result<Vec<Object>> {
    block_on(Location::parse(&uri.to_string_lossy())?.all())
}

/// Changes when an object of the result at `uri` is added, removed or changed. None if it has no object.
pub(super) fn versions(uri: &Path) -> Result<Option<Digest>> {
    let objects = objects_at(uri)?;
    let versions =
        Vec::from_iter(objects.iter().map(|object| (object.location.to_string(), object.version())));
    Ok((!versions.is_empty()).then(|| Digests::of_json(&versions)))
}

pub(super) fn remove(uri: &Path) -> Result<()> {
    block_on(delete_all_but(&Vec::from_iter(objects_at(uri)?.iter().map(|object| &object.location)), &[]))
}

pub(super) fn clash(taken: impl std::fmt::Display) -> Error {
    Error::request(format!("`{taken}` already exists")).hint("pass --force to replace it")
}

/// Writes `files` below `target`, as all that is there by their names. The bulk is sent before anything appears.
pub(super) fn publish(
    target: &Path,
    files: &Folder,
    remainder: Option<&dyn Remainder>,
    replaces: bool,
    cancel: &Cancel,
) -> Result<()> {
    let target = &Location::parse(&target.to_string_lossy())?;
    let mut draft = Draft { remainder, cancel, whole: Vec::new(), in_parts: Vec::new() };
    let published = draft.add_all(target, files).and_then(|()| draft.send()).and_then(|()| {
        let before = block_on(cancel.guard(existing(target, files.entries.keys())))?;
        match before.first() {
            Some(taken) if !replaces => Err(clash(&taken.location)),
            _ => block_on(draft.commit(&before, replaces)),
        }
    });
    if published.is_err() {
        let aborts = stream::iter(&draft.in_parts);
        block_on(aborts.for_each_concurrent(REQUESTS_AT_ONCE, |large| large.upload.abort()));
    }
    // The task has run, so this is no longer a wrong request.
    published.map_err(|error| error.recast(ErrorKind::Request, ErrorKind::System))
}

struct Draft<'a> {
    remainder: Option<&'a dyn Remainder>,
    cancel: &'a Cancel,
    whole: Vec<(Location, Tree)>,
    in_parts: Vec<Large<'a>>,
}

struct Large<'a> {
    file: &'a DiskFile,
    upload: Upload,
    etags: Vec<String>,
}

impl<'a> Draft<'a> {
    fn is_held(&self, file: &DiskFile) -> bool {
        self.remainder.is_some_and(|remainder| remainder.holds(file))
    }

    fn add_all(&mut self, location: &Location, folder: &'a Folder) -> Result<()> {
        for (name, tree) in &folder.entries {
            let location = location.join(Path::new(name))?;
            match tree {
                Tree::Folder(inner) if inner.entries.is_empty() => {
                    self.whole.push((location.empty_folder_mark()?, Vec::new().into()));
                }
                Tree::Folder(inner) => self.add_all(&location, inner)?,
                Tree::File(file) if tree.size() > WHOLE_UP_TO_BYTES || self.is_held(file) => {
                    self.cancel.check()?;
                    let upload = block_on(location.begin_upload(tree.size()))?;
                    self.in_parts.push(Large { file, upload, etags: Vec::new() });
                }
                _ => self.whole.push((location, tree.clone())),
            }
        }
        Ok(())
    }

    fn send(&mut self) -> Result<()> {
        let (held, own): (Vec<_>, Vec<_>) =
            (0..self.in_parts.len()).partition(|at| self.is_held(self.in_parts[*at].file));
        for at in own {
            let Large { file, upload, etags } = &mut self.in_parts[at];
            *etags = block_on(self.cancel.guard(upload.send(&file.path)))?;
        }
        let (mut batch, mut batch_bytes) = (Vec::new(), 0);
        for at in held {
            for (number, bytes) in self.in_parts[at].upload.pod_parts() {
                batch_bytes += bytes.end - bytes.start;
                batch.push((at, block_on(self.cancel.guard(self.in_parts[at].upload.sign(number, bytes)))?));
                if batch_bytes >= BATCH_BYTES || batch.len() == BATCH_PARTS {
                    self.send_from_pod(std::mem::take(&mut batch))?;
                    batch_bytes = 0;
                }
            }
        }
        self.send_from_pod(batch)
    }

    /// Each part comes with the place of its file in `in_parts`.
    fn send_from_pod(&mut self, batch: Vec<(usize, Part)>) -> Result<()> {
        let Some(remainder) = self.remainder.filter(|_| !batch.is_empty()) else { return Ok(()) };
        let (places, parts): (Vec<_>, Vec<_>) =
            batch.into_iter().map(|(at, part)| (at, (self.in_parts[at].file, part))).unzip();
        for (at, etag) in places.into_iter().zip(remainder.send(&parts)?) {
            self.in_parts[at].etags.push(etag);
        }
        Ok(())
    }

    /// S3 cannot show many objects in one step, so a failure takes back those that are new.
    async fn commit(&self, before: &[Object], replaces: bool) -> Result<()> {
        let completions = self
            .in_parts
            .iter()
            .map(|large| (&large.upload.location, large.upload.complete(&large.etags).left_future()));
        let puts = self.whole.iter().map(|(location, tree)| {
            (location, async move { location.put(read_whole(tree)?, replaces).await }.right_future())
        });
        // A request that is under way is left to end, so that it is known whether it wrote.
        let stop = self.cancel.child();
        let mut requests = stream::iter(completions.chain(puts).take_while(|_| !stop.is_cancelled()))
            .map(|(location, request)| request.map_ok(move |()| location))
            .buffer_unordered(REQUESTS_AT_ONCE);
        let (mut written, mut failure) = (Vec::new(), None);
        while let Some(result) = requests.next().await {
            match result {
                Ok(location) => written.push(location),
                Err(error) => {
                    failure.get_or_insert(error);
                    stop.cancel();
                }
            }
        }

        let before: Vec<_> = before.iter().map(|object| &object.location).collect();
        match failure.map_or_else(|| stop.check(), Err) {
            Ok(()) => delete_all_but(&before, &written).await,
            Err(error) => {
                let _ = delete_all_but(&written, &before).await;
                Err(error)
            }
        }
    }
}

async fn delete_all_but(all: &[&Location], kept: &[&Location]) -> Result<()> {
    let kept: HashSet<_> = kept.iter().map(ToString::to_string).collect();
    let unwanted = all.iter().filter(|location| !kept.contains(&location.to_string()));
    stream::iter(unwanted)
        .map(|location| location.delete())
        .buffer_unordered(REQUESTS_AT_ONCE)
        .try_collect()
        .await
}
