//! `stevo plugin`.

mod list;

use stevo::Result;

use super::Context;

/// Write, build, try and install plugins
#[derive(clap::Subcommand)]
#[command(after_help = "Example:\n  stevo plugin list")]
pub enum Command {
    List(list::Args),
}

impl Command {
    pub fn execute(self, context: &Context) -> Result<u8> {
        match self {
            Self::List(args) => args.execute(context),
        }
    }
}
