//! Waiting for a call, from any thread or async runtime.

use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::sync::oneshot;

use super::{Finished, Outcome};
use crate::error::{Error, Result};
use crate::event::CallId;

/// A call that a [`Session`](crate::Session) has queued. Await it in any runtime, or [`wait`](Self::wait)
/// for it. Dropping it does not stop the call.
pub struct CallHandle {
    id: CallId,
    outcome: oneshot::Receiver<Result<Outcome>>,
}

impl CallHandle {
    pub(super) fn channel() -> (Finished, impl FnOnce(CallId) -> Self) {
        let (sender, outcome) = oneshot::channel();
        (Box::new(|outcome| drop(sender.send(outcome))), |id| Self { id, outcome })
    }

    /// The id that the call's events, logs and journal entry carry.
    pub fn id(&self) -> CallId {
        self.id
    }

    /// Blocks until the call has ended.
    pub fn wait(self) -> Result<Outcome> {
        crate::runtime::block_on(self)
    }
}

impl Future for CallHandle {
    type Output = Result<Outcome>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(&mut self.outcome).poll(context).map(|sent| sent.unwrap_or_else(|_| Err(Error::cancelled())))
    }
}
