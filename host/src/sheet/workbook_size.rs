//! Refuses a small workbook that would become a huge one in memory.

use std::io::{self, Cursor, Read};

use quick_xml::events::{BytesStart, Event};

use super::workbook::not_a_workbook;
use crate::error::{Error, Result};
use crate::limits::WORKBOOK_BYTES;
use crate::wording;

/// About what calamine keeps for a cell of an `.ods` file, even an empty one.
const BYTES_PER_CELL: f64 = 64.0;

pub(super) fn too_large() -> Error {
    Error::request(format!(
        "the workbook unpacks to more than the limit of {}",
        wording::size(WORKBOOK_BYTES)
    ))
    .hint("save the worksheet as CSV")
}

/// The sizes that a zip file states may be false, so each part is unpacked and counted.
pub(super) fn check_unpacked_size(bytes: &[u8]) -> Result<()> {
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(not_a_workbook)?;
    let mut room = WORKBOOK_BYTES;
    for index in 0..archive.len() {
        let mut part = archive.by_index(index).map_err(not_a_workbook)?.take(room + 1);
        let length = io::copy(&mut part, &mut io::sink()).map_err(not_a_workbook)?;
        room = room.checked_sub(length).ok_or_else(too_large)?;
    }
    if let Ok(content) = archive.by_name("content.xml")
        && expanded_ods_bytes(io::BufReader::new(content))? > WORKBOOK_BYTES
    {
        return Err(too_large());
    }
    Ok(())
}

/// An `.ods` file says "this cell 16,000 times" and "this row a million times", and calamine fills
/// the rectangle around all cells with content, in every worksheet.
fn expanded_ods_bytes(content: impl io::BufRead) -> Result<u64> {
    let (mut reader, mut buffer) = (quick_xml::Reader::from_reader(content), Vec::new());
    reader.config_mut().expand_empty_elements = true;
    // Floats cannot overflow.
    let (mut total, mut rectangle) = (0.0, 0.0);
    let (mut rows, mut columns, mut widest) = (0.0, 0.0, 0.0_f64);
    let (mut row_repeats, mut cell_repeats, mut is_in_cell) = (1.0, 1.0, false);
    let is_cell = |name: &str| matches!(name, "table:table-cell" | "table:covered-table-cell");
    loop {
        buffer.clear();
        let content_bytes = match reader.read_event_into(&mut buffer).map_err(not_a_workbook)? {
            Event::Eof => return Ok((total + rectangle * BYTES_PER_CELL) as u64),
            Event::End(tag) => {
                is_in_cell &= !is_cell(tag.name().0);
                continue;
            }
            Event::Start(tag) if is_in_cell => count(&tag, "text:c"),
            Event::Text(text) if is_in_cell => text.len() as f64,
            _ if is_in_cell => 4.0,
            Event::Start(tag) if is_cell(tag.name().0) => {
                (cell_repeats, is_in_cell) = (count(&tag, "table:number-columns-repeated"), true);
                columns += cell_repeats;
                if !tag.contains("value") && !tag.contains("table:formula") {
                    continue;
                }
                tag.len() as f64
            }
            Event::Start(tag) if tag.name().0 == "table:table-row" => {
                row_repeats = count(&tag, "table:number-rows-repeated");
                (rows, columns) = (rows + row_repeats, 0.0);
                continue;
            }
            Event::Start(tag) if tag.name().0 == "table:table" => {
                total += rectangle * BYTES_PER_CELL;
                (rectangle, rows, columns, widest) = (0.0, 0.0, 0.0, 0.0);
                continue;
            }
            _ => continue,
        };
        total += content_bytes * row_repeats * cell_repeats;
        widest = widest.max(columns);
        rectangle = rows * widest;
    }
}

fn count(tag: &BytesStart, name: &str) -> f64 {
    let attribute = tag.try_get_attribute(name).ok().flatten();
    attribute.and_then(|attribute| attribute.value.parse::<u64>().ok()).unwrap_or(1).max(1) as f64
}
