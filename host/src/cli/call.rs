//! The options that `run` and `map` share.

use std::path::{Path, PathBuf};

use stevo::task::CacheBehavior;
use stevo::{Inputs, Result, RunOptions, Runner, Secrets, Task};

use super::Context;
use super::overrides::OverrideArgs;
use super::progress::Display;

#[derive(clap::Args)]
pub struct CallArgs {
    /// Values for the task's inputs; a list is JSON, or its name repeated
    #[arg(value_name = "NAME=VALUE")]
    pub values: Vec<String>,
    /// Read inputs from a JSON, YAML or TOML file; - is stdin
    #[arg(long, value_name = "FILE")]
    pub inputs: Vec<PathBuf>,
    /// Put File and Dir results in this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Let results replace what is in --out
    #[arg(long)]
    force: bool,
    /// Take the stored result of each call that has succeeded before, even with the cache off
    #[arg(long)]
    resume: bool,
    /// Print what would run, and start nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Print this help or, after TASK, that task's inputs
    #[arg(short, long)]
    pub help: bool,
    #[command(flatten)]
    pub overrides: OverrideArgs,
    #[command(flatten)]
    kubernetes: super::kubernetes::ClusterArgs,
}

impl CallArgs {
    pub fn inputs<'a>(&self, runner: &'a Runner) -> Result<Inputs<'a>> {
        let mut inputs = runner.inputs();
        for file in &self.inputs {
            if is_stdin(file) {
                inputs.set_from_reader(std::io::stdin())?
            } else {
                inputs.set_from_file(file)?
            };
        }
        if let Some(registration) = runner.task().registration() {
            let mut given = self.values.iter().filter_map(|argument| argument.split_once('='));
            given.try_for_each(|(name, _)| registration.check_input(name))?;
        }
        inputs.set_arguments(&self.values)?;
        Ok(inputs)
    }

    pub fn options(&self, task: &Task, display: &Display, context: &Context) -> Result<RunOptions> {
        // A dry run needs them only to find stored results.
        let reads_secrets = !self.dry_run || self.resume || task.cache.behavior != CacheBehavior::Disable;
        Ok(RunOptions {
            kubernetes: self.kubernetes.options(),
            flyte: context.flyte.clone(),
            out: self.out.clone(),
            force: self.force,
            resume: self.resume,
            secrets: if reads_secrets { self.overrides.secrets.read(task)? } else { Secrets::default() },
            observer: display.observer(context.quiet),
            cancel: if self.dry_run { stevo::Cancel::default() } else { context.signals.cancel() },
        })
    }

    /// The help for `command`, after the task's own if one is named.
    pub fn print_help(&self, command: &str, task: Option<&Path>, context: &Context) -> Result<u8> {
        let Some(path) = task else { return super::output::line(super::help_for(command).trim_end()) };
        super::output::line(super::show::usage(&self.overrides.describe(path, context)?, command, path))
    }
}

pub fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}
