//! Docker's entry in the table of drivers.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use tokio::sync::OnceCell;

use super::client::{Address, Client, describe};
use super::{DockerEngine, interactive, orphans};
use crate::engine::settings::{check_local, refusal};
use crate::engine::{Capabilities, Driver, Executor, OpenShell, Setup};
use crate::error::Result;
use crate::runtime::lock;
use crate::store::{Leftover, Store};
use crate::task::{EngineKind, Image, Task};

/// An engine that is gone must not hold up `doctor`, or every later command.
const SHORT_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(crate) struct DockerDriver {
    client: OnceCell<Client>,
    /// One sweep of an engine serves all the dead commands that used it.
    swept: Mutex<HashMap<Address, Result<()>>>,
}

impl Driver for DockerDriver {
    fn capabilities(&self) -> Capabilities {
        Capabilities::LOCAL
    }

    fn check(&self, task: &Task) -> Result<Vec<String>> {
        if let Image::Wasm(_) = task.image {
            return Err(refusal(EngineKind::Docker, task, &["image"], "it is a WASI command"));
        }
        let has_model = task.resources.gpu.as_ref().is_some_and(|gpu| gpu.device.is_some());
        let lines = check_local(EngineKind::Docker, task, &[("the model in resources.gpu", has_model)])?;
        task.check_reach().map(|()| lines)
    }

    fn connect<'a>(&'a self, setup: Setup<'a>) -> Result<Executor<'a>> {
        Ok(Executor::Engine(Box::new(DockerEngine::start(setup, &self.client)?)))
    }

    fn shell(&self) -> Option<OpenShell> {
        Some(interactive::open_shell)
    }

    fn sweep(&self, leftover: &Leftover, store: &Store) -> Result<bool> {
        let Some(address) = leftover.note::<Address>("docker") else { return Ok(false) };
        let sweep = |address: &Address| orphans::remove_orphans(address.clone(), store, SHORT_TIMEOUT);
        lock(&self.swept).entry(address).or_insert_with_key(sweep).clone().map(|()| true)
    }

    fn doctor(&self) -> Option<Result<String>> {
        Some(describe(SHORT_TIMEOUT))
    }
}
