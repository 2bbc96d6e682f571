//! One request over HTTP, and what its failure means.

use std::sync::OnceLock;
use std::time::Duration;

use reqwest::header::{CONTENT_TYPE, HeaderMap};
use reqwest::{Certificate, Client, Proxy, Response, StatusCode, Url};
use serde_json::Value as Json;

use super::Request;
use super::frames::framed;
use crate::error::{Error, ErrorKind, OnPath, Result};
use crate::flyte::message::{Message, malformed, text};
use crate::flyte::settings::Settings;
use crate::runtime::backoff;
use crate::{http, wording};

pub(super) const REPLY_BYTES: usize = 64 << 20;
const RETRIES: u32 = 3;
const MOST_MESSAGE_CHARS: usize = 2000;

/// The kinds of failure that callers tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::flyte) enum Code {
    NotFound,
    AlreadyExists,
    Unauthenticated,
    Denied,
    Unimplemented,
    /// Trying again may help.
    Passing,
    Other,
}

#[derive(Debug)]
pub(in crate::flyte) struct Fault {
    pub code: Code,
    pub error: Error,
}

impl Fault {
    pub fn passing(message: String) -> Self {
        Self { code: Code::Passing, error: Error::engine(message) }
    }

    /// From Connect's `{"code": …, "message": …}`.
    pub(super) fn reported(report: &Json) -> Option<Self> {
        let name = report["code"].as_str()?;
        let (code, kind, what) = match name {
            "not_found" => (Code::NotFound, ErrorKind::Request, "Flyte refused the request"),
            "invalid_argument" => (Code::Other, ErrorKind::Request, "Flyte refused the request"),
            "already_exists" => (Code::AlreadyExists, ErrorKind::Engine, "Flyte refused the request"),
            "unauthenticated" => (Code::Unauthenticated, ErrorKind::Engine, "Flyte refused the login"),
            "permission_denied" => (Code::Denied, ErrorKind::Engine, "Flyte denied access"),
            "unimplemented" => (Code::Unimplemented, ErrorKind::Engine, "Flyte lacks this call"),
            "unavailable" | "internal" | "deadline_exceeded" | "canceled" => {
                (Code::Passing, ErrorKind::Engine, "Flyte failed")
            }
            _ => (Code::Other, ErrorKind::Engine, "Flyte failed"),
        };
        let said: String =
            format!("{} ({name})", text(&report["message"])).chars().take(MOST_MESSAGE_CHARS).collect();
        Some(Self { code, error: Error::new(kind, format!("{what}: {}", wording::printable(said.trim()))) })
    }

    /// For a failure that says no more than its HTTP status, as a proxy's or an object store's does.
    pub fn of_status(who: &str, status: StatusCode) -> Self {
        let code = match status.as_u16() {
            401 => Code::Unauthenticated,
            403 => Code::Denied,
            404 => Code::Unimplemented,
            408 | 429 | 500 | 502..=504 => Code::Passing,
            _ => Code::Other,
        };
        Self { code, error: Error::engine(format!("{who} answered with HTTP {status}")) }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self { code: Code::Other, error }
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        fault.error
    }
}

pub(in crate::flyte) async fn retrying<T, F>(work: impl Fn() -> F) -> Result<T, Fault>
where
    F: Future<Output = Result<T, Fault>>,
{
    for failures in 1..=RETRIES {
        match work().await {
            Err(Fault { code: Code::Passing, error }) => tracing::debug!("{}; trying again", error.message()),
            result => return result,
        }
        backoff(failures).await;
    }
    work().await.map_err(|fault| match fault.code {
        Code::Passing => fault.error.note(format!("it was tried {} times", RETRIES + 1)).into(),
        _ => fault,
    })
}

pub(in crate::flyte) struct Transport {
    pub settings: Settings,
    /// How long a server may stay silent.
    pub patience: Duration,
    /// For plain HTTP and for TLS. They are apart because loading the system's roots takes longer
    /// than a whole call.
    clients: [OnceLock<Result<Client>>; 2],
}

impl Transport {
    pub(super) fn new(settings: Settings, patience: Duration) -> Self {
        Self { settings, patience, clients: Default::default() }
    }

    /// It adds no credentials and follows no redirect, so a token goes only where it is put.
    pub fn client_for(&self, url: &Url) -> Result<&Client> {
        let is_tls = url.scheme() == "https";
        self.clients[usize::from(is_tls)].get_or_init(|| self.build(is_tls)).as_ref().map_err(Clone::clone)
    }

    fn build(&self, is_tls: bool) -> Result<Client> {
        let settings = &self.settings;
        let mut builder = http::client().redirect(reqwest::redirect::Policy::none());
        if let Some(proxy) = &settings.proxy {
            let proxy = Proxy::all(proxy).map_err(|_| Error::request("`admin.httpProxyURL` is not a URL"))?;
            builder = builder.proxy(proxy);
        }
        if !is_tls {
            builder = builder.tls_certs_only([]);
        } else if settings.skips_verification {
            builder = builder.tls_danger_accept_invalid_certs(true);
        } else if let Some(path) = &settings.ca_file {
            let roots = Certificate::from_pem_bundle(&std::fs::read(path).on_given_path("read", path)?);
            let roots = roots.ok().filter(|roots| !roots.is_empty());
            builder =
                builder.tls_certs_merge(roots.ok_or("it holds no certificate").on_given_path("use", path)?);
        }
        builder.build().map_err(|error| Error::engine(format!("cannot set up TLS: {}", http::cause(error))))
    }

    pub(super) async fn call(&self, request: &Request, headers: HeaderMap) -> Result<Message, Fault> {
        Ok(request.method.reply(&self.body(self.send(request, headers).await?).await?)?)
    }

    /// Gives a response that is the start of a reply.
    pub(super) async fn send(&self, request: &Request, headers: HeaderMap) -> Result<Response, Fault> {
        let Request { method, body, server } = request;
        let server = server.clone().map_or_else(|| self.settings.endpoint(), Ok)?;
        let who = format!("Flyte at {}", server.origin().ascii_serialization());
        let (content_type, bytes) = match method.is_stream {
            true => ("application/connect+proto", framed(&body.encode())),
            false => ("application/proto", body.encode()),
        };
        tracing::trace!("calling {} on {who}", method.name);
        let sending = (self.client_for(&server)?)
            .post(format!("{server}flyteidl2.{}/{}", method.service, method.name))
            .headers(headers)
            .header(CONTENT_TYPE, content_type)
            .header("connect-protocol-version", "1")
            .header("x-request-id", format!("{:032x}", fastrand::u128(..)))
            .body(bytes)
            .send();
        let response = self.in_time(&who, sending).await.map_err(|Fault { code, error }| {
            let hint = "check `admin.endpoint`; plain HTTP needs `admin.insecure`, and a private CA \
                        `admin.caCertFilePath`";
            Fault { code, error: error.hint(hint) }
        })?;

        let status = response.status();
        if status != StatusCode::OK {
            let report = serde_json::from_slice(&self.body(response).await?).unwrap_or_default();
            let bare = Fault::of_status(&who, status);
            return Err(match (Fault::reported(&report), bare.code) {
                // A gateway in front of the deployment has codes of its own.
                (Some(Fault { code: Code::Other, error }), code @ (Code::Unauthenticated | Code::Denied)) => {
                    Fault { code, error }
                }
                (reported, _) => reported.unwrap_or(bare),
            });
        }
        let found = response.headers().get(CONTENT_TYPE).and_then(|it| it.to_str().ok()).unwrap_or_default();
        if !found.starts_with(content_type) {
            let error = malformed(format_args!("its content type is {}", wording::quoted(found)));
            return Err(error.hint("check that `admin.endpoint` is a Flyte 2 deployment").into());
        }
        Ok(response)
    }

    pub async fn body(&self, mut response: Response) -> Result<Vec<u8>, Fault> {
        let (who, mut bytes) = (response.url().origin().ascii_serialization(), Vec::new());
        while let Some(chunk) = self.in_time(&who, response.chunk()).await? {
            bytes.extend_from_slice(&chunk);
            if bytes.len() > REPLY_BYTES {
                return Err(too_long().into());
            }
        }
        Ok(bytes)
    }

    pub async fn in_time<T>(
        &self,
        who: &str,
        work: impl Future<Output = reqwest::Result<T>>,
    ) -> Result<T, Fault> {
        let why = match tokio::time::timeout(self.patience, work).await {
            Ok(Ok(done)) => return Ok(done),
            Ok(Err(error)) => http::cause(error),
            Err(_) => format!("no answer came in {}", wording::duration(self.patience)),
        };
        Err(Fault::passing(format!("cannot reach {who}: {why}")))
    }
}

pub(super) fn too_long() -> Error {
    malformed(format_args!("it is longer than the limit of {}", wording::size(REPLY_BYTES as u64)))
}
