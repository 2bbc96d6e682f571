//! `stevo export`.

use std::path::PathBuf;

use stevo::Result;

use super::overrides::OverrideArgs;
use super::{Context, flyte, output, report};

/// Print a task as Flyte's TaskSpec
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  stevo export count.toml --project demo --domain development --version v1"
)]
pub struct Args {
    /// The task file, or flyte:NAME[@VERSION]
    task: PathBuf,
    /// The task's version [default: a hash of the spec]
    #[arg(long)]
    version: Option<String>,
    /// Protobuf's JSON, or its binary form
    #[arg(long, value_name = "NAME", default_value = "json", ignore_case = true)]
    format: Format,
    #[command(flatten)]
    overrides: OverrideArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Json,
    Proto,
}

impl Args {
    pub fn execute(self, context: &Context) -> Result<u8> {
        let task = self.overrides.for_registry(&self.task, context)?;
        let spec = flyte::client(context)?.export(&task, self.version.as_deref())?;
        spec.warnings().iter().for_each(|why| report::line(format_args!("warning: {why}")));
        match self.format {
            Format::Proto => output::bytes(&spec.to_bytes()),
            Format::Json => {
                if task.is_registered() && !spec.is_whole_in_json() {
                    report::line(
                        "warning: fields that stevo does not know are left out; --format proto has them",
                    );
                }
                output::json(&spec.to_json()?)
            }
        }
    }
}
