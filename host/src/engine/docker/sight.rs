//! Whether a path means the same to the engine as it does here.
//!
//! Docker refuses to mount a path that it lacks, but Podman makes an empty folder there, and either
//! may have something else under the same name. So where there is doubt, the engine is asked.

use std::collections::HashMap;
use std::io::{Read, Write};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::{Mutex, OnceLock};

use bollard::query_parameters::ContainerArchiveInfoOptions;

use super::container::Container;
use super::{DockerEngine, spec};
use crate::engine::Mount;
use crate::files::{Folder, Tree};
use crate::runtime::{block_on, lock};

#[derive(Default)]
pub(super) struct Sight {
    work_folder: OnceLock<()>,
    /// Whether the engine shares each of this machine's mounts that it was asked about.
    mounts: Mutex<HashMap<u64, bool>>,
}

impl DockerEngine<'_> {
    /// Turns to copying if the engine would mount empty folders in place of the run's own.
    pub(super) fn check_sight(&self) {
        self.sight.work_folder.get_or_init(|| {
            if !self.copies() && self.may_be_podman() && !self.sees(&self.setup.workspace.lock_file()) {
                self.start_copying();
            }
        });
    }

    /// Whether all of the caller's files in `inputs` can be mounted where they are.
    pub(super) fn sees_all(&self, inputs: &Folder) -> bool {
        let own = mount_id(self.setup.workspace.folder());
        // No container is made unless the engine sees the run's folder, and so the mount that it is on.
        all_paths(inputs, &|path| match mount_id(path) {
            None => self.sees(path),
            id if id == own => true,
            Some(id) => *lock(&self.sight.mounts).entry(id).or_insert_with(|| self.sees(path)),
        })
    }

    /// Looks at `path` through a container that is never started.
    fn sees(&self, path: &Path) -> bool {
        let folder = if path.is_dir() { path } else { path.parent().unwrap_or(path) };
        let mount = Mount { source: folder.to_owned(), target: "/stevo".into(), read_only: true };
        let inside = mount.target.join(path.strip_prefix(folder).unwrap_or(path));
        let mut body = spec::bare(self, vec!["/".to_owned()]);
        spec::host(&mut body).mounts = Some(vec![spec::bind(&mount)]);
        let there = block_on(async {
            let container = Container::create(self, body, self.setup.cancel).await.ok()?;
            let options = ContainerArchiveInfoOptions { path: inside.to_string_lossy().into_owned() };
            let docker = self.client.impatient();
            let asked = async { Ok(docker.get_container_archive_info(&container.name, Some(options)).await) };
            let there = self.setup.cancel.guard(asked).await.ok()?.ok()?;
            Some((there.size, chrono::DateTime::parse_from_rfc3339(&there.modification_time?).ok()?))
        });
        there.zip(path.metadata().ok()).is_some_and(|((size, time), here)| {
            // A virtual machine's view of a shared folder may lack the fraction.
            let nanos = i64::from(time.timestamp_subsec_nanos());
            time.timestamp() == here.mtime()
                && (nanos == 0 || nanos == here.mtime_nsec())
                && (here.is_dir() || size.unsigned_abs() == here.len())
        })
    }

    /// Only the headers of a ping say so quickly, and bollard hides them.
    fn may_be_podman(&self) -> bool {
        let ping = |socket| {
            let (mut stream, mut reply) = (UnixStream::connect(socket)?, String::new());
            stream.set_read_timeout(Some(std::time::Duration::from_secs(2)))?;
            stream.write_all(b"GET /_ping HTTP/1.0\r\n\r\n")?;
            stream.take(64 << 10).read_to_string(&mut reply).map(|_| reply.to_lowercase())
        };
        let reply = self.client.address.socket().and_then(|socket| ping(socket).ok());
        reply.is_none_or(|reply| reply.contains("libpod") || !reply.contains("api-version"))
    }
}

fn all_paths(folder: &Folder, holds: &dyn Fn(&Path) -> bool) -> bool {
    match &folder.origin {
        Some((path, _)) => holds(path),
        None => folder.entries.values().all(|tree| match tree {
            Tree::Bytes(_) => true,
            Tree::File(file) => holds(&file.path),
            Tree::Folder(folder) => all_paths(folder, holds),
        }),
    }
}

/// Unlike the device, this tells two bind mounts of one disk apart.
#[cfg(target_os = "linux")]
fn mount_id(path: &Path) -> Option<u64> {
    use rustix::fs::{AtFlags, CWD, StatxFlags, statx};
    let status = statx(CWD, path, AtFlags::empty(), StatxFlags::MNT_ID).ok();
    let status = status.filter(|status| status.stx_mask & StatxFlags::MNT_ID.bits() != 0);
    status.map(|status| status.stx_mnt_id).or_else(|| Some(path.metadata().ok()?.dev()))
}

#[cfg(not(target_os = "linux"))]
fn mount_id(path: &Path) -> Option<u64> {
    Some(path.metadata().ok()?.dev())
}
