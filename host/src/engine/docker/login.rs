//! The login for an image's registry, from Docker's config or its credential helpers.

use std::collections::{BTreeSet, HashMap};

use bollard::auth::DockerCredentials;
use docker_credential::{CredentialRetrievalError, DockerCredential};

use super::client::{Client, config_folder};
use crate::event::Observer;
use crate::task::ImageName;

/// Where Docker's own config files keep the login for images with no registry in their name.
const DEFAULT_REGISTRY: &str = "https://index.docker.io/v1/";

/// The logins that there are for these images, by registry.
pub(super) async fn for_images(
    images: &[String],
    client: &Client,
    observer: &Observer,
) -> HashMap<String, DockerCredentials> {
    let names = images.iter().filter_map(|image| ImageName::parse(image));
    let registries: BTreeSet<_> = names.map(|name| name.registry.unwrap_or(DEFAULT_REGISTRY)).collect();
    let mut logins = HashMap::new();
    for registry in registries {
        if let Some(login) = for_registry(registry, client, observer).await {
            logins.insert(registry.to_owned(), login);
        }
    }
    logins
}

async fn for_registry(registry: &str, client: &Client, observer: &Observer) -> Option<DockerCredentials> {
    // The lookup reports a missing file as one that it cannot read.
    if !config_folder()?.join("config.json").exists() {
        return None;
    }
    let server = registry.to_owned();
    let lookup = tokio::task::spawn_blocking(move || docker_credential::get_credential(&server));
    let mut login =
        DockerCredentials { serveraddress: Some(registry.to_owned()), ..DockerCredentials::default() };
    // A helper's own output may hold the password, so none of it is shown.
    let trouble = match tokio::time::timeout(client.timeout, lookup).await {
        Ok(Ok(Ok(DockerCredential::IdentityToken(token)))) => {
            login.identitytoken = Some(token);
            return Some(login);
        }
        Ok(Ok(Ok(DockerCredential::UsernamePassword(user, password)))) => {
            (login.username, login.password) = (Some(user), Some(password));
            return Some(login);
        }
        Ok(Ok(Err(CredentialRetrievalError::NoCredentialConfigured))) => return None,
        Ok(Ok(Err(CredentialRetrievalError::HelperFailure { stdout, .. })))
            if stdout.contains("not found") =>
        {
            return None;
        }
        Ok(Ok(Err(CredentialRetrievalError::HelperFailure { helper, .. }))) => {
            format!("the credential helper `{helper}` failed")
        }
        Ok(Ok(Err(error))) => error.to_string(),
        _ => "the credential helper did not answer".to_owned(),
    };
    observer.notice(format!("going on without a login for `{registry}`: {trouble}"));
    None
}
