//! Reaching a bucket, as the usual `AWS_…` variables say.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey as Setting};
use object_store::signer::{Method, SignedUrlOptions, Signer};
use object_store::{ClientConfigKey, RetryConfig};

use super::{Location, region};
use crate::error::{Error, Result};
use crate::runtime::{block_on, lock};

/// Where pods reach the store, if not where this machine does.
const POD_ENDPOINT_VARIABLE: &str = "STEVO_STAGING_S3_ENDPOINT";
/// A URL is signed when its pod is already running, so this need only outlast one transfer.
const SIGNED_FOR: Duration = Duration::from_hours(12);

pub(super) struct Bucket {
    pub name: String,
    pub store: AmazonS3,
    /// Signs URLs for pods, if they have an endpoint of their own.
    for_pods: Option<AmazonS3>,
    is_anonymous: bool,
}

impl Bucket {
    /// One for each name, so that the rows of a `map` share connections and credentials.
    pub fn named(name: &str) -> Result<Arc<Self>> {
        static OPEN: Mutex<BTreeMap<String, Arc<Bucket>>> = Mutex::new(BTreeMap::new());
        let mut open = lock(&OPEN);
        if let Some(bucket) = open.get(name) {
            return Ok(Arc::clone(bucket));
        }
        let bucket = Arc::new(Self::connect(name)?);
        open.insert(name.to_owned(), Arc::clone(&bucket));
        Ok(bucket)
    }

    fn connect(name: &str) -> Result<Self> {
        crate::http::install_tls();
        let retry = RetryConfig { max_retries: 7, ..RetryConfig::default() };
        let mut builder = AmazonS3Builder::from_env().with_bucket_name(name).with_retry(retry);
        if std::env::var_os("AWS_TIMEOUT").is_none() {
            // The default is too short for one part on a slow line.
            builder = builder.with_config(Setting::Client(ClientConfigKey::Timeout), "10m");
        }
        let is_anonymous = builder
            .get_config_value(&Setting::SkipSignature)
            .is_some_and(|flag| matches!(flag.to_lowercase().as_str(), "1" | "true" | "on" | "yes" | "y"));
        if is_anonymous {
            builder = with_dummy_keys(builder);
        } else if !names_credentials(&builder) {
            return Err(Error::request("no credentials for S3 are set").hint(
                "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY; or AWS_SKIP_SIGNATURE=true for a public \
                 bucket; or AWS_METADATA_ENDPOINT to use this machine's role",
            ));
        }

        // Amazon's buckets each have their own region. Another server has one, which the caller may name.
        let knows_region =
            endpoint(&builder).is_some() && builder.get_config_value(&Setting::Region).is_some();
        // S3 Express would open a session, with the dummy keys, before it signed a URL.
        let unsigned = with_dummy_keys(builder.clone()).with_s3_express(false);
        if !knows_region && let Some(region) = block_on(region::of_bucket(&build(unsigned)?)) {
            builder = builder.with_region(region);
        }

        let for_pods = std::env::var(POD_ENDPOINT_VARIABLE).ok().filter(|endpoint| !endpoint.is_empty());
        let for_pods =
            for_pods.map(|endpoint| build(builder.clone().with_config(Setting::S3Endpoint, endpoint)));
        Ok(Self {
            name: name.to_owned(),
            for_pods: for_pods.transpose()?,
            store: build(builder)?,
            is_anonymous,
        })
    }
}

/// With none of these, `object_store` would ask a cloud's metadata address on any machine.
fn names_credentials(builder: &AmazonS3Builder) -> bool {
    let sources: [&[Setting]; 5] = [
        &[Setting::AccessKeyId],
        &[Setting::WebIdentityTokenFile, Setting::RoleArn],
        &[Setting::ContainerCredentialsRelativeUri],
        &[Setting::ContainerCredentialsFullUri, Setting::ContainerAuthorizationTokenFile],
        &[Setting::MetadataEndpoint],
    ];
    sources.iter().any(|source| source.iter().all(|setting| builder.get_config_value(setting).is_some()))
}

/// No signature of theirs is ever sent. They keep `signed_url` from looking for real ones.
fn with_dummy_keys(builder: AmazonS3Builder) -> AmazonS3Builder {
    builder.with_access_key_id("none").with_secret_access_key("none")
}

fn endpoint(builder: &AmazonS3Builder) -> Option<String> {
    [Setting::S3Endpoint, Setting::Endpoint].iter().find_map(|key| builder.get_config_value(key))
}

fn build(mut builder: AmazonS3Builder) -> Result<AmazonS3> {
    if let Some(endpoint) = endpoint(&builder) {
        let url = reqwest::Url::parse(&endpoint).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url =
            url.ok_or_else(|| Error::request(format!("the S3 endpoint `{endpoint}` is not an http(s) URL")))?;
        builder = builder.with_allow_http(url.scheme() == "http");
    }
    builder.build().map_err(|cause| Error::request(format!("the settings for S3 are wrong: {cause}")))
}

impl Location {
    /// A URL with which a pod can make this one request, and no other.
    pub(super) async fn signed(&self, method: Method, options: &SignedUrlOptions) -> Result<String> {
        let signer = self.bucket.for_pods.as_ref().unwrap_or(&self.bucket.store);
        let signed = signer.signed_url_opts(method, &self.key, SIGNED_FOR, options).await;
        let mut url = signed.map_err(|cause| self.failure("sign a request for", &cause))?;
        if self.bucket.is_anonymous {
            url.query_pairs_mut().clear().extend_pairs(&options.extra_query);
        }
        Ok(url.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn half_a_source_of_credentials_is_none() {
        let with = |setting| names_credentials(&AmazonS3Builder::new().with_config(setting, "x"));
        assert!(with(Setting::AccessKeyId) && with(Setting::MetadataEndpoint));
        assert!(
            ![Setting::Endpoint, Setting::RoleArn, Setting::ContainerCredentialsFullUri]
                .into_iter()
                .any(with)
        );
    }
}
