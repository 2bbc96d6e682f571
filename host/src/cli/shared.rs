//! The options that several commands share.

use std::path::{Path, PathBuf};

use stevo::{EngineKind, Error, Inputs, Overrides, Result, RunOptions, Runner, Secrets, Task};

use super::Context;
use super::progress::Display;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Engine {
    Docker,
    Wasi,
    #[value(alias = "k8s")]
    Kubernetes,
    Flyte,
}

impl From<Engine> for EngineKind {
    fn from(engine: Engine) -> Self {
        match engine {
            Engine::Docker => Self::Docker,
            Engine::Wasi => Self::Wasi,
            Engine::Kubernetes => Self::Kubernetes,
            Engine::Flyte => Self::Flyte,
        }
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Overrides, each of one key in the task file")]
pub struct OverrideArgs {
    /// An image's name, or the path of a .wasm
    #[arg(long)]
    image: Option<String>,
    /// Cores, such as 2 or 500m
    #[arg(long)]
    cpu: Option<String>,
    /// Memory, such as 4Gi
    #[arg(long, value_name = "SIZE")]
    memory: Option<String>,
    /// GPUs, such as 1 or T4:2
    #[arg(long)]
    gpu: Option<String>,
    /// Attempts after the first
    #[arg(long, value_name = "COUNT")]
    retries: Option<String>,
    /// The time for each attempt, such as 90 or 1h30m
    #[arg(long, value_name = "TIME")]
    timeout: Option<String>,
    /// Set a variable in the task
    #[arg(long, value_name = "NAME=VALUE")]
    env: Vec<String>,
    #[command(flatten)]
    secrets: SecretArgs,
    /// The name that lists show
    #[arg(long, value_name = "NAME")]
    short_name: Option<String>,
    /// Neither read nor write the cache
    #[arg(long)]
    no_cache: bool,
    /// Where to run [default: where the image can; for flyte:NAME, Flyte]
    #[arg(long)]
    engine: Option<Engine>,
}

impl OverrideArgs {
    pub fn load(&self, name: &Path, context: &Context) -> Result<Runner> {
        let task = self.task(name, context)?;
        let engine = self.engine.map_or_else(|| EngineKind::for_task(&task), EngineKind::from);
        if engine == EngineKind::Flyte {
            self.secrets.refuse_files()?;
        }
        Runner::for_engine(task, &context.config, engine)
    }

    /// The task, to describe or to register. A fetched one need not be one that stevo can run.
    pub fn describe(&self, name: &Path, context: &Context) -> Result<Task> {
        match self.task(name, context)? {
            task if !task.is_registered() => Ok(Runner::new(task, &context.config)?.task().clone()),
            task if self.is_for_flyte() => Ok(task),
            task => task.to_local(),
        }
    }

    /// The task, for a command that sends it to Flyte.
    pub fn for_registry(&self, name: &Path, context: &Context) -> Result<Task> {
        if !self.is_for_flyte() {
            return Err(Error::request("this command is for Flyte, and --engine names another"));
        }
        self.secrets.refuse_files()?;
        self.describe(name, context)
    }

    fn is_for_flyte(&self) -> bool {
        matches!(self.engine, None | Some(Engine::Flyte))
    }

    fn task(&self, name: &Path, context: &Context) -> Result<Task> {
        let variable = |pair: &String| match pair.split_once('=') {
            Some((name, value)) => Ok((name.to_owned(), value.to_owned())),
            None => Err(Error::request(format!("--env {pair} has no value"))
                .hint(format!("write --env {pair}=VALUE"))),
        };
        let overrides = Overrides {
            image: self.image.clone(),
            cpu: self.cpu.clone(),
            memory: self.memory.clone(),
            gpu: self.gpu.clone(),
            retries: self.retries.clone(),
            timeout: self.timeout.clone(),
            env: self.env.iter().map(variable).collect::<Result<_>>()?,
            secrets: self.secrets.sources()?.into_iter().map(|(name, _)| name.to_owned()).collect(),
            short_name: self.short_name.clone(),
            no_cache: self.no_cache,
        };
        super::flyte::load_task(name, context)?.overridden(&overrides)
    }
}

#[derive(clap::Args)]
pub struct SecretArgs {
    /// Give a secret, from the variable KEY or from a file
    #[arg(long, value_name = "KEY[=@FILE]")]
    secret: Vec<String>,
}

impl SecretArgs {
    fn sources(&self) -> Result<Vec<(&str, Option<&Path>)>> {
        let sources = self.secret.iter().map(|text| match text.split_once('=') {
            None => Ok((text.as_str(), None)),
            Some((name, source)) => {
                source.strip_prefix('@').map(|file| (name, Some(Path::new(file)))).ok_or_else(|| {
                    Error::request(format!(
                        "--secret {name} takes no value on the command line, where others can read it"
                    ))
                    .hint(format!("write `--secret {name}=@FILE`, or `--secret {name}` to read a variable"))
                })
            }
        });
        sources.collect()
    }

    fn refuse_files(&self) -> Result<()> {
        match self.sources()?.into_iter().find(|(_, file)| file.is_some()) {
            Some((name, _)) => {
                Err(Error::request("a secret's value cannot be sent to Flyte, which has its own")
                    .hint(format!("store it there, and write `--secret {name}`")))
            }
            None => Ok(()),
        }
    }

    pub fn read(&self, task: &Task) -> Result<Secrets> {
        let mut secrets = Secrets::default();
        for (name, file) in self.sources()? {
            let secret = task
                .secret(name)
                .ok_or_else(|| Error::request(format!("the task has no secret `{name}`")))?;
            match file {
                Some(file) => secrets.set_from_file(secret, file)?,
                None => secrets.set_from_env(secret),
            }
        }
        Ok(secrets)
    }
}

/// What `run` and `map` share.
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
        Ok(RunOptions {
            kubernetes: self.kubernetes.options(),
            flyte: context.flyte.clone(),
            out: self.out.clone(),
            force: self.force,
            secrets: if self.dry_run { Secrets::default() } else { self.overrides.secrets.read(task)? },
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
