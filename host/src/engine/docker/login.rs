//! The login for an image's registry, from Docker's config or its credential helpers.

use bollard::auth::DockerCredentials;
use docker_credential::{CredentialRetrievalError, DockerCredential};

use super::client::Client;
use crate::event::Observer;

/// Where Docker's own config files keep the login for images with no registry in their name.
const DEFAULT_REGISTRY: &str = "https://index.docker.io/v1/";

pub(super) async fn credentials(
    image: &str,
    client: &Client,
    observer: &Observer,
) -> Option<DockerCredentials> {
    let registry = registry_of(image).to_owned();
    let server = registry.clone();
    let lookup = tokio::task::spawn_blocking(move || docker_credential::get_credential(&server));
    let mut login = DockerCredentials { serveraddress: Some(registry), ..DockerCredentials::default() };
    // A helper's own output may hold the password, so none of it is shown.
    let trouble = match tokio::time::timeout(client.patience, lookup).await {
        Ok(Ok(Ok(DockerCredential::IdentityToken(token)))) => {
            login.identitytoken = Some(token);
            return Some(login);
        }
        Ok(Ok(Ok(DockerCredential::UsernamePassword(user, password)))) => {
            (login.username, login.password) = (Some(user), Some(password));
            return Some(login);
        }
        Ok(Ok(Err(
            CredentialRetrievalError::NoCredentialConfigured | CredentialRetrievalError::ConfigNotFound,
        ))) => return None,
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
    observer.notice(format!("going on without a login for `{image}`: {trouble}"));
    None
}

fn registry_of(image: &str) -> &str {
    match image.split_once('/') {
        Some(("docker.io" | "index.docker.io", _)) => DEFAULT_REGISTRY,
        Some((first, _)) if first.contains(['.', ':']) || first == "localhost" => first,
        _ => DEFAULT_REGISTRY,
    }
}
