//! SIGINT, SIGTERM and SIGHUP: at once if nothing needs cleaning up, and else after the clean-up.

use std::sync::atomic::{AtomicBool, AtomicU8, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use stevo::Cancel;
use tokio::signal::unix::{Signal, SignalKind, signal};

/// Past this, or at a second signal, the rest of the clean-up is left to the next command.
const CLEAN_UP_TIME: Duration = Duration::from_secs(20);

#[derive(Clone, Default)]
pub struct Signals(Arc<State>);

#[derive(Default)]
struct State {
    cancel: Cancel,
    needs_clean_up: AtomicBool,
    status: AtomicU8,
}

impl Signals {
    /// If the system refuses a handler, signals end the process as they would without one.
    pub fn install() -> Self {
        let signals = Self::default();
        let _ = signals.listen();
        signals
    }

    /// For work that must clean up after itself: from now on a signal cancels it.
    pub fn cancel(&self) -> Cancel {
        self.0.needs_clean_up.store(true, Ordering::SeqCst);
        self.0.cancel.clone()
    }

    /// The exit status that a signal has decided.
    pub fn status(&self) -> Option<u8> {
        Some(self.0.status.load(Ordering::SeqCst)).filter(|status| *status != 0)
    }

    fn listen(&self) -> std::io::Result<()> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        // The thread comes first: a handler that no thread serves would swallow its signal.
        let (sender, receiver) = mpsc::channel::<Box<dyn FnOnce() + Send>>();
        std::thread::Builder::new().spawn(move || receiver.recv().map(|serve| serve()))?;
        let mut streams = runtime.block_on(async {
            let hangup = hangs_up().then(|| signal(SignalKind::hangup())).transpose()?;
            Ok::<_, std::io::Error>((
                signal(SignalKind::interrupt())?,
                signal(SignalKind::terminate())?,
                hangup,
            ))
        })?;
        let state = Arc::clone(&self.0);
        let handle = async move {
            let status = next(&mut streams).await;
            state.status.store(status, Ordering::SeqCst);
            state.cancel.cancel();
            if state.needs_clean_up.load(Ordering::SeqCst) {
                let _ = tokio::time::timeout(CLEAN_UP_TIME, next(&mut streams)).await;
            }
            std::process::exit(status.into())
        };
        let _ = sender.send(Box::new(move || runtime.block_on(handle)));
        Ok(())
    }
}

/// Whether SIGHUP is known to end this process. Under `nohup` it is ignored, and must stay so.
fn hangs_up() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    ignored.and_then(|mask| u128::from_str_radix(mask.trim(), 16).ok()).is_some_and(|mask| mask & 1 == 0)
}

async fn next((interrupt, terminate, hangup): &mut (Signal, Signal, Option<Signal>)) -> u8 {
    tokio::select! {
        _ = interrupt.recv() => 130,
        _ = terminate.recv() => 143,
        Some(()) = async { hangup.as_mut()?.recv().await } => 129,
    }
}
