//! New values of `metadata_format`, `--format` and `--inputs`.

use crate::Result;
use crate::value::{Map, Type, Value};

/// A way to write named values as a document, and to read them back.
pub trait Format {
    /// The format's name in task files and on the command line.
    const NAME: &str;

    /// Without the dot. The first names `inputs.<ext>`; all are read.
    const EXTENSIONS: &[&str] = &[Self::NAME];

    /// Writes `entries`, which are in declared order.
    ///
    /// # Errors
    /// If the format cannot hold one of them. Name it, rather than write something else.
    fn encode(entries: &[Entry], purpose: Purpose) -> Result<Vec<u8>>;

    /// Reads every name in a document, declared or not. stevo then checks each value against its
    /// type, and reads a string as it would on the command line. `fields` lets a text format keep
    /// the spelling of `3.10` where a `str` is declared.
    ///
    /// # Errors
    /// If the document is malformed.
    fn decode(document: &[u8], fields: &[Field]) -> Result<Map>;
}

/// Who will read a document.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// The task, as `inputs.<ext>`.
    Metadata,
    /// The caller. The document must decode to the same values.
    Results,
}

/// A declared input or output.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    /// Its name in the task file.
    pub name: String,
    /// Its declared type.
    pub ty: Type,
}

/// A field with its value.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    /// Its name in the task file.
    pub name: String,
    /// Its declared type.
    pub ty: Type,
    /// A value of that type.
    pub value: Value,
}
