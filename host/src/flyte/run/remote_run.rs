//! One run on a deployment: creating it, aborting it and fetching its outputs.

use std::time::Duration;

use backon::Retryable;
use serde_json::{Value as Json, json};

use crate::engine::Setup;
use crate::error::{Error, ErrorKind, Result};
use crate::flyte::Client;
use crate::flyte::message::Message;
use crate::flyte::rpc::{Code, Connection, Fault, Method, Request};
use crate::runtime::retries;

/// After an interrupt, how long a run that is being created, and then its abort, may take.
pub(super) const GRACE: Duration = Duration::from_secs(8);
/// Subscriptions in a row that bring nothing, after which the deployment counts as broken.
pub(super) const RECONNECTS: u32 = 5;

/// One run on Flyte. Its name is chosen here, so that a request that is repeated starts no other.
pub(super) struct Run<'a> {
    client: &'a Client,
    pub connection: &'a Connection,
    pub name: String,
}

impl<'a> Run<'a> {
    pub fn new(client: &'a Client) -> Self {
        let mut random = [0; 12];
        if getrandom::fill(&mut random).is_err() {
            fastrand::fill(&mut random);
        }
        Self { client, connection: client.connection(), name: format!("s{}", hex::encode(random)) }
    }

    pub fn id(&self) -> Json {
        self.client.scope().id(&self.name, None)
    }

    /// The part of a request that names the run's root action.
    pub fn action(&self) -> Json {
        json!({"actionId": {"run": self.id(), "name": "a0"}})
    }

    pub async fn create(&self, request: &Request) -> Result<()> {
        match self.connection.call(request).await {
            Ok(_) => Ok(()),
            // An earlier try arrived, and only its reply was lost.
            Err(fault) if fault.code == Code::AlreadyExists => Ok(()),
            Err(fault) if fault.error.kind() == ErrorKind::Request => Err(fault.error),
            Err(fault) => Err(fault.error.note(format!("if the run was created, its name is {}", self.name))),
        }
    }

    /// A deployment may say that a run has succeeded before it knows where its outputs are.
    pub async fn outputs(&self) -> Result<Message, Fault> {
        let server = self.connection.data_server(self.action(), "GET_ACTION_DATA").await?;
        let request = Method::ACTION_DATA.request(self.action())?.to(&server);
        let tries = (|| self.connection.call(&request)).retry(retries(RECONNECTS));
        Ok(tries.when(|fault| fault.code == Code::NotFound).await?.get("outputs"))
    }

    /// Gives the error for the interrupt.
    pub async fn abort(&self, setup: Setup<'_>) -> Error {
        let aborting = async {
            let request =
                Method::ABORT_RUN.request(json!({"runId": self.id(), "reason": "stevo was interrupted"}))?;
            self.connection.call(&request).await
        };
        let why = match tokio::time::timeout(GRACE, aborting).await {
            Ok(Err(fault)) if fault.code != Code::NotFound => fault.error.message().to_owned(),
            Ok(_) => return Error::cancelled().note(format!("the run {} on Flyte was aborted", self.name)),
            Err(_) => "no answer came".to_owned(),
        };
        // A `map` shows the error of only one row.
        let line = format!("the run {} could not be aborted, and may go on: {why}", self.name);
        if setup.many_calls {
            setup.observer.notice(&line);
        }
        Error::cancelled().note(line)
    }

    /// Once a run has started, no failure is a wrong request.
    pub fn blame(&self, error: Error) -> Error {
        let error = error.recast(ErrorKind::Request, ErrorKind::Engine);
        error.note(format!("on Flyte it is the run {} in {}", self.name, self.client.scope()))
    }
}
