//! `stevo plugin`.

mod add;
mod build;
mod call;
mod list;
mod new;

use stevo::Result;
use stevo::plugin::Manifest;

use super::Context;

/// Write, build, try and install plugins
#[derive(clap::Subcommand)]
#[command(
    after_help = "Example:\n  stevo plugin new words\n  stevo plugin call $(stevo plugin build words) book.txt"
)]
pub enum Command {
    List(list::Args),
    New(new::Args),
    Build(build::Args),
    Call(call::Args),
    Add(add::Args),
}

/// What a plugin can offer.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Kind {
    /// A new type for inputs and outputs
    Converter,
    /// A new value of metadata_format, --format and --inputs
    Format,
    /// A new way from inputs to the argument list
    Renderer,
}

impl Kind {
    /// What its offers are called, which is also the flag of `call` that chooses one.
    fn noun(self) -> &'static str {
        match self {
            Self::Converter => "type",
            Self::Format => "format",
            Self::Renderer => "renderer",
        }
    }

    fn offers(self, manifest: &Manifest) -> Vec<&String> {
        match self {
            Self::Converter => manifest.types.iter().map(|offer| &offer.name).collect(),
            Self::Format => manifest.formats.iter().map(|offer| &offer.name).collect(),
            Self::Renderer => manifest.renderers.iter().collect(),
        }
    }
}

impl Command {
    pub fn execute(self, context: &Context) -> Result<u8> {
        match self {
            Self::List(args) => args.execute(context),
            Self::New(args) => args.execute(context),
            Self::Build(args) => args.execute(context),
            Self::Call(args) => args.execute(context),
            Self::Add(args) => args.execute(context),
        }
    }
}
