//! Sheets in `.xlsx` and `.ods`.
//!
//! The first worksheet becomes the lines of a table, so that its header is found by the same rules.

use std::collections::{BTreeMap, HashSet};
use std::io::{Cursor, Read};

use calamine::{Data, ExcelDateTime, Ods, Reader, SheetType, SheetVisible, Xlsx};
use stevo_table::{Hints, Line, Table, loose_name};

use super::workbook_size::{check_unpacked_size, too_large};
use super::{Cell, ReadOptions, Rows, table, unreadable};
use crate::document::read_limited;
use crate::error::{Error, Result};
use crate::limits::WORKBOOK_BYTES;

/// Starts a cell that has no value, before the reason. The XML of a workbook cannot hold it.
const BROKEN: char = '\u{ffff}';

/// No cell holds it, so few need quotes, and a row that starts with `#` is seen as it is in CSV.
const DELIMITER: char = '\u{1f}';

const MILLIS_IN_A_DAY: f64 = 86_400_000.0;

#[derive(Clone, Copy)]
pub(super) enum Format {
    Xlsx,
    Ods,
}

pub(super) fn open(file: impl Read, format: Format, options: &ReadOptions) -> Result<Rows> {
    let bytes = read_limited(file, WORKBOOK_BYTES, "the workbook".as_ref())?;
    check_unpacked_size(&bytes)?;
    let worksheet = match format {
        Format::Xlsx => read_xlsx(&bytes)?,
        Format::Ods => read_ods(&bytes)?,
    };
    let hints = Hints { delimiter: Some(DELIMITER as u8), columns: &options.columns };
    let table = Table::from_lines(worksheet.into_lines()?.into(), hints).map_err(unreadable)?;
    let names: HashSet<_> = table.columns().iter().map(|column| loose_name(column)).collect();
    if !options.columns.is_empty() && !options.columns.iter().any(|known| names.contains(&loose_name(known)))
    {
        options.observer.notice("only the first worksheet is read, and none of its columns names an input");
    }
    Ok(table::rows(table, options, |text| match text.strip_prefix(BROKEN) {
        Some(reason) => Cell::Broken(reason.to_owned()),
        None => Cell::Text(text),
    }))
}

pub(super) fn not_a_workbook(cause: impl std::fmt::Display) -> Error {
    Error::request(format!("it cannot be read as a workbook: {cause}"))
        .hint("save it again with no password, or as CSV")
}

fn first_worksheet(sheets: &[calamine::Sheet]) -> Result<String> {
    let is_shown = |sheet: &&calamine::Sheet| {
        sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible
    };
    let sheet = sheets.iter().find(is_shown).ok_or_else(|| Error::request("it has no worksheet"))?;
    Ok(sheet.name.clone())
}

fn read_xlsx(bytes: &[u8]) -> Result<Worksheet> {
    let has_stale_formulas = asks_to_be_recalculated(bytes);
    let mut workbook = Xlsx::new(Cursor::new(bytes)).map_err(not_a_workbook)?;
    let name = first_worksheet(workbook.sheets_metadata())?;
    // Cell by cell, since a range is as large as the rectangle around its cells.
    let mut cells = workbook.worksheet_cells_reader(&name).map_err(not_a_workbook)?;
    let mut worksheet = Worksheet::default();
    while let Some(cell) = cells.next_cell_with_formula_metadata().map_err(not_a_workbook)? {
        let value = Data::from(cell.value);
        let is_uncalculated = cell.formula.is_some() && (has_stale_formulas || value == Data::Empty);
        worksheet.add(cell.pos, if is_uncalculated { uncalculated() } else { text_of(&value) })?;
    }
    Ok(worksheet)
}

/// Programs that write formulas but cannot calculate them set this flag, and may store 0 as each result.
fn asks_to_be_recalculated(bytes: &[u8]) -> bool {
    let settings = || {
        let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).ok()?;
        std::io::read_to_string(archive.by_name("xl/workbook.xml").ok()?).ok()
    };
    settings().is_some_and(|xml| xml.contains(r#"fullCalcOnLoad="1""#))
}

fn read_ods(bytes: &[u8]) -> Result<Worksheet> {
    let mut workbook = Ods::new(Cursor::new(bytes)).map_err(not_a_workbook)?;
    let name = first_worksheet(workbook.sheets_metadata())?;
    let values = workbook.worksheet_range(&name).map_err(not_a_workbook)?;
    let formulas = workbook.worksheet_formula(&name).map_err(not_a_workbook)?;
    let place = |start: Option<(u32, u32)>, row, column| {
        let (top, left) = start.unwrap_or_default();
        (top + row as u32, left + column as u32)
    };
    let mut worksheet = Worksheet::default();
    for (row, column, value) in values.used_cells() {
        worksheet.add(place(values.start(), row, column), text_of(value))?;
    }
    for (row, column, _) in formulas.used_cells() {
        let place = place(formulas.start(), row, column);
        if values.get_value(place).is_none_or(|value| *value == Data::Empty) {
            worksheet.add(place, uncalculated())?;
        }
    }
    Ok(worksheet)
}

fn uncalculated() -> String {
    format!("{BROKEN}a formula that was never calculated")
}

/// A cell's value as the rules for text read it. Its format is not applied, since that may round it.
fn text_of(value: &Data) -> String {
    match value {
        // Beyond this a float no longer has the digits that were typed, so it must not pass for an int.
        Data::Float(number) if number.abs() >= 1e15 => format!("{number:e}"),
        Data::Bool(flag) => flag.to_string().to_uppercase(),
        Data::DateTime(time) => time_text(time),
        Data::Error(error) => format!("{BROKEN}the error {error}"),
        other => other.to_string().trim().to_owned(),
    }
}

fn time_text(time: &ExcelDateTime) -> String {
    let clock = |millis: u64| {
        let (seconds, fraction) = (millis / 1000, millis % 1000);
        let whole = format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
        if fraction == 0 { whole } else { format!("{whole}.{fraction:03}") }
    };
    let days = time.as_f64();
    // A time of day with no date is stored as a part of day 0.
    if time.is_duration() || days < 1.0 {
        let sign = if days < 0.0 { "-" } else { "" };
        return format!("{sign}{}", clock((days.abs() * MILLIS_IN_A_DAY).round() as u64));
    }
    let (year, month, day, hour, minute, second, milli) = time.to_ymd_hms_milli();
    let date = format!("{year:04}-{month:02}-{day:02}");
    match ((u64::from(hour) * 60 + u64::from(minute)) * 60 + u64::from(second)) * 1000 + u64::from(milli) {
        0 => date,
        millis => format!("{date}T{}", clock(millis)),
    }
}

#[derive(Default)]
struct Worksheet {
    /// The cells that are not empty, by row and column.
    cells: BTreeMap<(u32, u32), String>,
    text_bytes: u64,
}

impl Worksheet {
    fn add(&mut self, place: (u32, u32), text: String) -> Result<()> {
        // Any number of cells may refer to one long string.
        self.text_bytes += text.len() as u64;
        if self.text_bytes > WORKBOOK_BYTES {
            return Err(too_large());
        }
        if !text.is_empty() {
            self.cells.insert(place, text);
        }
        Ok(())
    }

    /// A line for each row, numbered as the spreadsheet shows it. A run of empty rows is one line.
    fn into_lines(self) -> Result<Vec<Line>> {
        let mut columns: Vec<_> = self.cells.keys().map(|&(_, column)| column).collect();
        columns.sort_unstable();
        columns.dedup();
        if columns.is_empty() {
            return Err(Error::request("its first worksheet is empty"));
        }
        let (mut lines, mut bytes) = (Vec::<Line>::new(), 0);
        let mut cells = self.cells.into_iter().peekable();
        while let Some(&((row, _), _)) = cells.peek() {
            let number = u64::from(row) + 1;
            if lines.last().is_some_and(|last| last.number + 1 < number) {
                lines.push(Line { number: number - 1, text: "\n".to_owned() });
            }
            let texts =
                columns.iter().map(|&column| match cells.next_if(|(place, _)| *place == (row, column)) {
                    Some((_, text)) if text.starts_with('"') || text.contains([DELIMITER, '\r', '\n']) => {
                        format!("\"{}\"", text.replace('"', "\"\""))
                    }
                    Some((_, text)) => text,
                    None => String::new(),
                });
            let text = texts.collect::<Vec<_>>().join(DELIMITER.encode_utf8(&mut [0; 4])) + "\n";
            bytes += text.len() as u64;
            if bytes > WORKBOOK_BYTES {
                return Err(too_large());
            }
            lines.push(Line { number, text });
        }
        Ok(lines)
    }
}
