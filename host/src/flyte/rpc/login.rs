//! The token that calls carry: where it comes from, where it is kept, and when it is replaced.

use std::path::PathBuf;
use std::process::Stdio;

use tokio::sync::Mutex;

use super::credentials::{Credentials, LOGIN_TIME, Token};
use super::oauth::{Provider, PublicClient};
use super::transport::Transport;
use crate::error::{Error, Result};
use crate::files::{Digests, read_json, write_json};
use crate::flyte::settings::LoginMethod;
use crate::wording::{Tail, duration};
use crate::{Config, Observer};

pub(super) struct Login {
    /// Held during a login, so that many threads make one.
    credentials: Mutex<Option<Credentials>>,
    folder: PathBuf,
    prompts: Observer,
}

impl Login {
    pub fn new(config: &Config, prompts: Observer) -> Self {
        Self { credentials: Mutex::default(), folder: config.home.join("logins"), prompts }
    }

    /// A person is not asked to log in until the deployment demands it.
    pub async fn credentials(&self, transport: &Transport) -> Result<Credentials> {
        let mut held = self.credentials.lock().await;
        if let Some(credentials) = &*held {
            return Ok(credentials.clone());
        }
        let credentials = match &transport.settings.login_method {
            _ if transport.settings.insecure => Credentials::default(),
            LoginMethod::Secret(_) | LoginMethod::Command(_) => {
                self.log_in(transport, &Credentials::default()).await?
            }
            LoginMethod::Browser | LoginMethod::Device => {
                let token = self.file(transport)?.and_then(|file| read_json(&file).ok());
                Credentials { token, ..through_proxy(transport).await? }
            }
        };
        Ok(held.insert(credentials).clone())
    }

    pub async fn renew(&self, transport: &Transport, refused: &Credentials) -> Result<Credentials> {
        let mut held = self.credentials.lock().await;
        match &*held {
            Some(credentials) if credentials.renewals != refused.renewals => Ok(credentials.clone()),
            _ => Ok(held.insert(self.log_in(transport, refused).await?).clone()),
        }
    }

    async fn log_in(&self, transport: &Transport, earlier: &Credentials) -> Result<Credentials> {
        let anonymous = through_proxy(transport).await?;
        let client = PublicClient::discover(transport, &anonymous).await?;
        let token = match &transport.settings.login_method {
            LoginMethod::Command(command) => {
                Token { header: client.header(), access: token_from(command).await?, refresh: None }
            }
            LoginMethod::Secret(secret) => {
                let secret = secret.read()?;
                Provider::discover(transport, &anonymous, client).await?.with_secret(secret).await?
            }
            LoginMethod::Browser | LoginMethod::Device => {
                self.as_person(&Provider::discover(transport, &anonymous, client).await?, earlier).await?
            }
        };
        Ok(Credentials { token: Some(token), renewals: earlier.renewals + 1, ..anonymous })
    }

    async fn as_person(&self, provider: &Provider<'_>, earlier: &Credentials) -> Result<Token> {
        let refreshed = match earlier.token.as_ref().and_then(|token| token.refresh.clone()) {
            Some(refresh) => provider.refreshed(refresh).await.ok(),
            None => None,
        };
        let token = match (refreshed, &provider.transport.settings.login_method) {
            (Some(token), _) => token,
            (None, LoginMethod::Device) => provider.on_device(&self.prompts).await?,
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

async fn through_proxy(transport: &Transport) -> Result<Credentials> {
    Ok(match &transport.settings.proxy_command {
        Some(command) => {
            Credentials { proxy_token: Some(token_from(command).await?), ..Credentials::default() }
        }
        None => Credentials::default(),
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
