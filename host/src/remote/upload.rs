//! Writes objects. A large one is sent in parts, which no reader sees until it is completed.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::multipart::{MultipartStore, PartId};
use object_store::signer::{Method, SignedUrlOptions};
use object_store::{ObjectStore, ObjectStoreExt, PutMode};

use super::Location;
use crate::error::{OnPath, Result};

/// S3's limit for one object.
const MOST_PARTS: u64 = 10_000;
/// This machine holds each part in memory while it is sent.
const OWN_PART_BYTES: u64 = 8 << 20;
const OWN_PARTS_AT_ONCE: usize = 3;
/// A pod streams its parts, and starts a program for each.
const POD_PART_BYTES: u64 = 128 << 20;

/// An object that is being written.
pub(crate) struct Upload {
    pub location: Location,
    id: String,
    size: u64,
}

/// A part of a file, and the URL that takes it. It starts at a whole MiB.
pub(crate) struct Part {
    pub bytes: Range<u64>,
    pub url: String,
}

impl Location {
    pub async fn put(&self, content: Vec<u8>, replaces: bool) -> Result<()> {
        let mode = if replaces { PutMode::Overwrite } else { PutMode::Create };
        let put = self.bucket.store.put_opts(&self.key, content.into(), mode.into()).await;
        put.map(drop).map_err(|cause| self.failure("write", &cause))
    }

    pub async fn delete(&self) -> Result<()> {
        self.bucket.store.delete(&self.key).await.map_err(|cause| self.failure("delete", &cause))
    }

    pub async fn begin_upload(&self, size: u64) -> Result<Upload> {
        let id = self.bucket.store.create_multipart(&self.key).await;
        Ok(Upload { id: id.map_err(|cause| self.failure("write", &cause))?, location: self.clone(), size })
    }
}

impl Upload {
    /// Sends a file of this machine, and gives the ETag of each part.
    pub async fn send(&self, path: &Path) -> Result<Vec<String>> {
        let (file, Location { bucket, key }) = (File::open(path).on_path("read", path)?, &self.location);
        let send_part = async |(index, bytes): (usize, Range<u64>)| {
            let mut content = vec![0; (bytes.end - bytes.start) as usize];
            file.read_exact_at(&mut content, bytes.start).on_path("read", path)?;
            let sent = bucket.store.put_part(key, &self.id, index, content.into()).await;
            sent.map(|part| part.content_id).map_err(|cause| self.location.failure("write", &cause))
        };
        let parts = stream::iter(ranges(self.size, OWN_PART_BYTES).enumerate());
        parts.map(send_part).buffered(OWN_PARTS_AT_ONCE).try_collect().await
    }

    /// The parts for a pod to send, each with its number.
    pub fn pod_parts(&self) -> impl Iterator<Item = (u32, Range<u64>)> + use<> {
        (1..).zip(ranges(self.size, POD_PART_BYTES))
    }

    pub async fn sign(&self, number: u32, bytes: Range<u64>) -> Result<Part> {
        let query = [("partNumber", number.to_string()), ("uploadId", self.id.clone())];
        Ok(Part {
            bytes,
            url: self.location.signed(Method::PUT, &SignedUrlOptions::new().with_query(query)).await?,
        })
    }

    pub async fn complete(&self, etags: &[String]) -> Result<()> {
        let parts = etags.iter().map(|etag| PartId { content_id: etag.clone() }).collect();
        let completed =
            self.location.bucket.store.complete_multipart(&self.location.key, &self.id, parts).await;
        completed.map(drop).map_err(|cause| self.location.failure("write", &cause))
    }

    /// If this fails, the parts stay out of sight until the bucket's lifecycle rule removes them.
    pub async fn abort(&self) {
        let _ = self.location.bucket.store.abort_multipart(&self.location.key, &self.id).await;
    }
}

fn ranges(size: u64, least_bytes: u64) -> impl Iterator<Item = Range<u64>> {
    let step = size.div_ceil(MOST_PARTS).next_multiple_of(1 << 20).max(least_bytes);
    (0..size.div_ceil(step)).map(move |index| index * step..size.min((index + 1) * step))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_cover_a_file_of_any_size_within_the_limit_on_their_number() {
        for size in [1, OWN_PART_BYTES, OWN_PART_BYTES + 1, OWN_PART_BYTES * MOST_PARTS + 1, 5 << 40] {
            let parts: Vec<_> = ranges(size, OWN_PART_BYTES).collect();
            assert!(parts.len() as u64 <= MOST_PARTS);
            let end = parts.iter().fold(0, |at, part| {
                assert!(part.start == at && at % (1 << 20) == 0 && !part.is_empty());
                part.end
            });
            assert_eq!(end, size);
        }
    }
}
