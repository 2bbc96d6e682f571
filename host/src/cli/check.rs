//! `stevo check`.

use std::path::{Path, PathBuf};

use stevo::{EngineKind, Result, Runner};

use super::overrides::{ReachArgs, engine_parser};
use super::{Context, output, report};

/// Validate task files, with no engine running
#[derive(clap::Args)]
#[command(after_help = "Example:\n  stevo check tasks/*.toml")]
pub struct Args {
    /// The task files, or flyte:NAME[@VERSION]
    #[arg(required = true, value_name = "TASK")]
    tasks: Vec<PathBuf>,
    /// The engine to check against [default: where the image can run]
    #[arg(long, value_parser = engine_parser())]
    engine: Option<EngineKind>,
    #[command(flatten)]
    reach: ReachArgs,
}

impl Args {
    pub fn execute(self, context: &Context) -> Result<u8> {
        let mut status = 0;
        for path in &self.tasks {
            match self.check(path, context) {
                Ok(()) => drop(output::line(format_args!("{}: ok", path.display()))?),
                Err(error) => {
                    status = status.max(report::status(&error));
                    report::error(&if error.location().is_some() {
                        error
                    } else {
                        error.about(path.display())
                    });
                }
            }
        }
        Ok(status)
    }

    fn check(&self, path: &Path, context: &Context) -> Result<()> {
        let task = super::flyte::load_task(path, context)?.overridden(&self.reach.overrides())?;
        let engine = self.engine.unwrap_or_else(|| EngineKind::for_task(&task));
        let runner = Runner::for_engine(task, &context.config, engine)?;
        runner.defaults()?;
        for notice in runner.check()?.iter().filter(|_| !context.quiet) {
            report::line(format_args!("note: {}: {notice}", path.display()));
        }
        Ok(())
    }
}
