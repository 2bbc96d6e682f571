//! `stevo plugin add`.

use std::path::PathBuf;

use stevo::Result;
use stevo::plugin::Plugins;

use crate::cli::{Context, output};

/// Validate a plugin, install it for every task, and print where it is
#[derive(clap::Args)]
#[command(after_help = "Example:\n  stevo plugin add fastq.wasm")]
pub struct Args {
    /// The plugin's .wasm file
    file: PathBuf,
}

impl Args {
    pub fn execute(self, context: &Context) -> Result<u8> {
        output::path(&Plugins::new(&context.config, None)?.install(&self.file)?)
    }
}
