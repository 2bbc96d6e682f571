//! Removes containers while other work goes on.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::time::timeout;
use tokio_util::task::TaskTracker;

use super::handle::Handle;
use crate::runtime;

/// After this long with no removal ending, the rest is left to the next command.
const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Remover {
    pending: TaskTracker,
    left_behind: Arc<AtomicBool>,
}

impl Remover {
    /// Notes that the engine may have a container that nothing here will remove.
    pub fn lose_track(&self) {
        self.left_behind.store(true, Ordering::Relaxed);
    }

    pub fn remove(&self, containers: Vec<Handle>) {
        let left_behind = Arc::clone(&self.left_behind);
        let removal = async move {
            for container in containers {
                if let Err(error) = container.remove().await {
                    tracing::debug!("{} is left for the next command to remove: {error}", container.name);
                    left_behind.store(true, Ordering::Relaxed);
                }
            }
        };
        self.pending.spawn_on(removal, runtime::handle());
    }

    /// Whether every container is gone. It waits as long as removals keep ending.
    pub fn finish(&self) -> bool {
        self.pending.close();
        runtime::block_on(async {
            let mut before = usize::MAX;
            while self.pending.len() < before {
                before = self.pending.len();
                if timeout(TIMEOUT, self.pending.wait()).await.is_ok() {
                    return !self.left_behind.load(Ordering::Relaxed);
                }
            }
            false
        })
    }
}
