//! Calls to a deployment, over the Connect protocol, with its login and bounded retries.

mod browser;
mod credentials;
mod fault;
mod frames;
mod login;
mod oauth;
mod request;
mod transport;

use std::time::Duration;

pub(super) use fault::{Code, Fault, retrying};
use frames::{Frame, Frames};
use login::Login;
pub(super) use request::{Method, Request};
use reqwest::{Response, Url};
use serde_json::{Value as Json, json};
use transport::Transport;

use super::message::{Message, malformed};
use super::settings::Settings;
use crate::error::Result;
use crate::{Config, Observer};

pub(super) struct Connection {
    pub transport: Transport,
    login: Login,
}

impl Connection {
    /// Reaches nothing yet.
    pub fn new(settings: Settings, config: &Config, prompts: Observer) -> Self {
        Self {
            login: Login::new(config, prompts),
            transport: Transport::new(settings, config.engine_timeout),
        }
    }

    pub fn settings(&self) -> &Settings {
        &self.transport.settings
    }

    /// Every call that stevo makes is safe to repeat.
    pub async fn call(&self, request: &Request) -> Result<Message, Fault> {
        retrying(|| self.logged_in(|headers| self.transport.call(request, headers))).await
    }

    /// Opens a stream, once. A refusal may come as its first frame, so that is read too, unless the
    /// stream stays silent for `timeout`.
    pub async fn subscribe(&self, request: &Request, timeout: Duration) -> Result<Subscription, Fault> {
        self.logged_in(|headers| async {
            let response = self.transport.send(request, headers).await?;
            let mut stream =
                Subscription { method: request.method, response, frames: Frames::default(), first: None };
            if let Ok(first) = tokio::time::timeout(timeout, stream.next()).await {
                stream.first = Some(first?);
            }
            Ok(stream)
        })
        .await
    }

    /// The server that handles one kind of data for `resource`, a project or an action.
    pub async fn data_server(&self, mut resource: Json, operation: &str) -> Result<Url, Fault> {
        resource["operation"] = json!(format!("OPERATION_{operation}"));
        let endpoint = match self.call(&Method::SELECT_CLUSTER.request(resource)?).await {
            Err(fault) if fault.code == Code::Unimplemented => String::new(),
            reply => reply?.text("cluster_endpoint"),
        };
        Ok(match &*endpoint {
            "" => self.settings().endpoint()?,
            other => self.settings().url_of(other).map_err(|error| malformed(error.message()))?,
        })
    }

    /// Tries once more with a new token if the first is refused.
    async fn logged_in<T, F>(&self, send: impl Fn(reqwest::header::HeaderMap) -> F) -> Result<T, Fault>
    where
        F: Future<Output = Result<T, Fault>>,
    {
        let credentials = self.login.credentials(&self.transport).await?;
        let fault = match send(credentials.headers()?).await {
            Err(fault) if fault.code == Code::Unauthenticated => fault,
            Err(fault) if fault.code == Code::Denied && !credentials.has_token() => fault,
            result => return result.map_err(|fault| credentials.redact(fault)),
        };
        if self.settings().insecure {
            return Err(fault.error.hint("no credentials are sent while `admin.insecure` is set").into());
        }
        let credentials = self.login.renew(&self.transport, &credentials).await?;
        send(credentials.headers()?).await.map_err(|fault| credentials.redact(fault))
    }
}

/// The replies to one streaming call.
pub(super) struct Subscription {
    method: Method,
    response: Response,
    frames: Frames,
    /// What [`next`](Self::next) gave while the stream was being opened.
    first: Option<Option<Message>>,
}

impl Subscription {
    /// Nothing once the server has ended the stream. Dropping the future loses no reply.
    pub async fn next(&mut self) -> Result<Option<Message>, Fault> {
        if let Some(first) = self.first.take() {
            return Ok(first);
        }
        loop {
            match self.frames.next()? {
                Some(Frame::Reply(bytes)) => return Ok(Some(self.method.reply(&bytes)?)),
                Some(Frame::End(bytes)) => {
                    let end: Json = serde_json::from_slice(&bytes).map_err(malformed)?;
                    return Fault::reported(&end["error"]).map_or(Ok(None), Err);
                }
                None => {
                    let chunk = self.response.chunk().await.map_err(crate::http::cause);
                    let chunk = chunk.and_then(|chunk| chunk.ok_or_else(|| "it was cut short".to_owned()));
                    self.frames.push(
                        &chunk.map_err(|why| Fault::transient(format!("Flyte's stream broke: {why}")))?,
                    );
                }
            }
        }
    }
}
