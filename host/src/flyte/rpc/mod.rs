//! Calls to a deployment, over the Connect protocol, with its login and bounded retries.

mod browser;
mod frames;
mod login;
mod oauth;
mod transport;

use std::time::Duration;

use frames::{Frame, Frames};
use login::Login;
use reqwest::{Response, Url};
use serde_json::{Value as Json, json};
pub(super) use transport::{Code, Fault, Transport, retrying};

use super::message::{Message, malformed};
use super::settings::Settings;
use crate::error::Result;
use crate::{Config, Observer};

#[derive(Clone, Copy)]
pub(super) struct Method {
    service: &'static str,
    name: &'static str,
    is_stream: bool,
}

impl Method {
    pub const DEPLOY_TASK: Self = Self::unary("task.TaskService", "DeployTask");
    pub const GET_TASK: Self = Self::unary("task.TaskService", "GetTaskDetails");
    pub const LIST_TASKS: Self = Self::unary("task.TaskService", "ListTasks");
    pub const CREATE_RUN: Self = Self::unary("workflow.RunService", "CreateRun");
    pub const ABORT_RUN: Self = Self::unary("workflow.RunService", "AbortRun");
    pub const WATCH: Self = Self::stream("workflow.RunService", "WatchActionDetails");
    pub const UPLOAD_LOCATION: Self = Self::unary("dataproxy.DataProxyService", "CreateUploadLocation");
    pub const UPLOAD_INPUTS: Self = Self::unary("dataproxy.DataProxyService", "UploadInputs");
    pub const ACTION_DATA: Self = Self::unary("dataproxy.DataProxyService", "GetActionData");
    pub const TAIL_LOGS: Self = Self::stream("dataproxy.DataProxyService", "TailLogs");
    const SELECT_CLUSTER: Self = Self::unary("cluster.ClusterService", "SelectCluster");
    const OAUTH_METADATA: Self = Self::unary("auth.AuthMetadataService", "GetOAuth2Metadata");
    const CLIENT_CONFIG: Self = Self::unary("auth.AuthMetadataService", "GetPublicClientConfig");

    const fn unary(service: &'static str, name: &'static str) -> Self {
        Self { service, name, is_stream: false }
    }

    const fn stream(service: &'static str, name: &'static str) -> Self {
        Self { service, name, is_stream: true }
    }

    pub fn request(self, json: Json) -> Result<Request> {
        Ok(Request {
            method: self,
            body: Message::new(&format!("{}Request", self.name), json)?,
            server: None,
        })
    }

    fn reply(self, bytes: &[u8]) -> Result<Message> {
        Message::decode(&format!("{}Response", self.name), bytes)
    }
}

pub(super) struct Request {
    method: Method,
    pub body: Message,
    /// Where it goes, if that is not the configured endpoint.
    server: Option<Url>,
}

impl Request {
    pub fn to(self, server: &Url) -> Self {
        Self { server: Some(server.clone()), ..self }
    }
}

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
    /// stream stays silent for `patience`.
    pub async fn subscribe(&self, request: &Request, patience: Duration) -> Result<Subscription, Fault> {
        self.logged_in(|headers| async {
            let response = self.transport.send(request, headers).await?;
            let mut stream =
                Subscription { method: request.method, response, frames: Frames::default(), first: None };
            if let Ok(first) = tokio::time::timeout(patience, stream.next()).await {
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
        let pass = self.login.pass(&self.transport).await?;
        let fault = match send(pass.headers()?).await {
            Err(fault) if fault.code == Code::Unauthenticated => fault,
            Err(fault) if fault.code == Code::Denied && !pass.has_token() => fault,
            result => return result.map_err(|fault| pass.redact(fault)),
        };
        if self.settings().insecure {
            return Err(fault.error.hint("no credentials are sent while `admin.insecure` is set").into());
        }
        let pass = self.login.renew(&self.transport, &pass).await?;
        send(pass.headers()?).await.map_err(|fault| pass.redact(fault))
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
                    self.frames
                        .push(&chunk.map_err(|why| Fault::passing(format!("Flyte's stream broke: {why}")))?);
                }
            }
        }
    }
}
