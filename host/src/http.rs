//! What every HTTP client here starts from.

use std::error::Error;

/// Chooses the cryptography behind TLS, unless the program that embeds stevo already has.
#[allow(deprecated, reason = "ring has no post-quantum key exchange, but kube and bollard already build it")]
pub(crate) fn install_tls() {
    let _ = rustls::crypto::ring::default_provider().install_default();
}

pub(crate) fn client() -> reqwest::ClientBuilder {
    install_tls();
    reqwest::Client::builder().user_agent(concat!("stevo/", env!("CARGO_PKG_VERSION")))
}

/// Why a request failed. The URL is left out, since a signed one is a credential.
pub(crate) fn cause(error: reqwest::Error) -> String {
    root_cause(&error.without_url())
}

/// The innermost cause, which network libraries wrap in layers that say less.
pub(crate) fn root_cause(error: &dyn Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
