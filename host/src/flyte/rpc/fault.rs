//! What a failed call means, and trying it again if that may help.

use backon::Retryable;
use reqwest::StatusCode;
use serde_json::Value as Json;

use crate::error::{Error, ErrorKind, Result};
use crate::flyte::message::text;
use crate::runtime::retries;

const RETRIES: u32 = 3;
const MAX_MESSAGE_CHARS: usize = 2000;

/// The kinds of failure that callers tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::flyte) enum Code {
    NotFound,
    AlreadyExists,
    Unauthenticated,
    Denied,
    Unimplemented,
    /// Trying again may help.
    Transient,
    Other,
}

#[derive(Debug)]
pub(in crate::flyte) struct Fault {
    pub code: Code,
    pub error: Error,
}

impl Fault {
    pub fn transient(message: String) -> Self {
        Self { code: Code::Transient, error: Error::engine(message) }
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
                (Code::Transient, ErrorKind::Engine, "Flyte failed")
            }
            _ => (Code::Other, ErrorKind::Engine, "Flyte failed"),
        };
        let said: String =
            format!("{} ({name})", text(&report["message"])).chars().take(MAX_MESSAGE_CHARS).collect();
        Some(Self { code, error: Error::new(kind, format!("{what}: {}", said.trim())) })
    }

    /// For a failure that says no more than its HTTP status, as a proxy's or an object store's does.
    pub fn of_status(who: &str, status: StatusCode) -> Self {
        let code = match status.as_u16() {
            401 => Code::Unauthenticated,
            403 => Code::Denied,
            404 => Code::Unimplemented,
            408 | 429 | 500 | 502..=504 => Code::Transient,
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
    let tries = work.retry(retries(RETRIES)).when(|fault| fault.code == Code::Transient);
    let tries = tries.notify(|fault, _| tracing::debug!("{}; trying again", fault.error.message()));
    tries.await.map_err(|fault| match fault.code {
        Code::Transient => fault.error.note(format!("it was tried {} times", RETRIES + 1)).into(),
        _ => fault,
    })
}
