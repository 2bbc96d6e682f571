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
use crate::files::{Access, remove, write_file};
use crate::runtime::block_on;

/// These belong to the network's holder. Each task gets copies, so that its edits reach no other.
const NETWORK_FILES: [&str; 3] = ["hosts", "resolv.conf", "hostname"];
/// With networking off the engine writes no such file, and `localhost` would be unknown.
const LOOPBACK_HOSTS: &str = "127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost ip6-loopback\n";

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
            Some("host") => return Ok(()),
            _ => {}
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
        let holder = match IdleShell::start(engine, body, cancel).await {
            Ok(holder) => holder,
            // An ordinary network may still work, and if not, its error is the one to show.
            Err(NotCreated::Failed(error)) if error.kind() != crate::ErrorKind::Cancelled => None,
            Err(other) => return Err(Error::from(other)),
        };
        let Some(mut holder) = holder else { return Ok(None) };
        let mut files = Vec::new();
        for name in NETWORK_FILES {
            let mut content = Vec::new();
            let script = format!(
                r#"while IFS= read -r line || [ -n "$line" ]; do printf '%s\n' "$line"; done </etc/{name}; _stevo=$?"#
            );
            let status = cancel.guard(holder.run(&script, |_, bytes| {
                content.extend(bytes);
                Ok(())
            }));
            if status.await?.as_deref() != Some("0") {
                return Ok(None);
            }
            files.push((name, content));
        }
        Ok(Some(Self { holder, files }))
    }
}

/// Without this, a port that one task served on stays taken for a minute after it.
pub(super) fn no_lingering_ports() -> std::collections::HashMap<String, String> {
    [("net.ipv4.tcp_max_tw_buckets".to_owned(), "0".to_owned())].into()
}

fn add_file(body: &mut ContainerCreateBody, slot: &Slot, name: &str, content: &[u8]) -> Result<()> {
    let mount =
        Mount { source: slot.root.join(name), target: format!("/etc/{name}").into(), read_only: false };
    remove(&mount.source)?;
    write_file(&mount.source, content, Access::AnyReads)?;
    spec::host(body).mounts.get_or_insert_default().push(spec::bind(&mount));
    Ok(())
}
