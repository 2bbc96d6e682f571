//! Sheets in JSON Lines, or as one JSON array.

use std::io::{BufRead, Read};

use super::{Cell, Rows, SheetRow, results, unreadable};
use crate::document::{Mismatch, json_items, json_members, read_limited};
use crate::error::Result;
use crate::{limits, wording};

pub(super) fn open_lines(mut reader: impl BufRead + Send + 'static) -> Rows {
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
        Some(row(&text, line))
    }))
}

pub(super) fn open_array(reader: impl Read) -> Result<Rows> {
    let bytes = read_limited(reader, limits::JSON_SHEET_BYTES, "the sheet".as_ref())?;
    let text = String::from_utf8(bytes).map_err(unreadable)?;
    let spans = json_items(&text).map_err(|mismatch| {
        let line = 1 + text.bytes().take(mismatch.span.start).filter(|&byte| byte == b'\n').count();
        unreadable(format!("line {line} {}", mismatch.message))
    })?;
    let (mut line, mut counted) = (1, 0);
    Ok(Box::new(spans.into_iter().map(move |span| {
        line += text[counted..span.start].matches('\n').count() as u64;
        counted = span.start;
        row(&text[span], line)
    })))
}

fn row(text: &str, line: u64) -> Result<SheetRow> {
    let read = || -> Result<SheetRow, Mismatch> {
        let members = json_members(text)?;
        if results::is_result_line(&members) {
            return results::row(&members, line);
        }
        let cells = members.into_iter().map(|(column, json)| (column.into_owned(), Cell::Json(json.into())));
        Ok(SheetRow::new(line, cells.collect()))
    };
    read().map_err(|mismatch| unreadable(format!("line {line} {}", mismatch.message)))
}
