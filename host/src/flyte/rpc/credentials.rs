//! What a login gives, and how a call carries it.

use std::time::Duration;

use reqwest::header::{HeaderMap, HeaderName, HeaderValue, PROXY_AUTHORIZATION};
use serde::{Deserialize, Serialize};

use super::fault::Fault;
use crate::error::{Error, Result};

/// How long a person may take to log in.
pub(super) const LOGIN_TIME: Duration = Duration::from_secs(300);

/// It has no `Debug`, so that it cannot end up in a log.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Token {
    /// The header that the deployment reads it from.
    pub header: String,
    pub access: String,
    pub refresh: Option<String>,
}

/// The credentials for one try.
#[derive(Clone, Default)]
pub(super) struct Credentials {
    pub token: Option<Token>,
    pub proxy_token: Option<String>,
    /// Tells a caller whose credentials were refused whether another has renewed them since.
    pub renewals: u64,
}

impl Credentials {
    pub fn has_token(&self) -> bool {
        self.token.is_some()
    }

    pub fn headers(&self) -> Result<HeaderMap> {
        let own = self.token.iter().map(|token| (&*token.header, &token.access));
        let proxy = PROXY_AUTHORIZATION;
        let header = |(name, token): (&str, &String)| {
            let mut value = HeaderValue::try_from(format!("Bearer {token}")).ok()?;
            value.set_sensitive(true);
            Some((HeaderName::try_from(name).ok()?, value))
        };
        let headers = own.chain(self.proxy_token.iter().map(|token| (proxy.as_str(), token))).map(header);
        headers
            .collect::<Option<_>>()
            .ok_or_else(|| Error::engine("the login's token cannot stand in a header"))
    }

    /// A server may repeat the token that it refuses.
    pub fn redact(&self, fault: Fault) -> Fault {
        let tokens = self.token.iter().map(|token| &token.access).chain(&self.proxy_token);
        let error =
            tokens.fold(fault.error, |error, token| error.reworded(|text| text.replace(token, "***")));
        Fault { error, ..fault }
    }
}

pub(super) fn refused(why: &str) -> Error {
    Error::engine(format!("the login server refused the login: {why}"))
}
