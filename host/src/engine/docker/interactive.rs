//! A shell in a task's container, joined to this process's own stdin and stdout.

use std::io::{IsTerminal, Read, Write};

use bollard::container::{AttachContainerResults, LogOutput};
use bollard::query_parameters::ResizeContainerTTYOptions;
use futures_util::StreamExt;
use rustix::termios::{self, OptionalActions, Termios};
use tokio::io::AsyncWriteExt;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::OnceCell;

use super::DockerEngine;
use super::fresh::FreshWorker;
use super::handle::Handle;
use crate::engine::{Attempt, Engine, Setup, Slot};
use crate::error::{Error, Result};
use crate::runtime::block_on;

/// Runs `attempt.argv` in place of the image's ENTRYPOINT, and gives its exit code and whether
/// every container is gone.
pub(super) fn open_shell(setup: Setup, mut slot: Slot, attempt: &Attempt) -> (Result<i64>, bool) {
    let engine = match DockerEngine::start(setup, &OnceCell::new()) {
        Ok(engine) => engine,
        Err(error) => return (Err(error), true),
    };
    engine.check_work_folder();
    let code = run(&mut FreshWorker::new(&engine), attempt, &mut slot);
    (code, engine.finish())
}

fn run(worker: &mut FreshWorker, attempt: &Attempt, slot: &mut Slot) -> Result<i64> {
    let is_terminal = std::io::stdin().is_terminal() && std::io::stdout().is_terminal();
    let prepared = worker.prepare(attempt, slot, attempt.argv, |body| {
        (body.open_stdin, body.stdin_once, body.attach_stdin) = (Some(true), Some(true), Some(true));
        body.tty = Some(is_terminal);
    })?;
    let container = &prepared.container;
    block_on(async {
        let code = attempt.cancel.guard(async {
            let streams = container.start(true).await?;
            let streams = streams.map_err(|why| Error::request(format!("the image has no shell: {why}")))?;
            let _raw = is_terminal.then(RawMode::enter);
            tokio::select! {
                relayed = relay(container, streams) => relayed?,
                () = follow_size(container), if is_terminal => {}
            }
            container.wait().await
        });
        let code = code.await;
        container.stop().await?;
        worker.retrieve(&prepared, slot, false).await?;
        code
    })
}

async fn relay(
    container: &Handle,
    AttachContainerResults { mut output, mut input }: AttachContainerResults,
) -> Result<()> {
    let runtime = crate::runtime::handle();
    // A read of stdin cannot be cancelled, so this thread is left to end with the process.
    crate::runtime::spawn_thread(move || {
        let mut buffer = [0; 8192];
        while let Ok(length @ 1..) = std::io::stdin().read(&mut buffer) {
            if runtime.block_on(input.write_all(&buffer[..length])).is_err() {
                return;
            }
        }
        let _ = runtime.block_on(input.shutdown());
    })?;
    while let Some(frame) = output.next().await {
        let shown =
            match frame.map_err(|cause| container.client.failure("read the shell's output", &cause))? {
                LogOutput::StdErr { message } => std::io::stderr().write_all(&message),
                other => std::io::stdout().write_all(other.as_ref()).and_then(|()| std::io::stdout().flush()),
            };
        shown.map_err(|cause| {
            Error::new(crate::ErrorKind::System, format!("cannot show the shell's output: {cause}"))
        })?;
    }
    Ok(())
}

/// Keeps the container's terminal the size of this one, and never ends.
async fn follow_size(container: &Handle) {
    let Ok(mut resized) = signal(SignalKind::window_change()) else { return std::future::pending().await };
    loop {
        if let Ok(size) = termios::tcgetwinsize(std::io::stdout()) {
            let size = ResizeContainerTTYOptions { h: size.ws_row.into(), w: size.ws_col.into() };
            let _ = container.client.docker.resize_container_tty(&container.name, size).await;
        }
        resized.recv().await;
    }
}

/// Passes every key to the container, Ctrl-C included, until it is dropped.
struct RawMode(Option<Termios>);

impl RawMode {
    fn enter() -> Self {
        let before = termios::tcgetattr(std::io::stdin()).ok();
        if let Some(mut raw) = before.clone() {
            raw.make_raw();
            let _ = termios::tcsetattr(std::io::stdin(), OptionalActions::Now, &raw);
        }
        Self(before)
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        if let Some(before) = &self.0 {
            let _ = termios::tcsetattr(std::io::stdin(), OptionalActions::Now, before);
        }
    }
}
