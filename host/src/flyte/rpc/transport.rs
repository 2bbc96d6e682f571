//! One request over HTTP.

use std::sync::OnceLock;
use std::time::Duration;

use reqwest::header::{CONTENT_TYPE, HeaderMap};
use reqwest::{Certificate, Client, Proxy, Response, StatusCode, Url};

use super::fault::{Code, Fault};
use super::frames::{REPLY_BYTES, framed, too_long};
use super::request::Request;
use crate::error::{Error, OnPath, Result};
use crate::flyte::message::{Message, malformed};
use crate::flyte::settings::Settings;
use crate::{http, wording};

pub(in crate::flyte) struct Transport {
    pub settings: Settings,
    /// How long a server may stay silent.
    pub timeout: Duration,
    /// For plain HTTP and for TLS. They are apart because loading the system's roots takes longer
    /// than a whole call.
    clients: [OnceLock<Result<Client>>; 2],
}

impl Transport {
    pub(super) fn new(settings: Settings, timeout: Duration) -> Self {
        Self { settings, timeout, clients: Default::default() }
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
            builder = builder.tls_certs_merge(
                roots.ok_or_else(|| anyhow::anyhow!("it holds no certificate")).on_given_path("use", path)?,
            );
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
        let why = match tokio::time::timeout(self.timeout, work).await {
            Ok(Ok(done)) => return Ok(done),
            Ok(Err(error)) => http::cause(error),
            Err(_) => format!("no answer came in {}", wording::duration(self.timeout)),
        };
        Err(Fault::transient(format!("cannot reach {who}: {why}")))
    }
}
