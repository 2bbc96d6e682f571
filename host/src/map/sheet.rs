//! Reads the rows of a sheet: CSV, TSV, JSON Lines or a JSON array.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde_json::value::RawValue;
use stevo_table::{Hints, Table};

use crate::document::{Kind, Node, parse_json, read_limited};
use crate::error::{Error, OnPath, Result};
use crate::{limits, wording};

/// Where the rows of a `map` come from.
pub enum Sheet {
    /// A file, which is checked whole before any row starts. Its paths are relative to it.
    File(PathBuf),
    /// A stream, whose rows start as they arrive. Its paths are relative to the working folder.
    Stream(Box<dyn Read + Send>),
}

/// The key of a result line that lists the carried columns whose empty string is a value.
pub(super) const EMPTY_STRINGS: &str = "empty_strings";
/// The key of a result line that says where its paths start.
pub(super) const FOLDER: &str = "folder";

#[derive(Clone, Debug)]
pub(super) enum Cell {
    /// Of a table, where all is text and an empty cell is no value.
    Text(String),
    Json(Node),
}

pub(super) struct SheetRow {
    /// The line that it starts on.
    pub line: u64,
    pub cells: IndexMap<String, Cell>,
    /// Set if it is a row that failed in an earlier `map`.
    pub failure: Option<String>,
    /// Where its paths start, if an earlier `map` says so.
    pub folder: Option<PathBuf>,
}

pub(super) type Rows = Box<dyn Iterator<Item = Result<SheetRow>> + Send>;

pub(super) fn open_file(path: &Path, inputs: &[String]) -> Result<Rows> {
    let extension = path.extension().map(|extension| extension.to_string_lossy().to_lowercase());
    if matches!(extension.as_deref(), Some("xlsx" | "xls" | "ods" | "numbers")) {
        return Err(Error::request("it is a workbook").hint("save the sheet as CSV"));
    }
    if path.metadata().is_ok_and(|metadata| metadata.len() == 0) {
        return Err(Error::request("it is empty, without even a header"));
    }
    let is_table = matches!(extension.as_deref(), Some("csv" | "tsv"));
    open(Box::new(File::open(path).on_given_path("read", path)?), is_table, inputs)
}

/// The first character tells JSON from a table, unless the file's name already has.
pub(super) fn open(reader: Box<dyn Read + Send>, is_table: bool, inputs: &[String]) -> Result<Rows> {
    let decoder =
        encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(reader);
    let mut reader = BufReader::new(decoder);
    let mut skipped = Vec::new();
    let first = loop {
        let buffer = reader.fill_buf().map_err(unreadable)?;
        let (first, length) = (buffer.trim_ascii_start().first().copied(), buffer.len());
        if first.is_some() || length == 0 || skipped.len() as u64 > limits::VALUE_BYTES {
            break first;
        }
        skipped.extend(buffer);
        reader.consume(length);
    };
    let reader = std::io::Cursor::new(skipped).chain(reader);
    match first {
        None => Ok(Box::new(std::iter::empty())),
        Some(b'{') if !is_table => Ok(json_lines(reader)),
        Some(b'[') if !is_table => json_array(reader),
        Some(_) => table(reader, inputs),
    }
}

fn unreadable(cause: impl std::fmt::Display) -> Error {
    Error::request(cause.to_string())
}

fn table(reader: impl Read + Send + 'static, inputs: &[String]) -> Result<Rows> {
    let table = Table::open(reader, Hints { delimiter: None, columns: inputs }).map_err(unreadable)?;
    let columns = table.columns().to_vec();
    Ok(Box::new(table.map(move |row| {
        let row = row.map_err(unreadable)?;
        let cells = columns.iter().cloned().zip(row.cells.into_iter().map(Cell::Text)).collect();
        Ok(SheetRow { line: row.line, cells, failure: None, folder: None })
    })))
}

fn json_lines(mut reader: impl BufRead + Send + 'static) -> Rows {
    let mut line = 0;
    Box::new(std::iter::from_fn(move || {
        let mut text = String::new();
        while text.trim().is_empty() {
            text.clear();
            line += 1;
            match reader.by_ref().take(limits::VALUE_BYTES + 1).read_line(&mut text) {
                Ok(0) => return None,
                Ok(length) if length as u64 > limits::VALUE_BYTES => {
                    let limit = wording::size(limits::VALUE_BYTES);
                    return Some(Err(unreadable(format!("line {line} is longer than the limit of {limit}"))));
                }
                Ok(_) => {}
                Err(cause) => return Some(Err(unreadable(format!("line {line}: {cause}")))),
            }
        }
        Some(json_row(&text, line))
    }))
}

fn json_array(reader: impl Read) -> Result<Rows> {
    let text = String::from_utf8(read_limited(reader, limits::JSON_SHEET_BYTES, "the sheet".as_ref())?)
        .map_err(unreadable)?;
    let items: Vec<&RawValue> =
        serde_json::from_str(&text).map_err(|cause| unreadable(format!("not valid JSON: {cause}")))?;
    let start_of = |item: &RawValue| item.get().as_ptr() as usize - text.as_ptr() as usize;
    let spans: Vec<_> = items.iter().map(|item| start_of(item)..start_of(item) + item.get().len()).collect();
    let (mut line, mut counted) = (1, 0);
    Ok(Box::new(spans.into_iter().map(move |span| {
        line += text[counted..span.start].matches('\n').count() as u64;
        counted = span.start;
        json_row(&text[span], line)
    })))
}

fn json_row(text: &str, line: u64) -> Result<SheetRow> {
    let refuse = |why: String| unreadable(format!("line {line} {why}"));
    let node = parse_json(text).map_err(|mismatch| refuse(mismatch.message))?;
    let has_status = matches!(node.child("status").and_then(Node::as_str), Some("succeeded" | "failed"));
    if has_status && node.child("row").is_some() && node.child("inputs").is_some_and(Node::is_table) {
        return Ok(result_row(node, line));
    }
    let Kind::Table(entries) = node.kind else {
        return Err(refuse(node.is_not("a JSON object").message));
    };
    let cells = entries.into_iter().map(|entry| (entry.key, Cell::Json(entry.node))).collect();
    Ok(SheetRow { line, cells, failure: None, folder: None })
}

/// A line that an earlier `map` wrote.
fn result_row(node: Node, line: u64) -> SheetRow {
    let text = |key| node.child(key).and_then(Node::as_str);
    let failure =
        (text("status") == Some("failed")).then(|| text("error").unwrap_or("no reason was given").to_owned());
    let folder = text(FOLDER).map(PathBuf::from);
    let empty_strings = node.child(EMPTY_STRINGS).and_then(|names| names.items(Node::text).ok());
    let empty_strings: HashSet<_> = empty_strings.into_iter().flatten().collect();

    let (mut parts, mut cells) = (entries_of(node), IndexMap::new());
    // Of two with one name the later wins, so an output wins over an input.
    for part in ["extra", "inputs", "outputs"] {
        for (column, node) in parts.swap_remove(part).into_iter().flat_map(entries_of) {
            let cell = match node.kind {
                Kind::Text(text) if part == "extra" && !empty_strings.contains(&column) => Cell::Text(text),
                _ => Cell::Json(node),
            };
            cells.insert(column, cell);
        }
    }
    SheetRow { line, cells, failure, folder }
}

fn entries_of(node: Node) -> IndexMap<String, Node> {
    let Kind::Table(entries) = node.kind else { return IndexMap::new() };
    entries.into_iter().map(|entry| (entry.key, entry.node)).collect()
}
