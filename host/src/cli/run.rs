//! `stevo run`.

use std::path::PathBuf;

use stevo::plugin::Purpose;
use stevo::{Error, ErrorKind, Result};

use super::call::CallArgs;
use super::progress::Display;
use super::{Context, output, report};

/// Run a task once and print its results
#[derive(clap::Args)]
#[command(
    disable_help_flag = true,
    after_help = "Example:\n  stevo run count.toml text=book.txt word=\"it's\""
)]
pub struct Args {
    /// The task file, or flyte:NAME[@VERSION]
    #[arg(required_unless_present = "help")]
    task: Option<PathBuf>,
    /// Write the results through a format plugin [default: JSON]
    #[arg(long, value_name = "NAME")]
    format: Option<String>,
    /// If the run fails, print its error as JSON on stdout too
    #[arg(long, conflicts_with = "format")]
    json: bool,
    #[command(flatten)]
    call: CallArgs,
}

impl Args {
    pub fn execute(self, context: &Context) -> Result<u8> {
        let prints_error = self.json;
        self.run(context).inspect_err(|error| {
            if prints_error {
                // The error goes to stderr as well, so nothing is lost if stdout is closed.
                let _ = output::json(&report::as_json(error));
            }
        })
    }

    fn run(self, context: &Context) -> Result<u8> {
        let (Some(task), false) = (&self.task, self.call.help) else {
            return self.call.print_help("run", self.task.as_deref(), context);
        };
        let runner = self.call.overrides.load(task, context)?;
        let format = self.format.map(|name| runner.plugins().format(&name)).transpose()?;
        let plan = runner.plan(&self.call.inputs(&runner)?)?;
        let display = Display::new(runner.task());
        let options = self.call.options(runner.task(), &display, context)?;
        if self.call.dry_run {
            return output::json(&plan.preview(&options)?);
        }

        let outcome = plan.run(&options)?;
        drop(display);
        let printed = match format {
            None => output::json(&outcome.outputs),
            Some(format) => {
                let types = runner.task().outputs.values().map(|output| &output.ty);
                let entries = outcome.outputs.iter().zip(types).map(|((name, value), ty)| (name, ty, value));
                // The task has run, so this is no longer a wrong request.
                let failure = |error: Error| Error::new(ErrorKind::Plugin, error.to_string());
                format
                    .encode(entries, Purpose::Results)
                    .map_err(failure)
                    .and_then(|bytes| output::bytes(&bytes))
            }
        };
        printed.map_err(|error| {
            error
                .hint(format!("the task succeeded, and `stevo runs {}` shows its results", outcome.run))
                .in_run(&outcome.run)
        })
    }
}
