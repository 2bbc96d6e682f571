//! The types `csv`, `tsv` and `jsonl`. A table is a list of objects.

use std::io::Seek;

use stevo_plugin::value::{Map, Value};
use stevo_plugin::{Result, Source, Staged};

mod columns;
mod delimited;
mod jsonl;
#[cfg(test)]
mod tests;

stevo_plugin::export!(delimited::Csv, delimited::Tsv, jsonl::JsonLines);

/// The rows of an input that was given as a value.
fn objects(value: Value) -> Result<Vec<Map>> {
    let Value::List(rows) = value else {
        return Err("a table is a path, or a list of objects".into());
    };
    let object = |(number, row)| match row {
        Value::Map(object) => Ok(object),
        _ => Err(format!("row {number} is not an object").into()),
    };
    (1..).zip(rows).map(object).collect()
}

/// Stages a file that has been checked: as it is if it is tidy, so that it is never held in memory.
fn stage_file(
    mut source: Source,
    is_tidy: bool,
    rewrite: impl FnOnce(&mut Source) -> Result<String>,
) -> Result<Staged> {
    if is_tidy {
        return Ok(Staged::default());
    }
    source.rewind()?;
    rewrite(&mut source).map(Staged::file)
}
