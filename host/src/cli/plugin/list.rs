//! `stevo plugin list`.

use std::path::{Path, PathBuf};

use serde::Serialize;
use stevo::Result;
use stevo::plugin::{PluginInfo, Plugins};

use crate::cli::{Context, output, report};

/// List the plugins within reach, in the order of search
#[derive(clap::Args)]
#[command(after_help = "Example:\n  stevo plugin list --json")]
pub struct Args {
    /// Also those beside this task file [default: those in ./plugins]
    task: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Entry {
    name: String,
    version: String,
    source: String,
    types: Vec<String>,
    formats: Vec<String>,
    renderers: Vec<String>,
}

impl From<PluginInfo> for Entry {
    fn from(PluginInfo { manifest, file, .. }: PluginInfo) -> Self {
        Self {
            name: manifest.name,
            version: manifest.version,
            source: file.map_or("bundled".to_owned(), |file| file.display().to_string()),
            types: manifest.types.into_iter().map(|offer| offer.name).collect(),
            formats: manifest.formats.into_iter().map(|offer| offer.name).collect(),
            renderers: manifest.renderers,
        }
    }
}

impl Args {
    pub fn execute(self, context: &Context) -> Result<u8> {
        let folder = self.task.as_deref().and_then(Path::parent).unwrap_or(Path::new("."));
        let listing = Plugins::new(&context.config, Some(folder))?.list();
        for (file, cause) in &listing.broken {
            report::line(format_args!("warning: `{}` does not load: {cause}", file.display()));
        }
        let entries = listing.plugins.into_iter().map(Entry::from);
        if self.json {
            return output::json_array(entries);
        }
        let header = ["NAME", "VERSION", "TYPES", "FORMATS", "RENDERERS", "SOURCE"].map(str::to_owned);
        let rows = entries.map(|Entry { name, version, source, types, formats, renderers }| {
            [name, version, types.join(", "), formats.join(", "), renderers.join(", "), source]
        });
        output::bytes(
            output::columns("", &std::iter::once(header).chain(rows).collect::<Vec<_>>()).as_bytes(),
        )
    }
}
