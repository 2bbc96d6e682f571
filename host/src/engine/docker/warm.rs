//! One container for many attempts, for tasks that are `reusable`.

use std::path::Path;
use std::sync::atomic::Ordering;

use super::container::{NotCreated, with_grace, within};
use super::fresh::FreshWorker;
use super::idle_shell::{self, IdleShell};
use super::network::{self, PORTS_SCRIPT};
use super::{DockerEngine, spec};
use crate::engine::stage::{Abilities, stage};
use crate::engine::{Attempt, Exit, Slot, Worker};
use crate::error::{Error, Result};
use crate::event::Cancel;
use crate::quote::shell_quote;
use crate::runtime::block_on;

const FUNCTIONS: &str = include_str!("warm.sh");

pub(super) struct WarmWorker<'a> {
    engine: &'a DockerEngine<'a>,
    shell: Option<IdleShell<'a>>,
    /// The limit that the shell's container was made with.
    memory_bytes: Option<u64>,
    /// Takes over, with the same results, where no container can be kept warm.
    fresh: Option<FreshWorker<'a>>,
}

impl<'a> WarmWorker<'a> {
    pub fn new(engine: &'a DockerEngine<'a>) -> Self {
        Self { engine, shell: None, memory_bytes: None, fresh: None }
    }

    /// The inner error says why this task's containers cannot be kept warm.
    async fn start(&self, slot: &Slot, cancel: &Cancel) -> Result<Result<IdleShell<'a>, &'static str>> {
        const REMOTE: &str = "the engine does not share this machine's file system";
        const NO_SHELL: &str = "the image has no /bin/sh";
        let (engine, task) = (self.engine, self.engine.setup.task);
        let is_shell_name = |name: &String| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if engine.copies() {
            return Ok(Err(REMOTE));
        } else if !task
            .env_vars
            .keys()
            .chain(engine.setup.secrets.variables.iter().map(|(name, _)| name))
            .all(is_shell_name)
        {
            return Ok(Err("a shell would drop one of the task's variables"));
        }
        let mounts = [slot.mounts(task), engine.secret_mounts.clone()].concat();
        let mut body = spec::for_task(engine, idle_shell::command(), &mounts, self.memory_bytes);
        // Only through its container can another user's files be removed, so after a kill it must
        // stay until the next command has done that.
        spec::host(&mut body).auto_remove = Some(rustix::process::geteuid().is_root());
        let has_own_network = !task.network.as_deref().is_some_and(network::is_shared);
        if has_own_network {
            spec::host(&mut body).sysctls = Some(network::no_lingering_ports());
        }
        let mut shell = match IdleShell::start(engine, body, cancel).await {
            Ok(Some(shell)) => shell,
            Ok(None) => return Ok(Err(NO_SHELL)),
            Err(NotCreated::PathUnseen) => {
                engine.start_copying();
                return Ok(Err(REMOTE));
            }
            Err(NotCreated::Failed(error)) => return Err(error),
        };

        // Through a cache, a row would find the names and the sizes of the row before it.
        if !cancel.guard(shell.shares_folder(&slot.inputs)).await? {
            return Ok(Err(REMOTE));
        }

        let flag = |is_set: bool| if is_set { "yes" } else { "" };
        let workdir = Path::new(task.workdir.as_ref().unwrap_or(&engine.image.workdir));
        let script = format!(
            "_stevo_limited={}; _stevo_keep_workdir={}; _stevo_own_network={}\n{PORTS_SCRIPT}\n{FUNCTIONS}",
            flag(self.memory_bytes.is_some()),
            flag(mounts.iter().any(|mount| workdir.starts_with(&mount.target))),
            flag(has_own_network),
        );
        Ok(match cancel.guard(shell.run(&script, |_, _| Ok(()))).await?.as_deref() {
            Some("1") => Ok(shell),
            // Only process 1 may end every other.
            Some(_) => Err("the engine puts an init process before the task's"),
            None => Err(NO_SHELL),
        })
    }

    /// Gives the exit, and whether the container can run another attempt.
    async fn run(
        &self,
        shell: &mut IdleShell<'a>,
        attempt: &Attempt<'_>,
        command: &[String],
    ) -> (Result<Exit>, bool) {
        let words: Vec<_> = command.iter().map(|word| shell_quote(word)).collect();
        let script = format!("_stevo_run {}", words.join(" "));
        let mut is_sound = false;
        let run = within(attempt.time_limit, async {
            let answer = shell.run(&script, |stream, bytes| attempt.logs.write(stream, bytes)).await?;
            let Some(answer) = answer else { return lost(shell).await };
            let mut fields = answer.split_whitespace();
            let code = fields.next().and_then(|code| code.parse().ok());
            let code = code.ok_or_else(|| Error::engine(format!("a warm container answered {answer:?}")))?;
            let ran_out = fields.next() != Some("0");
            is_sound = !ran_out && fields.next().is_none();
            Ok(if ran_out { Exit::OutOfMemory } else { Exit::Code(code) })
        });
        let exit = attempt.cancel.guard(run).await;
        (exit, is_sound)
    }
}

/// The container ended under the task. That is the task's failure only if the engine is still there.
async fn lost(shell: &IdleShell<'_>) -> Result<Exit> {
    let client = &shell.container.client;
    client.impatient().ping().await.map_err(|cause| client.failure("follow the task", &cause))?;
    Ok(match shell.container.ran_out_of_memory().await {
        Ok(Some(true)) => Exit::OutOfMemory,
        _ => Exit::Crashed("its warm container ended".to_owned()),
    })
}

impl Worker for WarmWorker<'_> {
    fn attempt(&mut self, attempt: &Attempt, slot: &mut Slot) -> Result<Exit> {
        let (engine, task) = (self.engine, self.engine.setup.task);
        if let Some(fresh) = &mut self.fresh {
            return fresh.attempt(attempt, slot);
        }
        if std::mem::replace(&mut self.memory_bytes, attempt.memory_bytes) != attempt.memory_bytes {
            self.shell = None;
        }
        slot.reset(task)?;
        let command = engine.whole_command(attempt.argv)?;
        let mut shell = match self
            .shell
            .take()
            .map_or_else(|| block_on(self.start(slot, attempt.cancel)), |shell| Ok(Ok(shell)))?
        {
            Ok(shell) => shell,
            Err(why) => {
                if !engine.gave_up_reuse.swap(true, Ordering::Relaxed) {
                    engine.setup.observer.notice(format!("each row gets a fresh container, since {why}"));
                }
                return self.fresh.insert(FreshWorker::new(engine)).attempt(attempt, slot);
            }
        };
        let abilities = Abilities { can_mount: &|_| false, can_read: &|tree| engine.can_read(tree) };
        stage(task, attempt.inputs, slot, abilities, attempt.cancel)?;

        block_on(async {
            let (exit, is_sound) = self.run(&mut shell, attempt, &command).await;
            if !is_sound && !rustix::process::geteuid().is_root() {
                // The task may still be writing files that would have to be reclaimed.
                let _ = with_grace(attempt.cancel, shell.container.stop()).await;
            }
            let reclaimed =
                with_grace(attempt.cancel, shell.container.reclaim(task, slot, exit.is_ok())).await;
            if is_sound {
                self.shell = Some(shell);
            } else if exit.is_ok() {
                with_grace(attempt.cancel, shell.container.remove()).await??;
            }
            exit.and_then(|exit| reclaimed?.map(|()| exit))
        })
    }
}
