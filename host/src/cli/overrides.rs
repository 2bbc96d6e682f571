//! The options that change a task for one command.

use std::path::{Path, PathBuf};

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use stevo::{EngineKind, Error, Overrides, Result, Runner, Task};

use super::Context;
use super::secrets::SecretArgs;

pub fn engine_parser() -> impl TypedValueParser<Value = EngineKind> {
    let value = |names: &'static [&'static str]| PossibleValue::new(names[0]).aliases(&names[1..]);
    PossibleValuesParser::new(EngineKind::all().map(EngineKind::names).map(value)).try_map(|name| {
        EngineKind::all().find(|engine| engine.names().contains(&name.as_str())).ok_or("no such engine")
    })
}

// What a task file cannot grant itself. A doc comment here would replace the help of each command.
#[derive(clap::Args)]
pub struct ReachArgs {
    /// The network to join; only this gives a task `host` or `container:NAME`
    #[arg(long, value_name = "NAME")]
    network: Option<String>,
    /// Let the task file name paths in this folder, such as a Dockerfile
    #[arg(long, value_name = "DIR")]
    allow_read: Vec<PathBuf>,
}

impl ReachArgs {
    pub fn overrides(&self) -> Overrides {
        Overrides {
            network: self.network.clone(),
            allow_read: self.allow_read.clone(),
            ..Overrides::default()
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
    pub secrets: SecretArgs,
    #[command(flatten)]
    reach: ReachArgs,
    /// The name that lists show
    #[arg(long, value_name = "NAME")]
    short_name: Option<String>,
    /// Neither read nor write the cache
    #[arg(long)]
    no_cache: bool,
    /// Where to run [default: where the image can; for flyte:NAME, Flyte]
    #[arg(long, value_parser = engine_parser())]
    engine: Option<EngineKind>,
}

impl OverrideArgs {
    pub fn load(&self, name: &Path, context: &Context) -> Result<Runner> {
        let task = self.task(name, context)?;
        let engine = self.engine.unwrap_or_else(|| EngineKind::for_task(&task));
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
        matches!(self.engine, None | Some(EngineKind::Flyte))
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
            ..self.reach.overrides()
        };
        super::flyte::load_task(name, context)?.overridden(&overrides)
    }
}
