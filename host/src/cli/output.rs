//! Stdout, which carries the result alone.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use serde::{Serialize, Serializer};
use serde_json::ser::Formatter;
use stevo::{Error, ErrorKind, Result, printable};

use super::terminal::{self, Guarded};

/// Writes all of `bytes`, and gives the exit status for success.
pub fn bytes(bytes: &[u8]) -> Result<u8> {
    let mut stdout = terminal::stdout();
    stdout.write_all(bytes).and_then(|()| stdout.flush()).map_err(failure)?;
    Ok(0)
}

/// Text for people, which a pager or `head` may pass on to a terminal.
pub fn line(text: impl std::fmt::Display) -> Result<u8> {
    bytes(printable(&format!("{text}\n")).as_bytes())
}

/// A path, for a script to use.
pub fn path(path: &Path) -> Result<u8> {
    bytes(&[path.as_os_str().as_encoded_bytes(), b"\n"].concat())
}

/// One line of JSON.
pub fn json(value: &impl Serialize) -> Result<u8> {
    json_with(|serializer| value.serialize(serializer))
}

/// One line of JSON, without holding all its items at once.
pub fn json_array(items: impl Iterator<Item = impl Serialize>) -> Result<u8> {
    json_with(|serializer| serializer.collect_seq(items))
}

type JsonWriter = serde_json::Serializer<BufWriter<Guarded<io::StdoutLock<'static>>>, Spaced>;

fn json_with(write: impl FnOnce(&mut JsonWriter) -> serde_json::Result<()>) -> Result<u8> {
    let mut serializer = serde_json::Serializer::with_formatter(BufWriter::new(terminal::stdout()), Spaced);
    write(&mut serializer).map_err(failure)?;
    let mut stdout = serializer.into_inner();
    stdout.write_all(b"\n").and_then(|()| stdout.flush()).map_err(failure)?;
    Ok(0)
}

/// Rows of cells, with each column as wide as its widest, and none of the characters that a terminal would obey.
pub fn columns<const N: usize>(indent: &str, rows: &[[String; N]]) -> String {
    let rows: Vec<_> = rows.iter().map(|row| row.each_ref().map(|cell| printable(cell))).collect();
    let widths: [usize; N] =
        std::array::from_fn(|at| rows.iter().map(|row| row[at].chars().count()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let cells = row
            .iter()
            .zip(widths)
            .filter(|(_, width)| *width > 0)
            .map(|(cell, width)| format!("{cell:0$}  ", width.min(60)));
        format!("{indent}{}\n", cells.collect::<String>().trim_end())
    };
    rows.iter().map(line).collect()
}

/// A value as one would type it: text as it is, and the rest as JSON.
pub fn plain(value: &impl Serialize) -> String {
    match serde_json::to_value(value).unwrap_or_default() {
        serde_json::Value::String(text) => text,
        serde_json::Value::Null => String::new(),
        other => other.to_string(),
    }
}

pub fn failure(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::System, format!("cannot write to stdout: {cause}"))
}

/// `{"a": 1, "b": [2, 3]}`.
struct Spaced;

impl Formatter for Spaced {
    fn begin_array_value<W: ?Sized + Write>(&mut self, writer: &mut W, first: bool) -> io::Result<()> {
        writer.write_all(if first { b"" } else { b", " })
    }

    fn begin_object_key<W: ?Sized + Write>(&mut self, writer: &mut W, first: bool) -> io::Result<()> {
        self.begin_array_value(writer, first)
    }

    fn begin_object_value<W: ?Sized + Write>(&mut self, writer: &mut W) -> io::Result<()> {
        writer.write_all(b": ")
    }
}
