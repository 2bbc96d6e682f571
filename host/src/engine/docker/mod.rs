//! The Docker engine, and Podman through the same API. bollard's types stay in this module.

mod build;
mod build_context;
mod client;
mod container;
mod dockerfile;
mod dockerignore;
mod driver;
mod fresh;
mod handle;
mod idle_shell;
mod image;
mod image_hold;
mod interactive;
mod limits;
mod login;
mod mount_probe;
mod mount_table;
mod network;
mod orphans;
mod ping;
mod platform;
mod pull;
mod reach;
mod reclaim;
mod remover;
mod spec;
mod transfer;
mod warm;

use std::os::unix::fs::MetadataExt;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use bollard::models::SystemInfo;
use client::{Address, Client};
pub(crate) use driver::DockerDriver;
use image::DockerImage;
use mount_probe::MountProbe;
use remover::Remover;
use tokio::sync::OnceCell;

use super::{Capacity, Engine, ImageInfo, Machine, Mount, Setup, Worker};
use crate::error::{Error, Result};
use crate::files::{Access, Tree, write_file};
use crate::runtime::block_on;

struct DockerEngine<'a> {
    setup: Setup<'a>,
    client: Client,
    image: DockerImage,
    /// The CPU limit, lowered to what the engine has.
    cores: Option<f64>,
    names_gpus_by_cdi: bool,
    secret_mounts: Vec<Mount>,
    /// Whether data goes through the API, because the engine cannot mount this machine's paths.
    copies: AtomicBool,
    mount_probe: MountProbe,
    /// Whether the image turned out to have no `sh` to keep a container waiting.
    lacks_shell: AtomicBool,
    /// Whether the caller has been told that rows cannot share containers.
    gave_up_reuse: AtomicBool,
    containers_made: AtomicU64,
    remover: Remover,
}

impl<'a> DockerEngine<'a> {
    fn start(setup: Setup<'a>, shared_client: &OnceCell<Client>) -> Result<Self> {
        let connect = || async { Client::connect(Address::find()?, setup.config.engine_timeout).await };
        let (client, image) = block_on(setup.cancel.guard(async {
            let client = shared_client.get_or_try_init(connect).await?.clone();
            reach::check(&client, setup.task).await?;
            let image = image::prepare(&client, setup).await?;
            Ok((client, image))
        }))?;
        setup.workspace.note("docker", &client.address)?;

        let mut secret_mounts = Vec::new();
        for (index, (target, value)) in setup.secrets.files.iter().enumerate() {
            let source = setup.workspace.folder().join(setup.unique(&format!("secret-{index}")));
            write_file(&source, value, Access::AnyReads)?;
            secret_mounts.push(Mount { source, target: target.into(), read_only: true });
        }
        let mut engine = Self {
            copies: (setup.config.copy_data || client.address.socket().is_none()).into(),
            remover: Remover::default(),
            mount_probe: MountProbe::default(),
            cores: None,
            names_gpus_by_cdi: false,
            lacks_shell: false.into(),
            gave_up_reuse: false.into(),
            containers_made: 0.into(),
            setup,
            client,
            image,
            secret_mounts,
        };
        engine.cores = setup.task.resources.cores().map(|cores| engine.within_reach(cores));
        engine.names_gpus_by_cdi = block_on(setup.cancel.guard(engine.needs_cdi_names()))?;
        // This comes last, since only `finish` releases it.
        block_on(image_hold::take(&engine.client, &engine.image, setup))?;
        Ok(engine)
    }

    /// Docker refuses a limit above its machine's cores, which is one that could never be reached.
    fn within_reach(&self, cores: f64) -> f64 {
        match (cores > 1.0).then(|| self.info().ncpu).flatten().map(|most| most as f64) {
            Some(most) if cores > most => {
                self.setup
                    .observer
                    .notice(format!("the limit of {cores} cores is lowered to the engine's {most}"));
                most
            }
            _ => cores,
        }
    }

    /// What the engine says of itself. It takes a while to answer, so it is asked only at need.
    fn info(&self) -> &SystemInfo {
        let ask = async { Ok(self.client.docker.info().await.unwrap_or_default()) };
        self.client.known.info.get_or_init(|| block_on(self.setup.cancel.guard(ask)).unwrap_or_default())
    }

    fn has_security_option(&self, name: &str) -> bool {
        self.info().security_options.iter().flatten().any(|option| option.contains(name))
    }

    fn copies(&self) -> bool {
        self.copies.load(Ordering::Relaxed)
    }

    fn start_copying(&self) {
        tracing::debug!("the engine cannot mount this machine's paths, so data goes through its API");
        self.copies.store(true, Ordering::Relaxed);
    }

    fn runs_as_root(&self) -> bool {
        let user = self.setup.task.user.as_ref().unwrap_or(&self.image.user);
        matches!(user.split(':').next(), Some("" | "0" | "root"))
    }

    /// Whether the task can read `tree` where it is. Under a rootless engine a task's root is only
    /// the caller, without the caller's groups.
    fn can_read(&self, tree: &Tree) -> bool {
        tree.is_public()
            || (self.runs_as_root() && (is_callers_own(tree) || !self.has_security_option("rootless")))
    }

    /// The program and its arguments, as the engine would put them together.
    fn whole_command(&self, argv: &[String]) -> Result<Vec<String>> {
        let command = match &self.setup.task.entrypoint {
            Some(entrypoint) => [entrypoint, argv].concat(),
            None if argv.is_empty() => [&self.image.info.entrypoint[..], &self.image.command].concat(),
            None => [&self.image.info.entrypoint, argv].concat(),
        };
        if command.first().is_none_or(String::is_empty) {
            return Err(Error::request(
                "there is nothing to run: neither the task nor its image has a command",
            ));
        }
        Ok(command)
    }
}

impl Engine for DockerEngine<'_> {
    fn image(&self) -> &ImageInfo {
        &self.image.info
    }

    fn worker(&self) -> Box<dyn Worker + '_> {
        self.check_work_folder();
        if self.setup.task.reusable.is_some() && self.setup.many_calls {
            Box::new(warm::WarmWorker::new(self))
        } else {
            Box::new(fresh::FreshWorker::new(self))
        }
    }

    fn capacity(&self) -> Capacity {
        let cores = self.info().ncpu.and_then(|cores| cores.try_into().ok()).unwrap_or(1);
        let memory_bytes = self.info().mem_total.and_then(|bytes| bytes.try_into().ok());
        // A fresh container spends much of its life waiting on the engine, so one row's set-up and
        // clean-up can overlap another's work.
        Capacity { machine: Some(Machine { cores, memory_bytes }), calls: cores * 2 }
    }

    fn finish(&self) -> bool {
        self.remover.finish() && block_on(image_hold::release(&self.client, &self.image, self.setup)).is_ok()
    }
}

fn is_callers_own(tree: &Tree) -> bool {
    let caller = rustix::process::geteuid().as_raw();
    match tree {
        Tree::Bytes(_) => true,
        Tree::File(file) => file.owner.0 == caller,
        Tree::Folder(folder) => {
            let origin = folder.origin.as_ref();
            origin.is_none_or(|(path, _)| path.metadata().is_ok_and(|folder| folder.uid() == caller))
                && folder.entries.values().all(is_callers_own)
        }
    }
}
