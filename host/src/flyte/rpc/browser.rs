//! Sends a person's browser to log in, and waits for it to come back.

use std::net::IpAddr;
use std::process::Stdio;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use reqwest::Url;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use super::credentials::{LOGIN_TIME, refused};
use crate::error::{Error, Result};
use crate::flyte::settings::variable;
use crate::wording::duration;

const REQUEST_BYTES: u64 = 64 << 10;

/// If no browser opens, the person still has the address.
pub(super) fn open(page: &Url) {
    let usual = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
    let mut browser = tokio::process::Command::new(variable("BROWSER").unwrap_or_else(|| usual.to_owned()));
    let _ =
        browser.arg(page.as_str()).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
}

pub(super) fn is_loopback(url: &Url) -> bool {
    address_of(url).is_some_and(|address| address.is_loopback())
}

fn address_of(url: &Url) -> Option<IpAddr> {
    match url.host_str()? {
        "localhost" => Some([127, 0, 0, 1].into()),
        host => host.trim_matches(['[', ']']).parse().ok(),
    }
}

pub(super) struct Callback {
    listener: TcpListener,
    url: Url,
}

impl Callback {
    pub async fn listen(url: &Url) -> Result<Self> {
        let failure = |why: String| {
            Error::engine(format!("cannot wait for the browser at {url}: {why}"))
                .hint("`admin.authType: DeviceFlow` needs no port")
        };
        let address = address_of(url).filter(IpAddr::is_loopback).zip(url.port_or_known_default());
        let address = address.ok_or_else(|| failure("it is not on this machine".to_owned()))?;
        let listener = TcpListener::bind(address).await.map_err(|cause| failure(cause.to_string()))?;
        Ok(Self { listener, url: url.clone() })
    }

    /// The code of the first visit that carries `state`.
    pub async fn code(self, state: &str) -> Result<String> {
        // Browsers open spare connections and leave them silent, so none may hold up the rest.
        let mut visits = FuturesUnordered::new();
        let mut deadline = std::pin::pin!(tokio::time::sleep(LOGIN_TIME));
        loop {
            tokio::select! {
                accepted = self.listener.accept() => {
                    visits.extend(accepted.map(|(stream, _)| self.answer(stream, state)));
                }
                Some(visit) = visits.next() => if let Some(outcome) = visit {
                    return outcome;
                },
                () = &mut deadline => {
                    return Err(Error::engine(format!("no one logged in within {}", duration(LOGIN_TIME)))
                        .hint("with no browser, set FLYTE_API_KEY, or `admin.authType: DeviceFlow`"));
                }
            }
        }
    }

    async fn answer(&self, mut stream: TcpStream, state: &str) -> Option<Result<String>> {
        let mut lines = BufReader::new((&mut stream).take(REQUEST_BYTES)).lines();
        let first = lines.next_line().await.ok()??;
        while !lines.next_line().await.ok()??.is_empty() {}
        let url = self.url.join(first.split(' ').nth(1)?).ok()?;
        let field =
            |name| url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned());

        let outcome = (field("state").as_deref() == Some(state)).then(|| {
            let why = field("error_description").or(field("error"));
            field("code").ok_or_else(|| refused(why.as_deref().unwrap_or("it gave no code")))
        });
        let (status, page) = match outcome {
            Some(Ok(_)) => ("200 OK", "You are logged in to Flyte, and can close this page."),
            Some(Err(_)) => ("403 Forbidden", "The login was refused."),
            None => ("404 Not Found", "This is not the login that stevo is waiting for."),
        };
        let head = format!("HTTP/1.1 {status}\r\ncontent-type: text/plain\r\ncontent-length: {}", page.len());
        let _ = stream.write_all(format!("{head}\r\nconnection: close\r\n\r\n{page}").as_bytes()).await;
        outcome
    }
}
