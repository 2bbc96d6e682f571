//! A new container for each attempt.

use std::path::{Path, PathBuf};

use bollard::models::ContainerCreateBody;

use super::container::{Container, NotCreated, with_grace};
use super::network::Network;
use super::{DockerEngine, spec};
use crate::engine::slot::input_access;
use crate::engine::stage::{Abilities, stage};
use crate::engine::{Attempt, Exit, Slot, Worker};
use crate::error::Result;
use crate::files::{Access, Folder, Tree};
use crate::runtime::block_on;

pub(super) struct FreshWorker<'a> {
    engine: &'a DockerEngine<'a>,
    network: Network<'a>,
}

/// A container that is ready to start.
pub(super) struct Prepared<'a> {
    pub container: Container<'a>,
    is_copied: bool,
}

impl<'a> FreshWorker<'a> {
    pub fn new(engine: &'a DockerEngine<'a>) -> Self {
        Self { engine, network: Network::default() }
    }

    /// Makes a container that sees the attempt's inputs. `adjust` has the last word on it.
    pub fn prepare(
        &mut self,
        attempt: &Attempt,
        slot: &mut Slot,
        command: &[String],
        adjust: impl Fn(&mut ContainerCreateBody),
    ) -> Result<Prepared<'a>> {
        let engine = self.engine;
        slot.renew(engine.setup.task)?;
        if !engine.copies() {
            let mut body = self.mounted(attempt, slot, command)?;
            adjust(&mut body);
            match block_on(Container::create(engine, body, attempt.cancel)) {
                Ok(container) => return Ok(Prepared { container, is_copied: false }),
                Err(NotCreated::Failed(error)) => return Err(error),
                Err(NotCreated::PathUnseen) => engine.start_copying(),
            }
            slot.renew(engine.setup.task)?;
        }
        block_on(self.copied(attempt, command, adjust))
    }

    fn mounted(&mut self, attempt: &Attempt, slot: &Slot, command: &[String]) -> Result<ContainerCreateBody> {
        let (engine, task) = (self.engine, self.engine.setup.task);
        let abilities =
            Abilities { can_mount: &|path| engine.can_mount(path), can_read: &|tree| engine.can_read(tree) };
        let inputs = stage(task, attempt.inputs, slot, abilities, attempt.cancel)?;
        let mounts = [slot.mounts(task), inputs, engine.secret_mounts.clone()].concat();
        let mut body = spec::for_task(engine, command.to_vec(), &mounts, attempt.memory_bytes);
        self.network.attach(engine, &mut body, slot, attempt.cancel)?;
        Ok(body)
    }

    /// Nothing can be copied into a read-only volume, so another container takes the inputs and
    /// lends its volume.
    async fn copied(
        &self,
        attempt: &Attempt<'_>,
        command: &[String],
        adjust: impl Fn(&mut ContainerCreateBody),
    ) -> Result<Prepared<'a>> {
        let (engine, task) = (self.engine, self.engine.setup.task);
        let mut body = spec::bare(engine, command.to_vec());
        spec::host(&mut body).mounts = Some(vec![spec::volume(&task.input_data_dir)]);
        let mut stager = Container::create(engine, body, attempt.cancel).await?;

        let mut body = spec::for_task(engine, command.to_vec(), &[], attempt.memory_bytes);
        let host = spec::host(&mut body);
        // The lender has the image's own volumes too, and would lend them read-only.
        let is_data = |path: &&String| {
            [&task.input_data_dir, &task.output_data_dir].iter().any(|data| Path::new(path).starts_with(data))
        };
        let own =
            engine.image.volumes.iter().filter(|path| !is_data(path)).map(|path| spec::image_volume(path));
        host.mounts = Some(own.chain([spec::volume(&task.output_data_dir)]).collect());
        let mode = if task.has_writable_input() { "rw" } else { "ro" };
        host.volumes_from = Some(vec![format!("{}:{mode}", stager.name)]);
        adjust(&mut body);
        let mut container = Container::create(engine, body, attempt.cancel).await?;
        container.remove_before(&mut stager);

        let from_root = |path: &str| PathBuf::from(path.trim_start_matches('/'));
        let inputs = attempt
            .inputs
            .entries
            .iter()
            .map(|(name, tree)| (name.into(), tree.clone(), task.access_to(name)));
        let secrets = engine.setup.secrets.files.iter();
        let secrets: Vec<_> = secrets
            .map(|(path, value)| (from_root(path), Tree::from(value.clone()), Access::AnyReads))
            .collect();
        let upload = async {
            stager.upload(Path::new(&task.input_data_dir), inputs.collect()).await?;
            if task.has_writable_input() {
                // Docker takes a volume's mode only by its name, and Podman only from within.
                let (folder, access) = (Path::new(&task.input_data_dir), input_access(task));
                stager.open_folder(folder, access).await?;
                stager.upload(folder, vec![(".".into(), Folder::default().into(), access)]).await?;
            }
            if !engine.runs_as_root() {
                container.open_folder(Path::new(&task.output_data_dir), Access::AnyWrites).await?;
            }
            if secrets.is_empty() { Ok(()) } else { container.upload(Path::new("/"), secrets).await }
        };
        attempt.cancel.guard(upload).await?;
        Ok(Prepared { container, is_copied: true })
    }

    /// Brings what the task wrote into the slot, where the caller can read and delete it.
    pub async fn retrieve(&self, prepared: &Prepared<'_>, slot: &Slot, wanted: bool) -> Result<()> {
        let (task, container) = (self.engine.setup.task, &prepared.container);
        if !prepared.is_copied {
            return container.reclaim(task, slot, wanted).await;
        }
        if wanted {
            container.download(Path::new(&task.output_data_dir), &slot.outputs).await?;
            // Only a link can lead from the outputs to what the task wrote beside its inputs.
            let has_link = || {
                walkdir::WalkDir::new(&slot.outputs)
                    .into_iter()
                    .flatten()
                    .any(|entry| entry.path_is_symlink())
            };
            if task.has_writable_input() && has_link() {
                container.download(Path::new(&task.input_data_dir), &slot.inputs).await?;
            }
        }
        Ok(())
    }
}

impl Worker for FreshWorker<'_> {
    fn attempt(&mut self, attempt: &Attempt, slot: &mut Slot) -> Result<Exit> {
        let command = self.engine.whole_command(attempt.argv)?;
        let prepared = self.prepare(attempt, slot, &command, |_| {})?;
        block_on(async {
            let exit = prepared.container.run(attempt).await;
            let retrieved = with_grace(attempt.cancel, self.retrieve(&prepared, slot, exit.is_ok())).await;
            exit.and_then(|exit| retrieved?.map(|()| exit))
        })
    }
}
