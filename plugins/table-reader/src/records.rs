//! Lines to cells.
//!
//! The `csv` crate reads anything as some table: an unclosed quote swallows the rows below it, and
//! `"a"b` loses its quotes. Both must be errors here.

use crate::lines::{Line, MAX_ROW_BYTES};
use crate::{Error, Row};

const LINE_END: [char; 2] = ['\r', '\n'];

/// What becomes of the spaces at the edges of a cell that has no quotes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Padding {
    Kept,
    /// The table is typed as `a, b, c`, so those after a delimiter are part of it.
    TrimmedAfterDelimiter,
    Trimmed,
}

/// Reads one row, which takes several lines if a quoted cell does. Also tells whether its first
/// cell is quoted.
pub(crate) fn read_row(
    lines: &mut impl Iterator<Item = Result<Line, Error>>,
    delimiter: u8,
    padding: Padding,
) -> Result<Option<(Row, bool)>, Error> {
    let Some(mut line) = lines.next().transpose()? else { return Ok(None) };
    let delimiter = char::from(delimiter);
    let mut row = Row { line: line.number, cells: Vec::new() };
    let (mut at, mut starts_quoted) = (0, false);
    loop {
        let (cell, end) = match quoted_cell(&mut line, at, lines, delimiter)? {
            Some(quoted) => {
                starts_quoted |= row.cells.is_empty();
                quoted
            }
            None => {
                let rest = line.text[at..].trim_end_matches(LINE_END);
                let cell = rest.split(delimiter).next().unwrap_or_default();
                (if padding == Padding::Trimmed { cell.trim() } else { cell }.to_owned(), at + cell.len())
            }
        };
        row.cells.push(cell);
        if !line.text[end..].starts_with(delimiter) {
            return Ok(Some((row, starts_quoted)));
        }
        at = end + delimiter.len_utf8();
        if padding == Padding::TrimmedAfterDelimiter {
            at = line.text.len() - line.text[at..].trim_start_matches(' ').len();
        }
    }
}

/// Reads the cell at `start` if it is quoted. Gives it with the offset of its end in `line`, which
/// moves on as far as the cell does.
fn quoted_cell(
    line: &mut Line,
    start: usize,
    lines: &mut impl Iterator<Item = Result<Line, Error>>,
    delimiter: char,
) -> Result<Option<(String, usize)>, Error> {
    let is_padding = |c| c == ' ' && c != delimiter;
    let Some(mut rest) = line.text[start..].trim_start_matches(is_padding).strip_prefix('"') else {
        return Ok(None);
    };
    let is_padded = !line.text[start..].starts_with('"');
    let opened_on = line.number;
    let unclosed = || Error::new(opened_on, "a quote opens here and is never closed");
    let mut cell = String::new();
    loop {
        let Some((text, after)) = rest.split_once('"') else {
            cell += rest;
            *line = lines.next().filter(|_| cell.len() <= MAX_ROW_BYTES).ok_or_else(unclosed)??;
            rest = &line.text;
            continue;
        };
        cell += text;
        if let Some(after) = after.strip_prefix('"') {
            cell.push('"');
            rest = after;
            continue;
        }
        let after = after.trim_start_matches(is_padding);
        return match after.chars().next() {
            None | Some('\r' | '\n') => Ok(Some((cell, line.text.len()))),
            Some(next) if next == delimiter => Ok(Some((cell, line.text.len() - after.len()))),
            Some(_) if line.number != opened_on => Err(unclosed()),
            // Many tools write tabs and never quote, so the quotes of `"Big" Joe` are its own.
            Some(_) if delimiter == '\t' || is_padded => Ok(None),
            Some(_) => Err(Error::new(
                opened_on,
                "text follows a closing quote; inside quotes, write a quote as \"\"",
            )),
        };
    }
}
