//! `stevo shell`.

use stevo::{Result, RunOptions, Runner, Store};

use super::Context;
use super::overrides::ReachArgs;
use super::progress::Display;
use super::secrets::SecretArgs;

const BEST_SHELL: [&str; 3] = ["sh", "-c", "command -v bash >/dev/null && exec bash; exec sh"];

/// Open a shell in a past run's image, with its inputs and environment
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  stevo shell last\n  stevo shell last -- ls /var/inputs")]
pub struct Args {
    /// A run's id, its start or its end, or `last`
    run: String,
    /// Which row of a map, by its key or its number
    #[arg(long, value_name = "KEY")]
    row: Option<String>,
    #[command(flatten)]
    secrets: SecretArgs,
    #[command(flatten)]
    reach: ReachArgs,
    /// Run this in place of a shell
    #[arg(last = true)]
    command: Vec<String>,
}

impl Args {
    pub fn execute(self, context: &Context) -> Result<u8> {
        let store = Store::new(&context.config);
        let record = store.record(&store.find(&self.run)?)?;
        let row = self.row.as_ref().map(|name| store.find_row(&record, name)).transpose()?;
        let task = record.pinned_task()?.overridden(&self.reach.overrides())?;
        let runner = Runner::new(task, &context.config)?;
        let mut inputs = runner.inputs();
        for (name, value) in store.inputs_of(&record, row)? {
            inputs.set(&name, value)?;
        }
        let plan = runner.plan(&inputs)?;

        let display = Display::new(runner.task());
        let options = RunOptions {
            secrets: self.secrets.read(runner.task())?,
            observer: display.observer(context.quiet),
            cancel: context.signals.cancel(),
            ..RunOptions::default()
        };
        let command =
            if self.command.is_empty() { BEST_SHELL.map(str::to_owned).into() } else { self.command };
        Ok(plan.shell(&command, &options)?.try_into().unwrap_or(u8::MAX))
    }
}
