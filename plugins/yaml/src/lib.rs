//! The `yaml` format.

use common::document::{self, Readings};
use stevo_plugin::value::Map;
use stevo_plugin::{Entry, Field, Format, Purpose, Result};

mod read;
#[cfg(test)]
mod tests;
mod write;

struct Yaml;

impl Format for Yaml {
    const NAME: &str = "yaml";
    const EXTENSIONS: &[&str] = &["yaml", "yml"];

    fn encode(entries: &[Entry], purpose: Purpose) -> Result<Vec<u8>> {
        let values = match purpose {
            Purpose::Metadata => common::cluster::document(entries)?,
            Purpose::Results => document::results(entries),
        };
        Ok(write::document(&values, purpose).into())
    }

    fn decode(document: &[u8], fields: &[Field]) -> Result<Map> {
        let text = document::text(document)?;
        read::document(&text, &Readings::new(fields)).map_err(|fault| fault.locate(&text, 1))
    }
}

stevo_plugin::export!(Yaml);
