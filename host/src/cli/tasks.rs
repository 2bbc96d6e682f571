//! `stevo tasks`.

use stevo::Result;

use super::{Context, flyte, output};

/// List the tasks that a Flyte deployment has, each at its latest version
#[derive(clap::Args)]
#[command(after_help = "Example:\n  stevo tasks --project demo --domain development")]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn execute(self, context: &Context) -> Result<u8> {
        let tasks = flyte::client(context)?.tasks()?;
        if self.json {
            return output::json(&tasks);
        }
        let rows =
            tasks.into_iter().map(|task| [task.name, task.version, task.deployed_at.unwrap_or_default()]);
        let rows: Vec<_> =
            [["NAME", "VERSION", "DEPLOYED"].map(str::to_owned)].into_iter().chain(rows).collect();
        output::bytes(output::columns("", &rows).as_bytes())
    }
}
