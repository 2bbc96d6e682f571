//! Asking which region a bucket is in. Exported credentials name none, and one command's buckets may differ.

use std::time::Duration;

use object_store::aws::AmazonS3;
use object_store::signer::{Method, Signer};

const TIMEOUT: Duration = Duration::from_secs(5);

/// The region that the bucket's server names. S3 does so in every answer, a redirect or a refusal
/// too, so the request needs no credentials. If it fails, the first real request will say why.
pub(super) async fn of_bucket(store: &AmazonS3) -> Option<String> {
    // Only a signed URL shows the address that the settings give the bucket.
    let mut url = store.signed_url(Method::HEAD, &Default::default(), TIMEOUT).await.ok()?;
    url.set_query(None);
    let client = crate::http::client().redirect(reqwest::redirect::Policy::none()).timeout(TIMEOUT);
    let answer = client.build().ok()?.head(url).send().await.ok()?;
    let region = answer.headers().get("x-amz-bucket-region")?.to_str().ok()?;
    // It becomes part of a host's name.
    let is_name = !region.is_empty() && region.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    is_name.then(|| region.to_owned())
}
