//! File inputs that are `http://` or `https://` URLs.
//!
//! A server's ETag or date does not prove that a body is unchanged, so each command downloads the file,
//! and it then counts by its content as any other.

use std::collections::HashMap;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use backon::Retryable;
use reqwest::header::{ACCEPT_ENCODING, CONTENT_TYPE};
use reqwest::{Client, StatusCode, Url};
use stevo_plugin::value::{Map, Value};

use crate::error::{Error, ErrorKind, OnPath, Result};
use crate::event::Cancel;
use crate::files::{self, Access, Tree};
use crate::runtime::{block_on, lock, retries};

const HIDDEN: &str = "***";
const MAX_RETRIES: u32 = 4;
const MAX_SILENCE: Duration = Duration::from_secs(60);
/// Downloads that no call is using are kept for later calls, until they take this part of the free disk.
const KEPT_PART_OF_DISK: u64 = 4;

pub(crate) fn is_web_url(uri: &str) -> bool {
    uri.split_once("://").is_some_and(|(scheme, _)| matches!(&*scheme.to_lowercase(), "http" | "https"))
}

pub(crate) fn parse_url(url: &str) -> Result<Url> {
    let shown = || without_credentials(url);
    if url.ends_with(&format!("?{HIDDEN}")) || url.contains(&format!("://{HIDDEN}@")) {
        return Err(Error::request(format!("`{url}` comes from a record, which keeps no password or query"))
            .hint("run the task again with the whole URL, or with the downloaded file"));
    }
    Url::parse(url).map_err(|cause| Error::request(format!("`{}` is not a valid URL: {cause}", shown())))
}

/// Hides a URL's user, password and query, since any of them may be a credential. It need not be valid.
fn without_credentials(url: &str) -> String {
    let (url, query) =
        url.split_once('?').map_or((url, String::new()), |(url, _)| (url, format!("?{HIDDEN}")));
    let (scheme, rest) = url.split_once("://").unwrap_or_default();
    match rest.split('/').next().and_then(|authority| authority.rfind('@')) {
        Some(at) => format!("{scheme}://{HIDDEN}{}{query}", &rest[at..]),
        None => format!("{url}{query}"),
    }
}

/// Makes the web URLs among a call's inputs fit for a record. A `str` stays, since it is in the command too.
pub(crate) fn hide_url_credentials(inputs: &mut Map) {
    inputs.values_mut().for_each(|value| hide_in(value, false));
}

/// The same for a row's other cells, in which a File of the map before is text.
pub(crate) fn hide_url_credentials_in_cells(cells: &mut Map) {
    cells.values_mut().for_each(|value| hide_in(value, true));
}

fn hide_in(value: &mut Value, text_too: bool) {
    match value {
        Value::Str(_) if !text_too => {}
        Value::File(url) | Value::Str(url) if is_web_url(url) => *url = without_credentials(url),
        Value::List(items) => items.iter_mut().for_each(|item| hide_in(item, text_too)),
        Value::Map(map) => map.values_mut().for_each(|item| hide_in(item, text_too)),
        _ => {}
    }
}

/// The last part of a URL's path, if that can name a file.
pub(crate) fn url_file_name(url: &str) -> Option<String> {
    let url = Url::parse(url).ok()?;
    let name = percent_encoding::percent_decode_str(url.path_segments()?.next_back()?).decode_utf8().ok()?;
    files::is_file_name(&name).then(|| name.into_owned())
}

/// The downloads of one session.
#[derive(Default)]
pub(crate) struct UrlFiles {
    client: OnceLock<Result<Client>>,
    by_url: Mutex<HashMap<String, Arc<UrlFile>>>,
}

/// It stays on this machine until its last user drops it.
pub(crate) struct UrlFile {
    path: PathBuf,
    /// None if the server has no such file.
    tree: OnceLock<Result<Option<Tree>>>,
}

impl UrlFiles {
    /// Downloads `url` into `folder`, unless another call has. If it `is_optional`, the server need not have it.
    pub fn get(
        &self,
        url: &str,
        is_optional: bool,
        folder: &Path,
        cancel: &Cancel,
    ) -> Result<(Option<Tree>, Arc<UrlFile>)> {
        let file = self.claim(url, folder);
        let tree = file.tree.get_or_init(|| {
            let (client, url) = (self.client()?, parse_url(url)?);
            let is_temporary = |error: &Error| error.kind() == ErrorKind::Engine;
            let download =
                (|| download(client, &url, &file.path)).retry(retries(MAX_RETRIES)).when(is_temporary);
            block_on(cancel.guard(download))?.then(|| Tree::scan(&file.path)).transpose()
        });
        match tree.clone()? {
            None if !is_optional => Err(refused(&parse_url(url)?, StatusCode::NOT_FOUND)),
            tree => Ok((tree, file)),
        }
    }

    fn claim(&self, url: &str, folder: &Path) -> Arc<UrlFile> {
        let mut by_url = lock(&self.by_url);
        if let Some(file) = by_url.get(url) {
            return Arc::clone(file);
        }
        // Looking only now and then keeps a sheet of many URLs linear.
        if by_url.len() < 64 || by_url.len().is_multiple_of(by_url.len().isqrt()) {
            let kept: u64 = by_url
                .values()
                .filter_map(|file| Some(file.tree.get()?.as_ref().ok()?.as_ref()?.size()))
                .sum();
            if files::free_bytes(folder).is_some_and(|free| kept > free / KEPT_PART_OF_DISK) {
                by_url.retain(|_, file| Arc::strong_count(file) > 1);
            }
        }
        let path = folder.join(format!("url-{:x}", fastrand::u64(..)));
        Arc::clone(by_url.entry(url.to_owned()).or_insert(Arc::new(UrlFile { path, tree: OnceLock::new() })))
    }

    fn client(&self) -> Result<&Client> {
        let client = self.client.get_or_init(|| {
            let built = crate::http::client().connect_timeout(MAX_SILENCE).read_timeout(MAX_SILENCE).build();
            built.map_err(|cause| {
                Error::new(ErrorKind::System, format!("cannot set up HTTP: {}", crate::http::cause(cause)))
            })
        });
        client.as_ref().map_err(Clone::clone)
    }
}

impl Drop for UrlFile {
    fn drop(&mut self) {
        let _ = files::remove(&self.path);
    }
}

fn failure(url: &Url, kind: ErrorKind, why: &str) -> Error {
    // A password or a query may be a credential.
    Error::new(kind, format!("cannot download `{}{}`: {why}", url.origin().ascii_serialization(), url.path()))
}

fn refused(url: &Url, status: StatusCode) -> Error {
    let is_busy = matches!(status, StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS);
    let kind = if status.is_server_error() || is_busy { ErrorKind::Engine } else { ErrorKind::Request };
    failure(url, kind, &format!("the server answers {status}"))
}

/// Gives whether the server has the file. An error of kind `Engine` is the server's or the network's, and
/// worth another try.
async fn download(client: &Client, url: &Url, path: &Path) -> Result<bool> {
    let broken = |cause: reqwest::Error| {
        let kind =
            if cause.is_redirect() || cause.is_builder() { ErrorKind::Request } else { ErrorKind::Engine };
        failure(url, kind, &crate::http::cause(cause))
    };
    let mut response =
        client.get(url.clone()).header(ACCEPT_ENCODING, "identity").send().await.map_err(broken)?;
    match response.status() {
        StatusCode::OK => {}
        StatusCode::NOT_FOUND => return Ok(false),
        status => return Err(refused(url, status)),
    }
    let is_html =
        response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/html"));
    let extension =
        Path::new(url.path()).extension().map(|extension| extension.to_string_lossy().to_lowercase());
    let mut may_be_error_page = is_html && extension.is_some_and(|extension| !extension.contains("htm"));

    files::remove(path)?;
    files::write_file(path, &[], Access::AnyReads)?;
    let mut file = File::options().write(true).open(path).on_path("write", path)?;
    while let Some(chunk) = response.chunk().await.map_err(broken)? {
        // Some servers call everything HTML, so the body must look like it too.
        if std::mem::take(&mut may_be_error_page) && chunk.trim_ascii_start().starts_with(b"<") {
            return Err(failure(url, ErrorKind::Request, "the server gives a web page in its place")
                .hint("it may want a login; if the page is what you want, download it and give its path"));
        }
        file.write_all(&chunk).on_path("write", path)?;
    }
    Ok(true)
}
