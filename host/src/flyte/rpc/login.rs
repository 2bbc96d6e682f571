//! The token that calls carry: where it comes from, where it is kept, and when it is replaced.

use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use reqwest::header::{HeaderMap, HeaderName, HeaderValue, PROXY_AUTHORIZATION};
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use super::oauth::{Provider, PublicClient};
use super::{Fault, Transport};
use crate::error::{Error, Result};
use crate::files::{Digests, read_json, write_json};
use crate::flyte::settings::Credentials;
use crate::wording::{Tail, duration};
use crate::{Config, Observer};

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
pub(super) struct Pass {
    token: Option<Token>,
    proxy_token: Option<String>,
    /// Tells a caller whose pass was refused whether another has renewed it since.
    renewals: u64,
}

impl Pass {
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

pub(super) struct Login {
    /// Held during a login, so that many threads make one.
    pass: Mutex<Option<Pass>>,
    folder: PathBuf,
    prompts: Observer,
}

impl Login {
    pub fn new(config: &Config, prompts: Observer) -> Self {
        Self { pass: Mutex::default(), folder: config.home.join("logins"), prompts }
    }

    /// A person is not asked to log in until the deployment demands it.
    pub async fn pass(&self, transport: &Transport) -> Result<Pass> {
        let mut held = self.pass.lock().await;
        if let Some(pass) = &*held {
            return Ok(pass.clone());
        }
        let pass = match &transport.settings.credentials {
            _ if transport.settings.insecure => Pass::default(),
            Credentials::Secret(_) | Credentials::Command(_) => {
                self.log_in(transport, &Pass::default()).await?
            }
            Credentials::Browser | Credentials::Device => {
                let token = self.file(transport)?.and_then(|file| read_json(&file).ok());
                Pass { token, ..through_proxy(transport).await? }
            }
        };
        Ok(held.insert(pass).clone())
    }

    pub async fn renew(&self, transport: &Transport, refused: &Pass) -> Result<Pass> {
        let mut held = self.pass.lock().await;
        match &*held {
            Some(pass) if pass.renewals != refused.renewals => Ok(pass.clone()),
            _ => Ok(held.insert(self.log_in(transport, refused).await?).clone()),
        }
    }

    async fn log_in(&self, transport: &Transport, earlier: &Pass) -> Result<Pass> {
        let anonymous = through_proxy(transport).await?;
        let client = PublicClient::discover(transport, &anonymous).await?;
        let token = match &transport.settings.credentials {
            Credentials::Command(command) => {
                Token { header: client.header(), access: token_from(command).await?, refresh: None }
            }
            Credentials::Secret(secret) => {
                let secret = secret.read()?;
                Provider::discover(transport, &anonymous, client).await?.with_secret(secret).await?
            }
            Credentials::Browser | Credentials::Device => {
                self.as_person(&Provider::discover(transport, &anonymous, client).await?, earlier).await?
            }
        };
        Ok(Pass { token: Some(token), renewals: earlier.renewals + 1, ..anonymous })
    }

    async fn as_person(&self, provider: &Provider<'_>, earlier: &Pass) -> Result<Token> {
        let refreshed = match earlier.token.as_ref().and_then(|token| token.refresh.clone()) {
            Some(refresh) => provider.refreshed(refresh).await.ok(),
            None => None,
        };
        let token = match (refreshed, &provider.transport.settings.credentials) {
            (Some(token), _) => token,
            (None, Credentials::Device) => provider.on_device(&self.prompts).await?,
            (None, _) => provider.in_browser(&self.prompts).await?,
        };
        if let Some(Err(error)) = self.file(provider.transport)?.map(|file| write_json(&file, &token)) {
            self.prompts.notice(format!("the login is not kept: {}", error.message()));
        }
        Ok(token)
    }

    /// Where a person's login to this endpoint is kept, unless they want none kept.
    fn file(&self, transport: &Transport) -> Result<Option<PathBuf>> {
        let name = Digests::of_bytes(transport.settings.endpoint()?.as_str());
        Ok(transport.settings.keeps_tokens.then(|| self.folder.join(format!("{name}.json"))))
    }
}

async fn through_proxy(transport: &Transport) -> Result<Pass> {
    Ok(match &transport.settings.proxy_command {
        Some(command) => Pass { proxy_token: Some(token_from(command).await?), ..Pass::default() },
        None => Pass::default(),
    })
}

async fn token_from(command: &[String]) -> Result<String> {
    let failure = |why: String| Error::engine(format!("the login command `{}` {why}", command[0]));
    let mut process = tokio::process::Command::new(&command[0]);
    let running = process.args(&command[1..]).stdin(Stdio::null()).kill_on_drop(true).output();
    let ended = tokio::time::timeout(LOGIN_TIME, running).await;
    let ended = ended.map_err(|_| failure(format!("did not end in {}", duration(LOGIN_TIME))))?;
    let output = ended.map_err(|cause| failure(format!("cannot be started: {cause}")))?;
    if !output.status.success() {
        let mut stderr = Tail::default();
        stderr.push(&output.stderr);
        return Err(failure(format!("failed ({})", output.status))
            .note(format!("its stderr ends:\n{}", stderr.text())));
    }
    let token = String::from_utf8_lossy(&output.stdout).trim().to_owned();
    Some(token).filter(|token| !token.is_empty()).ok_or_else(|| failure("printed no token".to_owned()))
}
