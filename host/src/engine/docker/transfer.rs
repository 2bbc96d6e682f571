//! Moves files through the engine's archive API, in constant memory.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use bollard::query_parameters::{DownloadFromContainerOptions, UploadToContainerOptions};
use futures_util::TryStreamExt;
use tokio::io::DuplexStream;
use tokio_util::io::{ReaderStream, StreamReader, SyncIoBridge};

use super::handle::Handle;
use crate::error::{Error, ErrorKind, OnPath, Result};
use crate::files::{Access, Folder, Tree, archive};

const BUFFER_BYTES: usize = 256 << 10;

pub(super) type Packer = tar::Builder<BufWriter<SyncIoBridge<DuplexStream>>>;

/// Streams the archive that `pack` writes as the body of `request`.
pub(super) async fn send(
    pack: impl FnOnce(&mut Packer) -> io::Result<()> + Send + 'static,
    request: impl AsyncFnOnce(ReaderStream<DuplexStream>) -> Result<()>,
) -> Result<()> {
    let (writer, reader) = tokio::io::duplex(BUFFER_BYTES);
    let packing = tokio::task::spawn_blocking(move || {
        let mut archive =
            tar::Builder::new(BufWriter::with_capacity(BUFFER_BYTES, SyncIoBridge::new(writer)));
        pack(&mut archive)?;
        archive.into_inner()?.flush()
    });
    request(ReaderStream::with_capacity(reader, BUFFER_BYTES)).await?;
    // The engine accepts an archive that ends early, so its answer alone proves nothing. It may also
    // answer before it has read the padding at the end.
    match packing.await.map_err(io::Error::other).flatten() {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::new(ErrorKind::System, format!("cannot send files to the engine: {error}")))
        }
        _ => Ok(()),
    }
}

impl Handle {
    /// Writes each tree at its path below `folder`.
    pub async fn upload(&self, folder: &Path, trees: Vec<(PathBuf, Tree, Access)>) -> Result<()> {
        let client = &self.client;
        let path = folder.to_string_lossy().into_owned();
        let pack = move |packer: &mut Packer| archive::pack(packer, trees);
        let upload = send(pack, async |body| {
            let options = UploadToContainerOptions { path, ..UploadToContainerOptions::default() };
            let docker = client.unhurried();
            let sent =
                docker.upload_to_container(&self.name, Some(options), bollard::body_try_stream(body)).await;
            sent.map_err(|cause| client.failure("copy files into the container", &cause))
        });
        self.while_alive(upload).await
    }

    /// Sets the mode of a folder that is there.
    pub async fn open_folder(&self, folder: &Path, access: Access) -> Result<()> {
        let (Some(parent), Some(name)) = (folder.parent(), folder.file_name()) else { return Ok(()) };
        self.upload(parent, vec![(name.into(), Folder::default().into(), access)]).await
    }

    /// Copies what is in the container's `folder` into the empty folder `into`.
    pub async fn download(&self, folder: &Path, into: &Path) -> Result<()> {
        let options = DownloadFromContainerOptions { path: folder.to_string_lossy().into_owned() };
        let client = &self.client;
        let stream = client.unhurried().download_from_container(&self.name, Some(options));
        let failure = |cause| io::Error::other(client.failure("copy files out of the container", &cause));

        let (mut writer, reader) = tokio::io::duplex(BUFFER_BYTES);
        let target = into.to_owned();
        let unpacking = tokio::task::spawn_blocking(move || {
            let mut reader = SyncIoBridge::new(reader);
            archive::unpack(io::BufReader::with_capacity(BUFFER_BYTES, &mut reader), &target)?;
            io::copy(&mut reader, &mut io::sink()).map(drop)
        });
        self.while_alive(async {
            let received =
                tokio::io::copy_buf(&mut StreamReader::new(stream.map_err(failure)), &mut writer).await;
            drop(writer);
            let unpacked = unpacking.await.map_err(io::Error::other).flatten();
            match received.map_err(io::Error::downcast::<Error>) {
                Err(Ok(error)) => Err(error),
                _ => unpacked.on_path("write the task's files to", into),
            }
        })
        .await
    }
}
