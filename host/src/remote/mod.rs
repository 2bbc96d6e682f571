//! Files and folders in S3 and its relatives. `object_store`'s types stay in this module.

mod bucket;
mod download;
mod listing;
mod region;
mod upload;
mod url;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use bucket::Bucket;
pub(crate) use download::{Download, Downloads};
pub(crate) use listing::{Listing, Object, below};
use object_store::path::Path as Key;
pub(crate) use upload::{Part, Upload};
pub(crate) use url::{
    UrlFile, UrlFiles, hide_url_credentials, hide_url_credentials_in_cells, is_web_url, parse_url,
    url_file_name,
};

use crate::error::{Error, ErrorKind, Result};
use crate::http::root_cause;
use crate::value::is_uri;

const SCHEME: &str = "s3://";
/// S3 has no folders, so an empty one is kept as an empty object of this name inside it.
const EMPTY_FOLDER_MARK: &str = ".stevo-empty";
const MOST_KEY_BYTES: usize = 1024;
/// Requests for separate objects that one call keeps open.
const OBJECTS_AT_ONCE: usize = 8;

/// An object, or the prefix of many.
#[derive(Clone)]
pub(crate) struct Location {
    bucket: Arc<Bucket>,
    key: Key,
}

/// The URI that `path` spells, if it is no path of this machine.
pub(crate) fn uri_in(path: &Path) -> Option<&str> {
    path.to_str().filter(|text| is_uri(text))
}

/// The bucket and the key of a URI that stevo can use itself. It needs no credentials.
pub(crate) fn split(uri: &str) -> Result<(&str, Key)> {
    let refuse = |why: &str| Error::request(format!("`{uri}` {why}"));
    let rest = uri.strip_prefix(SCHEME).ok_or_else(|| {
        refuse("is not an s3:// URI").hint("give a path, or for a File an http://, https:// or file:// URL")
    })?;
    let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    if !bucket.starts_with(|c: char| c.is_ascii_alphanumeric()) || !bucket.chars().all(is_allowed) {
        return Err(refuse("names no bucket").hint("write it like s3://bucket/key"));
    }
    let parsed = Key::parse(key).ok().filter(|_| !key.starts_with('/'));
    Ok((
        bucket,
        parsed.ok_or_else(|| refuse("has an empty part, `.`, `..` or a control character in its key"))?,
    ))
}

impl Location {
    pub fn parse(uri: &str) -> Result<Self> {
        let (bucket, key) = split(uri)?;
        Ok(Self { bucket: Bucket::named(bucket).map_err(|error| error.about(format_args!("`{uri}`")))?, key })
    }

    /// What is at a relative path below this.
    pub fn join(&self, path: &Path) -> Result<Self> {
        let key = path.to_str().and_then(|path| Key::parse(format!("{}/{path}", self.key)).ok());
        let key = key.ok_or_else(|| {
            Error::task(format!(
                "S3 cannot take the name {path:?}: it is not UTF-8, or has a control character"
            ))
        })?;
        if key.as_ref().len() > MOST_KEY_BYTES {
            return Err(Error::task(format!(
                "the key for {path:?} is longer than S3's limit of {MOST_KEY_BYTES} bytes"
            )));
        }
        Ok(self.with_key(key))
    }

    /// The object that stands for this folder while it is empty.
    pub fn empty_folder_mark(&self) -> Result<Self> {
        self.join(EMPTY_FOLDER_MARK.as_ref())
    }

    fn with_key(&self, key: Key) -> Self {
        Self { bucket: Arc::clone(&self.bucket), key }
    }

    /// A refusal is the caller's to mend, and anything else the server's.
    fn failure(&self, verb: &str, cause: &object_store::Error) -> Error {
        use object_store::Error::{
            AlreadyExists, InvalidPath, NotFound, PermissionDenied, Precondition, Unauthenticated,
        };
        let text = cause.to_string();
        let element = |name| Some(text.split_once(&format!("<{name}>"))?.1.split_once('<')?.0);
        let said = element("Message").map(str::to_owned);
        let (kind, why) = match cause {
            Precondition { .. } => (ErrorKind::Request, "it changed while it was read".to_owned()),
            AlreadyExists { .. } => (ErrorKind::Request, "it already exists".to_owned()),
            InvalidPath { source } => {
                (ErrorKind::Request, format!("a key in it can be no file's path: {source}"))
            }
            NotFound { .. } => {
                (ErrorKind::Request, said.unwrap_or_else(|| "there is no such object".to_owned()))
            }
            PermissionDenied { .. } | Unauthenticated { .. } => {
                (ErrorKind::Request, said.unwrap_or_else(|| "access is denied".to_owned()))
            }
            _ => {
                let kind =
                    if text.contains("status code: 4") { ErrorKind::Request } else { ErrorKind::Engine };
                (kind, said.unwrap_or_else(|| root_cause(cause)))
            }
        };
        let is_about_objects = matches!(
            cause,
            NotFound { .. } | Precondition { .. } | AlreadyExists { .. } | InvalidPath { .. }
        );
        Error::new(kind, format!("cannot {verb} `{self}`: {why}")).maybe_hint((!is_about_objects).then(
            || "check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_REGION and AWS_ENDPOINT_URL".to_owned(),
        ))
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{SCHEME}{}/{}", self.bucket.name, self.key)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_taken_as_it_is_spelt_and_never_leaves_its_bucket() {
        let mut random = fastrand::Rng::with_seed(7);
        let pieces = ["a", "/", ".", "..", " ", "%2F", "?", "#", "é", "\n", "+"];
        let mut accepted = 0;
        for _ in 0..5000 {
            let text: String = (0..random.usize(..6)).filter_map(|_| random.choice(pieces)).collect();
            let uri = format!("s3://data/{text}");
            let Ok((bucket, key)) = split(&uri) else { continue };
            accepted += 1;
            assert_eq!((bucket, key.as_ref()), ("data", text.strip_suffix('/').unwrap_or(&text)));
            assert!(key.parts().all(|part| !matches!(part.as_ref(), "" | "." | "..")), "{uri}");
        }
        assert!(accepted > 1000);
    }
}
