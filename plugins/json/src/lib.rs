//! The `json` format.

use common::document::{self, Readings};
use common::json::{self, Style};
use stevo_plugin::value::Map;
use stevo_plugin::{Entry, Field, Format, Purpose, Result};

#[cfg(test)]
mod tests;

struct Json;

impl Format for Json {
    const NAME: &str = "json";

    fn encode(entries: &[Entry], purpose: Purpose) -> Result<Vec<u8>> {
        let mut text = String::new();
        match purpose {
            Purpose::Metadata => json::write(&mut text, &common::cluster::document(entries)?, Style::Go),
            Purpose::Results => {
                json::write(&mut text, &document::results(entries), Style::Spaced);
                text.push('\n');
            }
        }
        Ok(text.into())
    }

    fn decode(document: &[u8], fields: &[Field]) -> Result<Map> {
        let text = document::text(document)?;
        json::read_object(&text, &Readings::new(fields)).map_err(|fault| fault.locate(&text, 1))
    }
}

stevo_plugin::export!(Json);
