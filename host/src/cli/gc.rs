//! `stevo gc`.

use stevo::store::Retention;
use stevo::{Result, Store};

use super::{Context, output};

/// Reclaim space. Results go only with --older-than or --max-size, and those in an --out folder never
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  stevo gc --older-than 30d\n  stevo gc --max-size 50G")]
pub struct Args {
    /// Also delete runs that ended, and cached results last used, longer ago than this
    #[arg(long, value_name = "TIME")]
    older_than: Option<String>,
    /// Also delete the least recently used runs and results, until the store fits in this
    #[arg(long, value_name = "SIZE")]
    max_size: Option<String>,
    /// Only say what would go
    #[arg(long)]
    dry_run: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn execute(self, context: &Context) -> Result<u8> {
        let age = self
            .older_than
            .map(|age| stevo::parse_duration(&age).map_err(|error| error.about("--older-than")));
        let size =
            self.max_size.map(|size| stevo::parse_size(&size).map_err(|error| error.about("--max-size")));
        let retention = Retention { older_than: age.transpose()?, max_bytes: size.transpose()? };
        let reclaimed = Store::new(&context.config).reclaim(&context.config, retention, self.dry_run)?;
        if self.json {
            return output::json(&reclaimed);
        }
        let verb = if self.dry_run { "would remove" } else { "removed" };
        let size = indicatif::HumanBytes(reclaimed.bytes);
        output::line(format_args!(
            "{verb} {} runs and {} cached results: {size}",
            reclaimed.runs, reclaimed.cache_entries
        ))
    }
}
