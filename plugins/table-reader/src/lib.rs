//! Streams CSV and TSV tables as people and spreadsheets save them.
//!
//! ```
//! use stevo_table::{Hints, Table};
//!
//! let sheet = "Samples of May;\r\n\r\n name ;reads\r\nliver;12\r\n";
//! let mut table = Table::open(sheet.as_bytes(), Hints::default())?;
//! assert_eq!(table.columns(), ["name", "reads"]);
//! let row = table.next().unwrap()?;
//! assert_eq!((row.line, row.cells), (4, vec!["liver".to_owned(), "12".to_owned()]));
//! # Ok::<(), stevo_table::Error>(())
//! ```

#![warn(missing_docs)]

use std::collections::HashSet;
use std::io::Read;
use std::{fmt, mem};

pub use cells::{NOT_AVAILABLE, loose_name, without_zero_fraction};
pub use lines::{Line, Lines};
use records::{Padding, read_row};

mod cells;
mod layout;
mod lines;
mod records;

/// What the caller knows of a table.
#[derive(Clone, Copy, Debug, Default)]
pub struct Hints<'a> {
    /// The ASCII character between cells. By default it is found among comma, semicolon and tab.
    pub delimiter: Option<u8>,
    /// Names that the header may hold, in any [spelling](loose_name). A header that holds one is known at
    /// once, so rows come as they arrive. Otherwise the first rows are read ahead to find it.
    pub columns: &'a [String],
}

/// A row that is not blank, unless those are [kept](Table::keep_blank_rows). In a table of one column, a cell
/// in quotes is never blank.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row {
    /// The line on which it starts, from 1.
    pub line: u64,
    /// One cell for each column, as it was written but for its quotes.
    pub cells: Vec<String>,
}

/// Why a table cannot be read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    /// The line at fault, from 1.
    pub line: u64,
    /// What is wrong there, and the way out.
    pub cause: String,
}

impl Error {
    fn new(line: u64, cause: impl Into<String>) -> Self {
        Self { line, cause: cause.into() }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}: {}", self.line, self.cause)
    }
}

impl std::error::Error for Error {}

/// A table's columns, and an iterator over its rows that ends at the first error.
///
/// A file with nothing in it has no columns and no rows.
pub struct Table<R> {
    lines: Lines<R>,
    delimiter: u8,
    padding: Padding,
    hash_rows: HashRows,
    is_in_section: bool,
    /// The `[Section]` line that ended the table.
    next_section: Option<u64>,
    columns: Vec<String>,
    /// For each cell of a row, whether it belongs to a column. The others must be empty.
    kept: Vec<bool>,
    header_line: Option<u64>,
    keeps_blank_rows: bool,
    first_skipped_row: Option<u64>,
    tidy: bool,
    failed: bool,
}

/// What a row is that starts with an unquoted `#`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum HashRows {
    Data,
    Refused,
    Skipped,
}

impl<R: Read> Table<R> {
    /// Finds the delimiter and the header, passing over any title above it.
    ///
    /// # Errors
    /// If the text cannot be read, could be split in two ways, or names a column twice.
    pub fn open(reader: R, hints: Hints<'_>) -> Result<Self, Error> {
        Self::from_lines(Lines::new(reader), hints)
    }

    /// The same for text that is already split into lines.
    ///
    /// # Errors
    /// As for [`open`](Self::open).
    pub fn from_lines(mut lines: Lines<R>, hints: Hints<'_>) -> Result<Self, Error> {
        let layout = layout::find(&mut lines, hints)?;
        let mut table = Self::new(lines, layout.delimiter);
        while table.lines.next_if(|line| line.number < layout.header_line)?.is_some() {}
        table.tidy = layout.header_line == 1 || table.lines.is_at_start();
        if let Some(header) = table.next_filled_row()? {
            table.name_columns(header)?;
        }
        table.is_in_section = layout.is_in_section;
        Ok(table)
    }

    /// Opens a table that has no header, and whose columns are exactly those of `hints`.
    ///
    /// # Errors
    /// If the text cannot be read, or a column is named twice.
    pub fn open_without_header(reader: R, hints: Hints<'_>) -> Result<Self, Error> {
        let mut lines = Lines::new(reader);
        let delimiter = layout::find_without_header(&mut lines, hints)?;
        let mut table = Self::new(lines, delimiter);
        table.tidy = table.lines.is_at_start();
        table.name_columns(Row { line: 1, cells: hints.columns.to_vec() })?;
        table.header_line = None;
        Ok(table)
    }

    fn new(lines: Lines<R>, delimiter: u8) -> Self {
        let (columns, kept) = Default::default();
        Self {
            lines,
            delimiter,
            padding: Padding::Kept,
            hash_rows: HashRows::Data,
            is_in_section: false,
            next_section: None,
            columns,
            kept,
            header_line: None,
            keeps_blank_rows: false,
            first_skipped_row: None,
            tidy: true,
            failed: false,
        }
    }

    /// Reads the rows as those of a sheet that a person keeps. A cell with no quotes loses the spaces
    /// at its edges, any `[Section]` line ends the table, and a row that starts with an unquoted `#`
    /// is an error, unless those are skipped.
    pub fn for_sheet(self, skip_comments: bool) -> Self {
        let hash_rows = if skip_comments { HashRows::Skipped } else { HashRows::Refused };
        Self { padding: Padding::Trimmed, hash_rows, ..self }
    }

    /// The line of the `[Section]` that ended the table, if the table was not in a section itself.
    pub fn unexpected_section(&self) -> Option<u64> {
        self.next_section.filter(|_| !self.is_in_section)
    }

    /// Sets whether a row of only empty cells is given. A line that lacks a row's delimiters never is.
    pub fn keep_blank_rows(self, keeps_blank_rows: bool) -> Self {
        Self { keeps_blank_rows, ..self }
    }

    /// The line of the first row so far that was skipped and could have been [kept](Self::keep_blank_rows).
    pub fn first_skipped_row(&self) -> Option<u64> {
        self.first_skipped_row
    }

    /// The header's names, without their padding.
    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    /// The character between cells.
    pub fn delimiter(&self) -> u8 {
        self.delimiter
    }

    /// Whether all that was read so far is a header and rows, in [plain](Lines::is_plain) text,
    /// with no title, padding, blank row or empty column to pass over.
    pub fn is_tidy(&self) -> bool {
        self.tidy && self.lines.is_plain()
    }

    fn name_columns(&mut self, header: Row) -> Result<(), Error> {
        let names: Vec<_> = header.cells[..header.extent()].iter().map(|name| name.trim()).collect();
        // One column with no name is an index, as pandas and R write it. Several are margins.
        let has_index = names.iter().filter(|name| name.is_empty()).count() == 1;
        self.kept = names.iter().map(|name| has_index || !name.is_empty()).collect();
        self.columns =
            names.iter().zip(&self.kept).filter(|(_, kept)| **kept).map(|(&name, _)| name.into()).collect();
        self.tidy &= self.columns == header.cells;
        if names.len() > 1 && header.cells[1..names.len()].iter().all(|name| name.starts_with(' ')) {
            self.padding = Padding::TrimmedAfterDelimiter;
        }
        self.header_line = Some(header.line);
        let mut seen = HashSet::new();
        match self.columns.iter().find(|&name| !seen.insert(name)) {
            Some(name) => {
                Err(Error::new(header.line, format!("two columns are called `{name}`; rename one")))
            }
            None => Ok(()),
        }
    }

    /// A comment is passed over before it is split, since its quotes need not be balanced.
    fn next_row(&mut self) -> Result<Option<(Row, bool)>, Error> {
        let is_comment = |line: &Line| line.text.trim_start_matches(' ').starts_with('#');
        while self.hash_rows != HashRows::Data
            && let Some(line) = self.lines.next_if(is_comment)?
        {
            if self.hash_rows == HashRows::Refused {
                let cause = "this row starts with `#`; put its first cell in double quotes to keep it, or pass \
                             --skip-comments to drop such rows";
                return Err(Error::new(line.number, cause));
            }
        }
        read_row(&mut self.lines, self.delimiter, self.padding)
    }

    fn next_filled_row(&mut self) -> Result<Option<Row>, Error> {
        let has_sections = self.is_in_section || self.hash_rows != HashRows::Data;
        while let Some((row, starts_quoted)) = self.next_row()? {
            // A program that quotes every cell quotes the names of its sections too.
            if has_sections
                && row.is_section()
                && (!starts_quoted || self.is_in_section && self.kept.len() > 1)
            {
                self.next_section = Some(row.line);
                break;
            }
            // With one column, quotes are all that tells an empty cell from a blank line.
            if row.extent() > 0 || starts_quoted && self.columns.len() == 1 {
                return Ok(Some(row));
            } else if !self.kept.is_empty() && row.fits(self.kept.len()) {
                if self.keeps_blank_rows {
                    return Ok(Some(row));
                }
                self.first_skipped_row.get_or_insert(row.line);
            }
            self.tidy = false;
        }
        Ok(None)
    }

    fn fit(&mut self, mut row: Row) -> Result<Row, Error> {
        let width = self.kept.len();
        if !row.fits(width) {
            return Err(self.ragged(&row));
        }
        if row.cells.len() != self.columns.len() {
            self.tidy = false;
            let cells = mem::take(&mut row.cells).into_iter().zip(&self.kept);
            for (position, (cell, &kept)) in (1..).zip(cells) {
                if kept {
                    row.cells.push(cell);
                } else if !is_blank(&cell) {
                    return Err(Error::new(row.line, format!("column {position} has a value but no name")));
                }
            }
        }
        if self.header_line.is_some() && width > 1 {
            self.refuse_second_header(&row)?;
        }
        Ok(row)
    }

    fn refuse_second_header(&self, row: &Row) -> Result<(), Error> {
        let is_alike = |cell: &str, name: &str| cell.trim().eq_ignore_ascii_case(name.trim());
        // `# columns: a,b` has the shape of a header, and only the real one below shows that it is none.
        let is_comment = |text: &str| text.starts_with(' ') || is_alike(&row.cells[0], text);
        if row.cells == self.columns {
            Err(Error::new(row.line, "the header is repeated here; remove this line"))
        } else if self.columns[0].strip_prefix('#').is_some_and(is_comment)
            && row.cells.iter().zip(&self.columns).skip(1).all(|(cell, name)| is_alike(cell, name))
        {
            Err(Error::new(row.line, "the header is repeated here; remove the one behind `#`"))
        } else {
            Ok(())
        }
    }

    fn ragged(&self, row: &Row) -> Error {
        let width = self.kept.len();
        let (found, advice) = match row.extent() {
            found if found > width && self.header_line == Some(row.line - 1) => (
                found,
                "put a cell that holds the delimiter in double quotes, or give the header a name for every \
                 column, even for R's row names; if that line is a title, put a blank line below it",
            ),
            found if found > width => (found, "put a cell that holds the delimiter in double quotes"),
            _ => (row.cells.len(), "an empty cell still needs its delimiter"),
        };
        let cells = if found == 1 { "cell" } else { "cells" };
        let header = self.header_line.map_or("given".to_owned(), |line| format!("on line {line}"));
        Error::new(
            row.line,
            format!("this row has {found} {cells}, but the header {header} has {width}; {advice}"),
        )
    }
}

impl<R: Read> Iterator for Table<R> {
    type Item = Result<Row, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.failed || self.next_section.is_some() {
            return None;
        }
        let row = self.next_filled_row().transpose()?.and_then(|row| self.fit(row));
        self.failed = row.is_err();
        Some(row)
    }
}

impl Row {
    /// How many cells there are, up to the last that is not blank.
    fn extent(&self) -> usize {
        self.cells.iter().rposition(|cell| !is_blank(cell)).map_or(0, |last| last + 1)
    }

    /// Whether it is a name in brackets and nothing else, such as `[Data]`. A JSON list is not.
    fn is_section(&self) -> bool {
        let name = self.cells[0].trim().strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
        self.extent() == 1
            && name.is_some_and(|name| {
                name.starts_with(char::is_alphabetic)
                    && !name.contains([',', '[', '"'])
                    && !matches!(name, "true" | "false" | "null" | "NaN" | "Infinity")
            })
    }

    fn fits(&self, width: usize) -> bool {
        (self.extent()..=self.cells.len()).contains(&width)
    }
}

fn is_blank(text: &str) -> bool {
    text.chars().all(char::is_whitespace)
}
