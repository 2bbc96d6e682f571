//! Who answers at the engine's socket. bollard hides both a reply's headers and its sender.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use super::mount_table::MountTable;

const TIMEOUT: Duration = Duration::from_secs(2);
const MAX_REPLY_BYTES: u64 = 64 << 10;

#[derive(Default)]
pub(super) struct Ping {
    /// False if it is Podman, or did not say.
    pub is_docker: bool,
    /// The engine's mounts, if the engine itself wrote the reply as a process of this machine. For
    /// an engine in a virtual machine, the reply is written by whatever forwards its socket.
    pub engine_mounts: Option<MountTable>,
}

impl Ping {
    pub fn send(socket: &str) -> io::Result<Self> {
        let (mut stream, mut reply) = (UnixStream::connect(socket)?, String::new());
        stream.set_read_timeout(Some(TIMEOUT))?;
        let sender = request(&mut stream, b"GET /_ping HTTP/1.0\r\n\r\n")?;
        stream.take(MAX_REPLY_BYTES).read_to_string(&mut reply)?;
        let reply = reply.to_lowercase();
        Ok(Self {
            is_docker: reply.contains("api-version") && !reply.contains("libpod"),
            engine_mounts: sender
                .filter(|&id| is_engine(id))
                .and_then(|id| MountTable::of_process(&id.to_string())),
        })
    }
}

fn is_engine(process_id: i32) -> bool {
    let command = std::fs::read_to_string(format!("/proc/{process_id}/cmdline")).unwrap_or_default();
    let program = Path::new(command.split('\0').next().unwrap_or_default());
    program.ends_with("dockerd") || program.ends_with("podman")
}

/// Sends `bytes`, and gives the id of the process that replies. The socket's peer would not do: it
/// is systemd wherever that opened the socket for the engine.
#[cfg(target_os = "linux")]
fn request(stream: &mut UnixStream, bytes: &[u8]) -> io::Result<Option<i32>> {
    use std::os::fd::AsRawFd;

    #[repr(C)]
    struct Credentials {
        header: libc::cmsghdr,
        sender: libc::ucred,
    }

    rustix::net::sockopt::set_socket_passcred(&*stream, true)?;
    stream.write_all(bytes)?;
    let mut byte = 0_u8;
    let mut data = libc::iovec { iov_base: (&raw mut byte).cast(), iov_len: 1 };
    // rustix cannot hold the id 0, which stands for a process outside this one's PID namespace.
    // SAFETY: zeroes are valid for both C structs. Each pointer is given with the size of its target,
    // which outlives the call.
    #[allow(unsafe_code)]
    let (received, credentials) = unsafe {
        let (mut message, mut credentials): (libc::msghdr, Credentials) = std::mem::zeroed();
        (message.msg_iov, message.msg_iovlen) = (&raw mut data, 1);
        message.msg_control = (&raw mut credentials).cast();
        message.msg_controllen = size_of::<Credentials>() as _;
        (libc::recvmsg(stream.as_raw_fd(), &raw mut message, libc::MSG_PEEK), credentials)
    };
    if received < 0 {
        return Err(io::Error::last_os_error());
    }
    Ok((credentials.header.cmsg_type == libc::SCM_CREDENTIALS).then_some(credentials.sender.pid))
}

/// Only Linux runs containers itself.
#[cfg(not(target_os = "linux"))]
fn request(stream: &mut UnixStream, bytes: &[u8]) -> io::Result<Option<i32>> {
    stream.write_all(bytes).map(|()| None)
}
