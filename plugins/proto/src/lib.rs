//! The `proto` format: a binary `LiteralMap`, as in a Flyte cluster's `inputs.pb`.

use prost::Message;
use stevo_flyte_literals::{Literal, LiteralMap, Offsets};
use stevo_plugin::value::Map;
use stevo_plugin::{Entry, Field, Format, Purpose, Result};

#[cfg(test)]
mod tests;

struct Proto;

impl Format for Proto {
    const NAME: &str = "proto";
    const EXTENSIONS: &[&str] = &["pb"];

    fn encode(entries: &[Entry], purpose: Purpose) -> Result<Vec<u8>> {
        let offsets = if purpose == Purpose::Results { Offsets::Keep } else { Offsets::Drop };
        let mut document = Vec::new();
        // Protobuf messages merge when they are joined.
        for Entry { name, ty, value } in entries {
            let part =
                LiteralMap::from_iter([(name.clone(), Literal::new(value, ty, offsets))]).encode_to_vec();
            if purpose == Purpose::Results && LiteralMap::decode(&part[..]).is_err() {
                return Err(format!("`{name}` nests deeper than protobuf's readers allow").into());
            }
            document.extend(part);
        }
        Ok(document)
    }

    fn decode(document: &[u8], _: &[Field]) -> Result<Map> {
        let literals = LiteralMap::decode(document);
        Ok(literals.map_err(|error| format!("this is not Flyte's LiteralMap: {error}"))?.to_values()?)
    }
}

stevo_plugin::export!(Proto);
