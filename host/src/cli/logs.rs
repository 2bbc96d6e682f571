//! `stevo logs`.

use std::fs::File;
use std::io;

use stevo::{Result, Store, Stream};

use super::{Context, output, terminal};

/// Print what a past run's task wrote: its stdout to stdout, and its stderr to stderr
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  stevo logs last\n  stevo logs last --row 7")]
pub struct Args {
    /// A run's id, its start or its end, or `last`
    run: String,
    /// Which row of a map, by its key or its number [default: each in turn]
    #[arg(long, value_name = "KEY")]
    row: Option<String>,
    /// Which attempt, from 1 [default: each in turn]
    #[arg(long, value_name = "N")]
    attempt: Option<u32>,
}

impl Args {
    pub fn execute(self, context: &Context) -> Result<u8> {
        let store = Store::new(&context.config);
        let record = store.record(&store.find(&self.run)?)?;
        let row = self.row.as_ref().map(|name| store.find_row(&record, name)).transpose()?;
        let origin = store.origin_of(&record, row)?;
        let mut attempts = store.logged_attempts(&origin.run);
        attempts.retain(|(row, attempt)| {
            origin.row.is_none_or(|n| *row == Some(n)) && self.attempt.is_none_or(|n| *attempt == n)
        });
        if attempts.is_empty() && !context.quiet {
            super::report::line("note: there is no saved output");
        }
        for &(row, attempt) in &attempts {
            if attempts.len() > 1 && !context.quiet {
                let row = row.map(|row| format!("row {row}, ")).unwrap_or_default();
                super::report::line(format_args!("--- {row}attempt {attempt}"));
            }
            for stream in Stream::BOTH {
                let Ok(mut log) = File::open(store.log_file(&origin.run, row, attempt, stream)) else {
                    continue;
                };
                match stream {
                    Stream::Stdout => io::copy(&mut log, &mut terminal::for_logs(io::stdout())),
                    Stream::Stderr => io::copy(&mut log, &mut terminal::for_logs(io::stderr())),
                }
                .map_err(output::failure)?;
                output::bytes(b"")?;
            }
        }
        Ok(0)
    }
}
