//! What a File or Dir in a bucket holds, listed once. The cache key and every download work from
//! this list, and a download fails rather than give another version.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::signer::{Method, SignedUrlOptions};
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt};

use super::{EMPTY_FOLDER_MARK, Location, OBJECTS_AT_ONCE};
use crate::error::{Error, Result};
use crate::files::{Budget, Digest, Digests};

/// One version of one object.
#[derive(Clone)]
pub(crate) struct Object {
    pub location: Location,
    pub size: u64,
    pub etag: Option<String>,
    pub modified: SystemTime,
}

/// Paths are relative to the File or Dir, which itself has the empty path.
#[derive(Clone, Default)]
pub(crate) struct Listing {
    /// Each comes after the one that holds it.
    pub folders: BTreeSet<PathBuf>,
    pub files: Vec<(PathBuf, Object)>,
}

/// `base` joined with a path of a [`Listing`].
pub(crate) fn below(base: &Path, path: &Path) -> PathBuf {
    base.iter().chain(path).collect()
}

impl Object {
    /// A URL that a pod can read it from.
    pub async fn url(&self) -> Result<String> {
        self.location.signed(Method::GET, &SignedUrlOptions::new()).await
    }

    /// Changes whenever it is written again with other content.
    pub fn version(&self) -> impl serde::Serialize + use<> {
        (self.size, self.etag.clone(), self.etag.is_none().then_some(self.modified))
    }
}

impl Listing {
    pub async fn of_file(location: &Location) -> Result<Self> {
        let object = match location.object().await? {
            Some(object) => object,
            None if location.children().await?.is_empty() => {
                return Err(Error::request(format!("there is no object `{location}`")));
            }
            None => return Err(Error::request(format!("`{location}` is a folder, and a File is declared"))),
        };
        Ok(Self { files: vec![(PathBuf::new(), object)], ..Self::default() })
    }

    /// It is empty if there is no such object.
    pub async fn of_optional_file(location: &Location) -> Result<Self> {
        let files = Vec::from_iter(location.object().await?.map(|object| (PathBuf::new(), object)));
        Ok(Self { files, ..Self::default() })
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && self.folders.is_empty()
    }

    pub async fn of_folder(location: &Location) -> Result<Self> {
        let objects = location.children().await?;
        if objects.is_empty() {
            return Err(Error::request(match location.object().await? {
                Some(_) => format!("`{location}` is not a folder, and a Dir is declared"),
                None => format!("there are no objects under `{location}`"),
            }));
        }
        let mut listing = Self::default();
        let mut sorted = stream::iter(objects).map(is_folder_mark).buffered(OBJECTS_AT_ONCE);
        while let Some((object, is_mark)) = sorted.try_next().await? {
            let parts = object.location.key.prefix_match(&location.key).into_iter().flatten();
            let path: PathBuf = parts.map(|part| part.as_ref().to_owned()).collect();
            let is_file = !is_mark && !path.ends_with(EMPTY_FOLDER_MARK) && path.file_name().is_some();
            listing.folders.extend(path.ancestors().skip(usize::from(!is_mark)).map(Path::to_owned));
            listing.files.extend(is_file.then_some((path, object)));
        }
        listing.folders.insert(PathBuf::new());
        match listing.files.iter().find(|(path, _)| listing.folders.contains(path)) {
            Some((_, both)) => {
                Err(Error::request(format!("`{}` is both a file and a folder", both.location)))
            }
            None => Ok(listing),
        }
    }

    /// An ETag is only comparable within one object, so its URI counts too.
    pub fn digest(&self) -> Digest {
        let files =
            self.files.iter().map(|(path, object)| (path, object.location.to_string(), object.version()));
        Digests::of_json(&(&self.folders, files.collect::<Vec<_>>()))
    }
}

/// Consoles make a folder as an empty object whose key ends in a slash, which `object_store` drops.
async fn is_folder_mark(object: Object) -> Result<(Object, bool)> {
    let may_be = object.size == 0 && object.location.key.filename() != Some(EMPTY_FOLDER_MARK);
    let is_mark = may_be && object.location.object().await?.is_none();
    Ok((object, is_mark))
}

impl Location {
    /// The object that has this key, and those below it.
    pub async fn all(&self) -> Result<Vec<Object>> {
        let (itself, children) = tokio::try_join!(self.object(), self.children())?;
        Ok(itself.into_iter().chain(children).collect())
    }

    async fn object(&self) -> Result<Option<Object>> {
        if self.key.is_root() {
            return Ok(None);
        }
        match self.bucket.store.head(&self.key).await {
            Ok(found) => Ok(Some(self.described(found))),
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            Err(cause) => Err(self.failure("read", &cause)),
        }
    }

    async fn children(&self) -> Result<Vec<Object>> {
        let (mut listed, mut budget, mut objects) =
            (self.bucket.store.list(Some(&self.key)), Budget::default(), Vec::new());
        while let Some(found) = listed.try_next().await.map_err(|cause| self.failure("list", &cause))? {
            budget
                .spend(found.location.parts_count())
                .map_err(|error| error.about(format_args!("`{self}`")))?;
            objects.push(self.described(found));
        }
        Ok(objects)
    }

    fn described(&self, found: ObjectMeta) -> Object {
        let ObjectMeta { location, size, e_tag, last_modified, .. } = found;
        Object { location: self.with_key(location), size, etag: e_tag, modified: last_modified.into() }
    }
}
