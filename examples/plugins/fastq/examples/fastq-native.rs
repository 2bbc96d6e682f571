//! The converter's code outside the sandbox, to compare speeds: `fastq-native FILE`.

use stevo_plugin::{Result, Source};

#[path = "../src/summary.rs"]
mod summary;

fn main() -> Result<()> {
    let path = std::env::args_os().nth(1).ok_or("usage: fastq-native FILE")?;
    println!("{:?}", summary::Summary::of(Source::from_path(path)?)?);
    Ok(())
}
