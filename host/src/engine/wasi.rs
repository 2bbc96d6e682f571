//! The embedded engine: a WASI command, run in this process with the same two folders.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use wasmtime::component::Linker;
use wasmtime_wasi::p2::bindings::sync::CommandPre;
use wasmtime_wasi::{FsPerms, I32Exit, WasiCtxBuilder};

use super::settings::{check_local, refusal};
use super::stage::{Abilities, stage};
use super::{
    Attempt, Capabilities, Driver, Engine, Executor, Exit, ImageInfo, Setup, Slot, Worker, environment,
};
use crate::error::{Error, OnPath, Result};
use crate::event::Stream;
use crate::files::{Access, private_folder, write_file};
use crate::runtime;
use crate::sandbox::{self, ENGINE, Guest, Pipe, Stop, Wasm};
use crate::task::{EngineKind, Image, Task};

pub(crate) struct WasiDriver;

impl Driver for WasiDriver {
    fn capabilities(&self) -> Capabilities {
        Capabilities { mounts_inputs: false, ..Capabilities::LOCAL }
    }

    fn check(&self, task: &Task) -> Result<Vec<String>> {
        let refuse = |path: &[&str], why| Err(refusal(EngineKind::Wasi, task, path, why));
        let is_data_folder =
            |folder: &String| [&task.input_data_dir, &task.output_data_dir].contains(&folder);
        if !matches!(task.image, Image::Wasm(_)) {
            return refuse(&["image"], "it is no WASI command");
        } else if task.resources.gpu.is_some() {
            return refuse(&["resources", "gpu"], "WASI has no GPUs");
        } else if task.network.as_ref().is_some_and(|network| network != "none") {
            return refuse(&["network"], "a WASI task has no network");
        } else if !task.workdir.as_ref().is_none_or(is_data_folder) {
            return refuse(&["workdir"], "a WASI task has only its input and output folders");
        }
        let idle = [
            ("resources.cpu", task.resources.cores().is_some_and(|cores| cores < 1.0)),
            ("resources.shm", task.resources.shm.is_some()),
            ("user", task.user.is_some()),
            ("platform", task.platform.is_some()),
        ];
        check_local(EngineKind::Wasi, task, &idle)
    }

    fn connect<'a>(&'a self, setup: Setup<'a>) -> Result<Executor<'a>> {
        Ok(Executor::Engine(Box::new(WasiEngine::start(setup)?)))
    }
}

struct WasiEngine<'a> {
    setup: Setup<'a>,
    command: CommandPre<Guest<()>>,
    image: ImageInfo,
    /// Stands as the whole argument list of a task that has none.
    program: String,
    /// Each folder that the task sees secrets in, with the one that holds them here.
    secret_folders: BTreeMap<PathBuf, PathBuf>,
}

impl<'a> WasiEngine<'a> {
    fn start(setup: Setup<'a>) -> Result<Self> {
        let task = setup.task;
        let path = PathBuf::from(task.image.to_string());
        let refuse = |error: Error| {
            error.about(format_args!("cannot run `{}`", path.display())).at(task.locate(&["image"]))
        };
        let (component, digest) = setup.config.compiler().load(&Wasm::File(path.clone())).map_err(refuse)?;
        let mut linker = Linker::new(&ENGINE);
        let command = sandbox::link_wasi(&mut linker)
            .and_then(|()| CommandPre::new(linker.instantiate_pre(&component)?))
            .map_err(|error| refuse(Error::request(format!("it is not a WASI command: {error}"))))?;

        let mut secret_folders = BTreeMap::new();
        for (index, (file, value)) in setup.secrets.files.iter().enumerate() {
            let (Some(folder), Some(name)) = (Path::new(file).parent(), Path::new(file).file_name()) else {
                continue;
            };
            let here = || setup.workspace.folder().join(setup.unique(&format!("secrets-{index}")));
            let here: &PathBuf = secret_folders.entry(folder.to_owned()).or_insert_with(here);
            private_folder(here)?;
            write_file(&here.join(name), value, Access::Caller)?;
        }
        Ok(Self {
            command,
            image: ImageInfo { id: format!("blake3:{digest}"), entrypoint: Vec::new() },
            program: path.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
            secret_folders,
            setup,
        })
    }

    fn context(&self, attempt: &Attempt, slot: &Slot) -> Result<WasiCtxBuilder> {
        let task = self.setup.task;
        let pipe = |stream| {
            let logs = attempt.logs.clone();
            Pipe::new(move |bytes| logs.write(stream, bytes))
        };
        let mut wasi = WasiCtxBuilder::new();
        let variables = environment(task, task.resources.cores(), attempt.memory_bytes, self.setup.secrets);
        wasi.allow_blocking_current_thread(true).envs(&Vec::from_iter(variables));
        wasi.stdout(pipe(Stream::Stdout)).stderr(pipe(Stream::Stderr));
        match [task.entrypoint.as_deref().unwrap_or_default(), attempt.argv].concat() {
            argv if argv.is_empty() => wasi.arg(&self.program),
            argv => wasi.args(&argv),
        };

        let mut open = |source: &Path, target: &Path, read_only| {
            let access = if read_only { FsPerms::ReadOnly } else { FsPerms::ReadWrite };
            wasi.preopened_dir(source, target.to_string_lossy(), access).map(drop).on_path("open", source)
        };
        for mount in slot.mounts(task) {
            open(&mount.source, &mount.target, mount.read_only)?;
            // Most WASI programs know no working folder, and look for relative paths under `.`.
            if task.workdir.as_ref().is_some_and(|workdir| Path::new(workdir) == mount.target) {
                open(&mount.source, Path::new("."), mount.read_only)?;
            }
        }
        self.secret_folders.iter().try_for_each(|(target, source)| open(source, target, true))?;
        if let Some(workdir) = &task.workdir {
            wasi.initial_cwd(workdir);
        }
        Ok(wasi)
    }
}

impl Engine for WasiEngine<'_> {
    fn image(&self) -> &ImageInfo {
        &self.image
    }

    fn worker(&self) -> Box<dyn Worker + '_> {
        Box::new(self)
    }
}

impl Worker for &WasiEngine<'_> {
    fn attempt(&mut self, attempt: &Attempt, slot: &mut Slot) -> Result<Exit> {
        let task = self.setup.task;
        slot.reset(task)?;
        stage(
            task,
            attempt.inputs,
            slot,
            Abilities { can_mount: &|_| false, can_read: &|_| true },
            attempt.cancel,
        )?;
        let mut wasi = self.context(attempt, slot)?;

        let mut store = sandbox::store(&mut wasi, attempt.memory_bytes, ());
        let _running = store.data_mut().meter.start(attempt.time_limit, attempt.cancel)?;
        let command = &self.command;
        let outcome =
            runtime::for_guest(|| command.instantiate(&mut store)?.wasi_cli_run().call_run(&mut store))?;
        // A guest that was woken early from a sleep may have run on to its end.
        let trap = match (store.data().meter.check(), outcome) {
            (Err(stop), _) => stop.into(),
            (Ok(()), Ok(status)) => return Ok(Exit::Code(status.is_err().into())),
            (Ok(()), Err(trap)) => trap,
        };
        match (trap.downcast_ref(), trap.downcast_ref(), trap.downcast_ref::<Error>()) {
            (Some(I32Exit(code)), ..) => Ok(Exit::Code((*code).into())),
            (_, Some(Stop::Time), _) => Ok(Exit::TimedOut),
            (_, Some(Stop::Memory), _) => Ok(Exit::OutOfMemory),
            (_, Some(Stop::Cancelled), _) => Err(Error::cancelled()),
            (_, _, Some(error)) => Err(error.clone()),
            _ => Ok(Exit::Crashed(trap.root_cause().to_string())),
        }
    }
}
