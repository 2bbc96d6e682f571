//! A container whose `sh` waits on its stdin and runs what it is sent.
//!
//! It needs no helper binary, and it cannot outlive this process: however that ends, the engine
//! closes the shell's stdin, and the shell exits.

use bollard::container::AttachContainerResults;
use bollard::models::ContainerCreateBody;
use futures_util::StreamExt;
use memchr::memmem;
use tokio::io::AsyncWriteExt;

use super::DockerEngine;
use super::container::{Container, NotCreated};
use crate::error::Result;
use crate::event::{Cancel, Stream};

pub(super) struct IdleShell<'a> {
    streams: AttachContainerResults,
    pub container: Container<'a>,
}

/// The command to give [`spec`](super::spec) for such a container.
pub(super) fn command() -> Vec<String> {
    vec!["/bin/sh".to_owned()]
}

impl<'a> IdleShell<'a> {
    /// Gives nothing if the image has no shell.
    pub async fn start(
        engine: &'a DockerEngine<'a>,
        mut body: ContainerCreateBody,
        cancel: &Cancel,
    ) -> Result<Option<Self>, NotCreated> {
        (body.open_stdin, body.stdin_once, body.attach_stdin) = (Some(true), Some(true), Some(true));
        let container = Container::create(engine, body, cancel).await?;
        let streams = cancel.guard(container.start(true)).await?;
        Ok(streams.ok().map(|streams| Self { streams, container }))
    }

    /// Runs `script`, passes its output to `receive`, and gives the value that it leaves in
    /// `$_stevo`; nothing if the shell ended. The script's stderr is file descriptor 3.
    pub async fn run(
        &mut self,
        script: &str,
        mut receive: impl FnMut(Stream, &[u8]) -> Result<()>,
    ) -> Result<Option<String>> {
        let mark = format!("\u{1e}{:032x}", fastrand::u128(..));
        // One compound command, which the shell reads to its end before it runs any of it.
        let line = format!("{{ {script}\n}} 3>&2 2>/dev/null; echo \"{mark}$_stevo\"; echo \"{mark}\" >&2\n");
        if self.streams.input.write_all(line.as_bytes()).await.is_err()
            || self.streams.input.flush().await.is_err()
        {
            return Ok(None);
        }
        let mut streams = Stream::BOTH.map(|_| UpToMark::default());
        let follow = async {
            while streams.iter().any(|stream| stream.answer().is_none()) {
                let Some(frame) = self.streams.output.next().await else { return Ok(None) };
                let (stream, bytes) = self.container.frame(frame)?;
                streams[stream as usize].push(&bytes, mark.as_bytes(), |output| receive(stream, output))?;
            }
            Ok(streams[Stream::Stdout as usize].answer())
        };
        self.container.while_alive(follow).await
    }

    /// Gives nothing if the file cannot be read. It uses only the shell's builtins.
    pub async fn read_text_file(&mut self, path: &str) -> Result<Option<Vec<u8>>> {
        let script = format!(
            r#"while IFS= read -r _stevo || [ -n "$_stevo" ]; do printf '%s\n' "$_stevo"; done <{path}; _stevo=$?"#
        );
        let mut content = Vec::new();
        let status = self.run(&script, |_, bytes| {
            content.extend(bytes);
            Ok(())
        });
        Ok((status.await?.as_deref() == Some("0")).then_some(content))
    }
}

/// Splits one stream into the script's output and the line that follows the mark.
#[derive(Default)]
struct UpToMark {
    held: Vec<u8>,
    is_past_mark: bool,
}

impl UpToMark {
    fn push(&mut self, bytes: &[u8], mark: &[u8], receive: impl FnOnce(&[u8]) -> Result<()>) -> Result<()> {
        self.held.extend(bytes);
        if self.is_past_mark {
            return Ok(());
        }
        let found = memmem::find(&self.held, mark);
        let partial =
            || memchr::memrchr(mark[0], &self.held).filter(|&at| mark.starts_with(&self.held[at..]));
        let end = found.or_else(partial).unwrap_or(self.held.len());
        receive(&self.held[..end])?;
        self.is_past_mark = found.is_some();
        self.held.drain(..if self.is_past_mark { end + mark.len() } else { end });
        Ok(())
    }

    fn answer(&self) -> Option<String> {
        let line = self.held.strip_suffix(b"\n").filter(|_| self.is_past_mark)?;
        Some(String::from_utf8_lossy(line).into_owned())
    }
}
