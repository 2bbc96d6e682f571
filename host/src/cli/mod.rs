//! The command line: one file for each command, over the library's public API.

mod call;
mod check;
mod deploy;
mod doctor;
mod export;
mod flyte;
mod gc;
mod kubernetes;
mod logs;
mod map;
mod output;
mod overrides;
mod plugin;
mod progress;
mod report;
mod rows;
mod run;
mod runs;
mod secrets;
mod shell;
mod show;
mod signals;
mod tasks;
mod terminal;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::error::{ContextKind, ContextValue};
use clap::{CommandFactory, Parser, Subcommand};
use stevo::{Config, Result};
use tracing_subscriber::filter::{FilterExt, LevelFilter, Targets, filter_fn};
use tracing_subscriber::prelude::*;

/// Runs any containerised tool as a typed function.
#[derive(Parser)]
#[command(name = "stevo", version, after_help = "Example:\n  stevo run count.toml text=book.txt word=whale")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: Global,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Options for every command")]
struct Global {
    /// Show only errors on stderr
    #[arg(short, long, global = true, conflicts_with = "verbose")]
    quiet: bool,
    /// Say more, such as why the cache missed; twice for still more
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    verbose: u8,
    /// Look for plugins here first; these may replace bundled names
    #[arg(long, global = true, value_name = "DIR")]
    plugin_dir: Vec<PathBuf>,
    /// The time limit for one call to a plugin [default: 10s]
    #[arg(long, global = true, value_name = "TIME")]
    plugin_timeout: Option<String>,
    /// The memory limit for one call to a plugin [default: 1Gi]
    #[arg(long, global = true, value_name = "SIZE")]
    plugin_memory: Option<String>,
    #[command(flatten)]
    flyte: flyte::DeploymentArgs,
}

#[derive(Subcommand)]
enum Command {
    Run(run::Args),
    Map(map::Args),
    Check(check::Args),
    Show(show::Args),
    #[command(subcommand)]
    Plugin(plugin::Command),
    Runs(runs::Args),
    Logs(logs::Args),
    Shell(shell::Args),
    Gc(gc::Args),
    Export(export::Args),
    Deploy(deploy::Args),
    Tasks(tasks::Args),
    Doctor(doctor::Args),
    /// Print a completion script for a shell
    #[command(
        after_help = "Example:\n  stevo completions bash > ~/.local/share/bash-completion/completions/stevo"
    )]
    Completions {
        shell: clap_complete::Shell,
    },
    /// Print the JSON Schema of task files, with which editors check and complete them
    #[command(after_help = "Example:\n  stevo schema > stevo.schema.json")]
    Schema,
}

/// What every command works with.
struct Context {
    config: Config,
    flyte: stevo::flyte::Options,
    quiet: bool,
    signals: signals::Signals,
}

pub fn main() -> ExitCode {
    let Cli { command, global } = parse();
    let signals = signals::Signals::install();
    if global.verbose > 0 {
        // Only our own: libraries log whole requests, with the secrets in them.
        let level = if global.verbose > 1 { LevelFilter::TRACE } else { LevelFilter::DEBUG };
        let lines =
            tracing_subscriber::fmt::layer().without_time().with_target(false).log_internal_errors(false);
        // Spans are for an embedder's subscriber, and would only lengthen each line.
        let own_events = Targets::new().with_target("stevo", level).and(filter_fn(|meta| !meta.is_span()));
        let lines = lines.with_writer(|| report::TraceLines).with_filter(own_events);
        tracing_subscriber::registry().with(lines).init();
    }
    let status = global.config().and_then(|config| {
        for error in stevo::clean_up_orphans(&config) {
            tracing::debug!("an earlier run is not cleaned up yet: {}", error.message());
        }
        let flyte = global.flyte.options();
        command.execute(&Context { config, flyte, quiet: global.quiet, signals: signals.clone() })
    });
    ExitCode::from(status.unwrap_or_else(|error| {
        report::error(&error);
        signals.status().unwrap_or_else(|| report::status(&error))
    }))
}

/// Other runners take inputs as flags, so an unknown flag of `run` or `map` is most likely one.
fn parse() -> Cli {
    Cli::try_parse().unwrap_or_else(|mut error| {
        let takes_inputs = std::env::args_os().any(|word| word == "run" || word == "map");
        if error.kind() == clap::error::ErrorKind::UnknownArgument && takes_inputs {
            let tip = "inputs are never flags: write them as `name=value`".into();
            error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip]));
        }
        // clap would repeat the argument as it is, and the colours that it adds cannot be told from it.
        if error.use_stderr()
            && std::env::args_os().any(|word| word.to_string_lossy().contains(char::is_control))
        {
            report::line(error.render().to_string().trim_end());
            std::process::exit(error.exit_code());
        }
        error.exit()
    })
}

impl Global {
    fn config(&self) -> Result<Config> {
        let mut config = Config::from_env()?;
        config.plugin_dirs.clone_from(&self.plugin_dir);
        if let Some(time) = &self.plugin_timeout {
            config.plugin_limits.set_time(time).map_err(|error| error.about("--plugin-timeout"))?;
        }
        if let Some(size) = &self.plugin_memory {
            config.plugin_limits.set_memory(size).map_err(|error| error.about("--plugin-memory"))?;
        }
        Ok(config)
    }
}

impl Command {
    /// Gives the exit status.
    fn execute(self, context: &Context) -> Result<u8> {
        match self {
            Self::Run(args) => args.execute(context),
            Self::Map(args) => args.execute(context),
            Self::Check(args) => args.execute(context),
            Self::Show(args) => args.execute(context),
            Self::Plugin(command) => command.execute(context),
            Self::Runs(args) => args.execute(context),
            Self::Logs(args) => args.execute(context),
            Self::Shell(args) => args.execute(context),
            Self::Gc(args) => args.execute(context),
            Self::Export(args) => args.execute(context),
            Self::Deploy(args) => args.execute(context),
            Self::Tasks(args) => args.execute(context),
            Self::Doctor(args) => args.execute(context),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "stevo", &mut script);
                output::bytes(&script)
            }
            Self::Schema => output::bytes(include_bytes!("../task/schema.json")),
        }
    }
}

/// The help for one command, as `--help` prints it.
fn help_for(command: &str) -> String {
    let mut cli = Cli::command();
    cli.build();
    cli.find_subcommand_mut(command).map(|command| command.render_help().to_string()).unwrap_or_default()
}
