//! Puts File and Dir inputs in the deployment's object store, in constant memory.

use std::collections::HashMap;
use std::io::Read;
use std::path::Path;
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use futures_util::{StreamExt, TryStreamExt, stream};
use md5::{Digest as _, Md5};
use reqwest::header::{CONTENT_LENGTH, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Body, Url};
use serde::Deserialize;
use serde_json::json;
use stevo_plugin::value::{Map, Type, Value};
use tokio::sync::{Notify, OnceCell};
use tokio_util::io::ReaderStream;

use crate::error::{Error, OnPath, Result};
use crate::files::fingerprint;
use crate::files::{Digests, Tree};
use crate::flyte::Client;
use crate::flyte::message::malformed;
use crate::flyte::rpc::{Fault, Method, retrying};
use crate::runtime::{block_on, lock};
use crate::value::{is_uri, map_leaves};
use crate::{Cancel, Observer, Task, http, wording};

const CHUNK_BYTES: usize = 256 << 10;
const FILES_AT_ONCE: usize = 8;
const ROOT_CHARS: usize = 32;
/// Flyte reads a file's name as part of a URL, so `a#1` would be stored as `a`.
const URL_SIGNS: [char; 3] = ['%', '#', '?'];
const STORE: &str = "the object store";

/// Held during its upload, so that the rows of a `map` that share an input send it once.
type Uploaded = Arc<Mutex<Option<String>>>;

pub(super) struct Uploader {
    client: Client,
    server: OnceCell<Url>,
    /// By path and fingerprint.
    uris: Mutex<HashMap<(String, String), Uploaded>>,
}

struct Blob<'a> {
    /// Its path under the upload's root.
    name: String,
    content: &'a Tree,
    /// In base64.
    md5: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Location {
    signed_url: String,
    native_url: String,
    headers: HashMap<String, String>,
}

impl Uploader {
    pub fn new(client: Client) -> Self {
        Self { client, server: OnceCell::new(), uris: Mutex::default() }
    }

    /// `values`, with each File and Dir of this machine replaced by its copy's URI.
    pub fn with_uris(&self, task: &Task, values: &Map, observer: &Observer, cancel: &Cancel) -> Result<Map> {
        let mut uploaded = Map::new();
        for ((name, input), value) in task.inputs.iter().zip(values.values()) {
            let value = map_leaves(value.clone(), &input.ty, &mut |leaf, ty, _| {
                let (path, tree) = match &leaf {
                    Value::File(path) | Value::Dir(path) if !is_uri(path) => {
                        (path, Tree::scan(Path::new(path))?)
                    }
                    Value::Map(inline) if *ty == Type::File => match inline.get("contents") {
                        Some(Value::Str(contents)) => (name, contents.clone().into()),
                        _ => return Ok(leaf),
                    },
                    _ => return Ok(leaf),
                };
                Ok(Value::Str(self.once(path, &tree, observer, cancel)?).typed(ty))
            });
            uploaded
                .insert(name.clone(), value.map_err(|error| error.about(format_args!("input `{name}`")))?);
        }
        Ok(uploaded)
    }

    fn once(&self, path: &str, tree: &Tree, observer: &Observer, cancel: &Cancel) -> Result<String> {
        let slot = Arc::clone(lock(&self.uris).entry((path.to_owned(), fingerprint(tree))).or_default());
        let mut uri = lock(&slot);
        if let Some(uri) = &*uri {
            return Ok(uri.clone());
        }
        let mut blobs = Vec::new();
        let name = if tree.is_folder() { "" } else { path.rsplit('/').next().unwrap_or(path) };
        let name = URL_SIGNS
            .iter()
            .fold(name.to_owned(), |name, sign| name.replace(*sign, &format!("%{:02X}", *sign as u8)));
        if list(tree, name, &mut blobs, cancel)? > 0 {
            observer
                .notice(format!("the empty folders in `{path}` are lost: an object store has only files"));
        }
        Ok(uri.insert(block_on(cancel.guard(self.upload(&blobs, tree.is_folder())))?).clone())
    }

    /// The root is named after the content, so that the cluster's cache knows the same input again.
    async fn upload(&self, blobs: &[Blob<'_>], is_folder: bool) -> Result<String> {
        let listing: Vec<_> = blobs.iter().map(|blob| (&blob.name, &blob.md5, blob.content.size())).collect();
        let root = &Digests::of_json(&listing)[..ROOT_CHARS];
        let puts = stream::iter(blobs).map(|blob| async move {
            let once = || async {
                let location = self.locate(root, blob).await?;
                self.put(&location, blob).await?;
                Ok(location.native_url)
            };
            let uri = retrying(once)
                .await
                .map_err(|it| it.error.about(format_args!("cannot upload `{}`", blob.name)))?;
            if is_folder { folder_of(&uri, root, &blob.name) } else { Ok(uri) }
        });
        match puts.buffer_unordered(FILES_AT_ONCE).try_fold(None, async |_, uri| Ok(Some(uri))).await? {
            Some(uri) => Ok(uri),
            None => {
                // An empty Dir is a place with nothing in it.
                let nothing = Tree::from(Vec::new());
                let blob = Blob {
                    name: "none".to_owned(),
                    content: &nothing,
                    md5: BASE64_STANDARD.encode(Md5::digest([])),
                };
                folder_of(&self.locate(root, &blob).await?.native_url, root, &blob.name)
            }
        }
    }

    async fn locate(&self, root: &str, blob: &Blob<'_>) -> Result<Location, Fault> {
        let (connection, scope) = (self.client.connection(), self.client.scope());
        let find_server =
            || connection.data_server(json!({"projectId": scope.project_id()}), "CREATE_UPLOAD_LOCATION");
        let request = Method::UPLOAD_LOCATION.request(json!({
            "org": scope.org,
            "project": scope.project,
            "domain": scope.domain,
            "filenameRoot": root,
            "filename": blob.name,
            "expiresIn": "900s",
            "contentMd5": blob.md5,
            "addContentMd5Metadata": true,
            "contentLength": blob.content.size(),
        }))?;
        let request = request.to(self.server.get_or_try_init(find_server).await?);
        let location: Location = connection.call(&request).await?.read()?;
        if is_uri(&location.native_url) {
            Ok(location)
        } else {
            Err(malformed("it gives an upload no URI").into())
        }
    }

    /// The signed URL is the only credential that the store gets.
    async fn put(&self, location: &Location, blob: &Blob<'_>) -> Result<(), Fault> {
        let transport = &self.client.connection().transport;
        let url = Url::parse(&location.signed_url)
            .map_err(|why| malformed(format_args!("the upload URL: {why}")))?;
        let mut headers = HeaderMap::new();
        let own = [("content-md5", &*blob.md5)].into_iter();
        let azure = location.native_url.starts_with("abfs").then_some(("x-ms-blob-type", "BlockBlob"));
        for (name, value) in
            location.headers.iter().map(|(name, value)| (&**name, &**value)).chain(own).chain(azure)
        {
            headers.insert(
                HeaderName::try_from(name).map_err(malformed)?,
                HeaderValue::try_from(value).map_err(malformed)?,
            );
        }
        headers.insert(CONTENT_LENGTH, blob.content.size().into());

        let progress = Arc::new(Notify::new());
        let body = match blob.content {
            Tree::File(file) => {
                let (reader, progress) = (tokio::fs::File::open(&file.path).await, Arc::clone(&progress));
                let chunks = ReaderStream::with_capacity(reader.on_path("read", &file.path)?, CHUNK_BYTES);
                Body::wrap_stream(chunks.inspect(move |_| progress.notify_one()))
            }
            Tree::Bytes(bytes) => bytes.to_vec().into(),
            Tree::Folder(_) => unreachable!("only files are listed"),
        };
        let stalled =
            async { while tokio::time::timeout(transport.timeout, progress.notified()).await.is_ok() {} };
        let sent = tokio::select! {
            sent = transport.client_for(&url)?.put(url).headers(headers).body(body).send() => sent.map_err(http::cause),
            () = stalled => Err(format!("it took nothing for {}", wording::duration(transport.timeout))),
        };
        let response = sent.map_err(|why| Fault::transient(format!("cannot reach {STORE}: {why}")))?;
        if response.status().is_success() {
            return Ok(());
        }
        let mut fault = Fault::of_status(STORE, response.status());
        // The rest of the reply may repeat the URL's signature.
        let reply = String::from_utf8_lossy(&transport.body(response).await.unwrap_or_default()).into_owned();
        if let Some((code, _)) = reply.split_once("<Code>").and_then(|(_, rest)| rest.split_once('<')) {
            fault.error = fault.error.note(format!("its reason is {}", wording::quoted(code)));
        }
        Err(fault)
    }
}

/// Hashes the files in `tree`, and counts the empty folders below it.
fn list<'a>(tree: &'a Tree, name: String, blobs: &mut Vec<Blob<'a>>, cancel: &Cancel) -> Result<usize> {
    let Some(entries) = tree.entries() else {
        let (mut reader, mut md5) = (tree.open()?, Md5::new());
        let mut chunk = vec![0; CHUNK_BYTES.min(tree.size() as usize + 1)];
        while let length @ 1.. = reader.read(&mut chunk).on_path("read", Path::new(&name))? {
            cancel.check()?;
            md5.update(&chunk[..length]);
        }
        blobs.push(Blob { name, content: tree, md5: BASE64_STANDARD.encode(md5.finalize()) });
        return Ok(0);
    };
    let mut empty = usize::from(entries.is_empty() && !name.is_empty());
    for (entry_name, entry) in entries {
        let path = Path::new(&name).join(entry_name);
        let name = path
            .to_str()
            .ok_or_else(|| anyhow::anyhow!("its name is not UTF-8"))
            .on_given_path("upload", &path)?;
        // Escaping is no help here: a pod lists the folder, and reads each name as a URL again.
        if name.contains(URL_SIGNS) {
            return Err(Error::request(format!(
                "Flyte would change the name {}, since it has `%`, `#` or `?`",
                wording::quoted(name)
            ))
            .hint("rename it, or pack the folder into an archive"));
        }
        empty += list(entry, name.to_owned(), blobs, cancel)?;
    }
    Ok(empty)
}

/// The URI of a Dir, from that of a file in it.
fn folder_of(uri: &str, root: &str, name: &str) -> Result<String> {
    let parts = uri.split_once(&format!("/{root}/"));
    let (start, _) =
        parts.filter(|(_, rest)| rest.split('/').count() == name.split('/').count()).ok_or_else(|| {
            Error::engine(format!("Flyte stored `{name}` outside its folder, at {uri}"))
                .hint("put the folder in the object store yourself, and give its URI")
        })?;
    Ok(format!("{start}/{root}"))
}
