//! `stevo deploy`.

use std::path::PathBuf;

use stevo::{EngineKind, Result};

use super::overrides::OverrideArgs;
use super::{Context, flyte, output, report};

/// Register a task with a Flyte deployment
#[derive(clap::Args)]
#[command(after_help = "Example:\n  stevo deploy count.toml --project demo --domain development")]
pub struct Args {
    /// The task file, or flyte:NAME[@VERSION]
    task: PathBuf,
    /// The task's version [default: a hash of the spec]
    #[arg(long)]
    version: Option<String>,
    #[command(flatten)]
    overrides: OverrideArgs,
}

impl Args {
    pub fn execute(self, context: &Context) -> Result<u8> {
        let task = self.overrides.for_registry(&self.task, context)?;
        let mut notes = EngineKind::Flyte.check(&task)?;
        let client = flyte::client(context)?;
        let deployed = client.deploy(&task, self.version.as_deref())?;
        if deployed.existed {
            notes.push("this version was already registered, with the same content".to_owned());
            let latest = client.latest_version(&deployed.name)?.filter(|latest| *latest != deployed.version);
            notes.extend(latest.map(|latest| format!("`latest` is still the newer version `{latest}`")));
        }
        for note in notes.iter().filter(|_| !context.quiet) {
            report::line(format_args!("note: {note}"));
        }
        output::json(&deployed)
    }
}
