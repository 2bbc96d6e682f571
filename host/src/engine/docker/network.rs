//! Gives a container its network without making one, which is most of what a container costs.
//!
//! For many attempts, one idle container holds a network and lends it to one task at a time. For
//! `network = "none"`, the engine's networking is turned off altogether.

use std::sync::atomic::Ordering;

use bollard::models::ContainerCreateBody;

use super::container::NotCreated;
use super::idle_shell::{self, IdleShell};
use super::{DockerEngine, spec};
use crate::engine::{Mount, Slot};
use crate::error::{Error, Result};
use crate::event::Cancel;
use crate::files::{Access, write_file};
use crate::runtime::block_on;
use crate::task::HOST_NETWORK;

/// These belong to the network's holder. Each task gets copies, so that its edits reach no other.
const NETWORK_FILES: [&str; 3] = ["hosts", "resolv.conf", "hostname"];
/// With networking off the engine writes no such file, and `localhost` would be unknown.
const LOOPBACK_HOSTS: &str = "127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost ip6-loopback\n";

/// Defines the shell function `_stevo_port_is_taken`.
pub(super) const PORTS_SCRIPT: &str = include_str!("ports.sh");

#[derive(Default)]
pub(super) struct Network<'a> {
    lease: Option<Lease<'a>>,
}

struct Lease<'a> {
    holder: IdleShell<'a>,
    files: Vec<(&'static str, Vec<u8>)>,
}

impl<'a> Network<'a> {
    pub fn attach(
        &mut self,
        engine: &'a DockerEngine<'a>,
        body: &mut ContainerCreateBody,
        slot: &Slot,
        cancel: &Cancel,
    ) -> Result<()> {
        match engine.setup.task.network.as_deref() {
            Some("none") => {
                body.network_disabled = Some(true);
                return add_file(body, slot, "hosts", LOOPBACK_HOSTS.as_bytes());
            }
            Some(name) if is_shared(name) => return Ok(()),
            _ => {}
        }
        if let Some(lease) = &mut self.lease
            && !block_on(cancel.guard(lease.is_clean()))?
        {
            self.lease = None;
        }
        if self.lease.is_none() && engine.setup.many_calls && !engine.lacks_shell.load(Ordering::Relaxed) {
            self.lease = block_on(Lease::take(engine, cancel))?;
            engine.lacks_shell.fetch_or(self.lease.is_none(), Ordering::Relaxed);
        }
        let Some(Lease { holder, files }) = &self.lease else { return Ok(()) };
        spec::host(body).network_mode = Some(format!("container:{}", holder.container.name));
        files.iter().try_for_each(|(name, content)| add_file(body, slot, name, content))
    }
}

impl<'a> Lease<'a> {
    async fn take(engine: &'a DockerEngine<'a>, cancel: &Cancel) -> Result<Option<Self>> {
        let mut body = spec::bare(engine, idle_shell::command());
        spec::host(&mut body).sysctls = Some(no_lingering_ports());
        spec::host(&mut body).auto_remove = Some(true);
        let holder = match IdleShell::start(engine, body, cancel).await {
            Ok(holder) => holder,
            // An ordinary network may still work, and if not, its error is the one to show.
            Err(NotCreated::Failed(error)) if error.kind() != crate::ErrorKind::Cancelled => None,
            Err(other) => return Err(Error::from(other)),
        };
        let Some(mut holder) = holder else { return Ok(None) };
        let mut files = Vec::new();
        for name in NETWORK_FILES {
            let Some(content) = cancel.guard(holder.read_text_file(&format!("/etc/{name}"))).await? else {
                return Ok(None);
            };
            files.push((name, content));
        }
        cancel.guard(holder.run(PORTS_SCRIPT, |_, _| Ok(()))).await?;
        Ok(Some(Self { holder, files }))
    }

    /// Whether the holder still runs, and the last task left no port taken.
    async fn is_clean(&mut self) -> Result<bool> {
        let script = "_stevo=clean; if _stevo_port_is_taken; then _stevo=; fi";
        Ok(self.holder.run(script, |_, _| Ok(())).await?.as_deref() == Some("clean"))
    }
}

/// Whether the network is the host's or another container's, whose settings and ports are not ours.
pub(super) fn is_shared(network: &str) -> bool {
    network == HOST_NETWORK || network.contains(':')
}

/// Without this, a port that one task served on stays taken for a minute after it.
pub(super) fn no_lingering_ports() -> std::collections::HashMap<String, String> {
    [("net.ipv4.tcp_max_tw_buckets".to_owned(), "0".to_owned())].into()
}

fn add_file(body: &mut ContainerCreateBody, slot: &Slot, name: &str, content: &[u8]) -> Result<()> {
    let mount = Mount {
        source: slot.attempt_folder.join(name),
        target: format!("/etc/{name}").into(),
        read_only: false,
    };
    write_file(&mount.source, content, Access::AnyReads)?;
    spec::host(body).mounts.get_or_insert_default().push(spec::bind(&mount));
    Ok(())
}
