//! Whether a path means the same to the engine as it does here.
//!
//! An engine in a virtual machine sees only some folders, and those through a cache of names and
//! sizes. Nothing that it reports gives that away, so a path counts as the same only where the
//! kernel's mount tables prove it.

use std::path::Path;
use std::sync::OnceLock;

use bollard::query_parameters::ContainerArchiveInfoOptions;

use super::container::Container;
use super::idle_shell::IdleShell;
use super::mount_table::MountTable;
use super::ping::Ping;
use super::{DockerEngine, spec};
use crate::engine::Mount;
use crate::error::Result;
use crate::runtime::block_on;

/// Differs between any two running kernels.
const BOOT_ID: &str = "/proc/sys/kernel/random/boot_id";
/// Exists on a kernel that runs SELinux.
const SELINUX_SWITCH: &str = "/sys/fs/selinux/enforce";

/// What has been found out so far.
#[derive(Default)]
pub(super) struct MountProbe {
    work_folder_checked: OnceLock<()>,
    /// This process's mounts, if the engine reaches the run's folder on the same file system.
    own_mounts: OnceLock<Option<MountTable>>,
}

impl DockerEngine<'_> {
    pub(super) fn ping(&self) -> &Ping {
        let send = || self.client.address.socket().and_then(|socket| Ping::send(socket).ok());
        self.client.known.ping.get_or_init(|| send().unwrap_or_default())
    }

    /// Turns to copying if a task could not use the run's own folders through a mount.
    pub(super) fn check_work_folder(&self) {
        self.mount_probe.work_folder_checked.get_or_init(|| {
            // Docker refuses to mount a path that it lacks, but Podman makes an empty folder there.
            let is_seen = || self.ping().is_docker || self.sees(&self.setup.workspace.lock_file());
            if !self.copies() && (self.uses_selinux() || !is_seen()) {
                self.start_copying();
            }
        });
    }

    /// SELinux refuses mounts that are not labelled for containers, and labelling would change the
    /// caller's files.
    fn uses_selinux(&self) -> bool {
        let is_ruled_out = self.ping().engine_mounts.is_some() && !Path::new(SELINUX_SWITCH).exists();
        !is_ruled_out && self.has_security_option("selinux")
    }

    /// Whether `source` can be mounted inside the input folder. That takes a mount point in the
    /// run's folder, which a caching file system may refuse, or drop along with what is mounted on it.
    pub(super) fn can_mount(&self, source: &Path) -> bool {
        let Some(engine) = &self.ping().engine_mounts else { return false };
        let is_same = |own: &MountTable, path: &Path| {
            own.locate(path).is_some_and(|here| engine.locate(path) == Some(here))
        };
        let own = self.mount_probe.own_mounts.get_or_init(|| {
            let work_folder = self.setup.workspace.folder().canonicalize().ok()?;
            MountTable::of_process("self").filter(|own| is_same(own, &work_folder))
        });
        own.as_ref().is_some_and(|own| is_same(own, source) && !engine.has_mount_inside(source))
    }

    /// Looks for a file through a container that is never started.
    fn sees(&self, file: &Path) -> bool {
        let folder = file.parent().unwrap_or(file);
        let mount = Mount { source: folder.to_owned(), target: "/stevo".into(), read_only: true };
        let inside = mount.target.join(file.file_name().unwrap_or_default());
        let mut body = spec::bare(self, vec!["/".to_owned()]);
        spec::host(&mut body).mounts = Some(vec![spec::bind(&mount)]);
        let found = block_on(async {
            let container = Container::create(self, body, self.setup.cancel).await.ok()?;
            let options = ContainerArchiveInfoOptions { path: inside.to_string_lossy().into_owned() };
            let docker = self.client.impatient();
            let asked = async { Ok(docker.get_container_archive_info(&container.name, Some(options)).await) };
            self.setup.cancel.guard(asked).await.ok()?.ok()
        });
        found.is_some()
    }
}

impl IdleShell<'_> {
    /// Whether the container has this very `folder` mounted, and not a cached view of it. Only then
    /// does it see each change that is made here at once.
    pub(super) async fn shares_folder(&mut self, folder: &Path) -> Result<bool> {
        let (Ok(boot_id), Ok(folder), Some(here)) =
            (std::fs::read(BOOT_ID), folder.canonicalize(), MountTable::of_process("self"))
        else {
            return Ok(false);
        };
        if self.read_text_file(BOOT_ID).await? != Some(boot_id) {
            return Ok(false);
        }
        let there =
            MountTable::parse(&self.read_text_file("/proc/self/mountinfo").await?.unwrap_or_default());
        Ok(here.locate(&folder).is_some_and(|location| there.has_mount_of(&location)))
    }
}
