//! Opens a sheet with the reader for its format.

use std::fs::File;
use std::io::{BufRead, BufReader, Cursor, Read};
use std::path::{Path, PathBuf};

use super::snapshot::Snapshot;
use super::{Cell, Rows, Sheet, SheetRow, json, results, table, unreadable, workbook, yaml};
use crate::error::{Error, OnPath, Result};
use crate::event::Observer;
use crate::limits;

/// How much of a line is enough to tell its format.
const SNIFFED_BYTES: u64 = 4096;

#[derive(Clone, Default)]
pub(crate) struct ReadOptions {
    /// The names that the caller looks for. They tell a header from a title above it.
    pub columns: Vec<String>,
    /// Whether a table's rows that start with `#` are dropped. Otherwise they are an error.
    pub skip_comments: bool,
    pub observer: Observer,
}

/// A sheet before its rows are read: a file that can be read again, or a stream that cannot.
pub(crate) struct Source {
    content: Content,
    options: ReadOptions,
}

enum Content {
    File(PathBuf, Snapshot),
    Stream(Box<dyn Read + Send>),
    Rows(Rows),
}

impl Source {
    pub fn new(sheet: Sheet, options: ReadOptions) -> Result<Self> {
        let content = match sheet {
            Sheet::File(path)
                if path.metadata().on_given_path("read", &path)?.is_file() && !path.starts_with("/dev") =>
            {
                let snapshot = File::open(&path).and_then(Snapshot::of).on_given_path("read", &path)?;
                Content::File(path, snapshot)
            }
            Sheet::File(path) => Content::Stream(Box::new(File::open(&path).on_given_path("read", &path)?)),
            Sheet::Stream(stream) => Content::Stream(stream),
            Sheet::Rows(rows) => Content::Rows(Box::new((1..).zip(rows).map(|(line, row)| {
                let cells = row.into_iter().map(|(column, value)| (column, Cell::Parsed(value.into())));
                Ok(SheetRow::new(line, cells.collect()))
            }))),
        };
        Ok(Self { content, options })
    }

    pub fn file(&self) -> Option<&Path> {
        match &self.content {
            Content::File(path, _) => Some(path),
            Content::Stream(_) | Content::Rows(_) => None,
        }
    }

    pub fn name(&self) -> String {
        self.file().map_or_else(|| "the sheet".to_owned(), |file| file.display().to_string())
    }

    /// Where the sheet's paths start.
    pub fn folder(&self) -> PathBuf {
        self.file().and_then(Path::parent).unwrap_or(Path::new(".")).to_owned()
    }

    /// The rows of a file, which stays to be read again; nothing for a stream. Only this first
    /// reading gives notices.
    pub fn preview(&mut self) -> Option<Result<Rows>> {
        let Content::File(path, snapshot) = &self.content else { return None };
        let rows = open_file(path, snapshot.clone(), &self.options);
        self.options.observer = Observer::default();
        Some(rows)
    }

    pub fn open(self) -> Result<Rows> {
        match self.content {
            Content::File(path, snapshot) => open_file(&path, snapshot, &self.options),
            Content::Rows(rows) => Ok(rows),
            Content::Stream(stream) => {
                let rows = open_text(stream, None, &self.options)?
                    .ok_or_else(|| Error::request("it is empty: the command before this one sent nothing"))?;
                Ok(results::require_finished(rows, None))
            }
        }
    }

    /// The same, with errors that name the sheet.
    pub fn rows(self) -> Result<Rows> {
        let name = self.name();
        let about = move |error: Error| error.about(&name);
        Ok(Box::new(self.open().map_err(&about)?.map(move |row| row.map_err(&about))))
    }
}

#[derive(Clone, Copy)]
enum TextFormat {
    Table,
    JsonLines,
    JsonArray,
    Yaml,
}

fn open_file(path: &Path, content: Snapshot, options: &ReadOptions) -> Result<Rows> {
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let format = match extension.as_str() {
        "xlsx" | "xlsm" => return workbook::open(content, workbook::Format::Xlsx, options),
        "ods" => return workbook::open(content, workbook::Format::Ods, options),
        "xls" | "xlsb" | "numbers" => {
            let error = Error::request(format!("a `.{extension}` workbook cannot be read"));
            return Err(error.hint("save it as `.xlsx`, `.ods` or CSV"));
        }
        "csv" | "tsv" => Some(TextFormat::Table),
        "yaml" | "yml" => Some(TextFormat::Yaml),
        _ => None,
    };
    let rows = open_text(content, format, options)?;
    let rows = rows.ok_or_else(|| Error::request("it is empty, without even a header"))?;
    Ok(results::require_finished(rows, Some(options.observer.clone())))
}

/// Gives nothing if the text is blank. Unless the `format` is known, the first line that is neither
/// blank nor a comment tells it.
fn open_text(
    reader: impl Read + Send + 'static,
    format: Option<TextFormat>,
    options: &ReadOptions,
) -> Result<Option<Rows>> {
    let decoder =
        encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(reader);
    let mut reader = BufReader::new(decoder);
    let mut start = Vec::new();
    let sniffed = loop {
        let at = start.len();
        reader.by_ref().take(SNIFFED_BYTES).read_until(b'\n', &mut start).map_err(unreadable)?;
        match start[at..].trim_ascii() {
            _ if start.len() == at || start.len() as u64 > limits::VALUE_BYTES => break TextFormat::Table,
            [] => {}
            [b'#', ..] if start.ends_with(b"\n") => {}
            [b'P', b'K', 3, 4, ..] => {
                let error = Error::request("it is a workbook or another zip file, and not text");
                return Err(error.hint("give a workbook as a file whose name ends in `.xlsx` or `.ods`"));
            }
            [b'{', ..] => break TextFormat::JsonLines,
            // A letter after the bracket starts the name of a section.
            [b'[', rest @ ..] if !rest.first().is_some_and(u8::is_ascii_alphabetic) => {
                break TextFormat::JsonArray;
            }
            b"-" | b"---" | [b'-', b' ', ..] => break TextFormat::Yaml,
            _ => break TextFormat::Table,
        }
    };
    if start.trim_ascii().is_empty() {
        return Ok(None);
    }
    let reader = Cursor::new(start).chain(reader);
    Ok(Some(match format.unwrap_or(sniffed) {
        TextFormat::Table => table::open(reader, options)?,
        TextFormat::JsonLines => json::open_lines(reader),
        TextFormat::JsonArray => json::open_array(reader)?,
        TextFormat::Yaml => yaml::open(reader)?,
    }))
}
