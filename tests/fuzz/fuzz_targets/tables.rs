//! Any bytes are read or refused in one way, and a table that is written out reads back whole.

#![no_main]

use std::io::Read;

use stevo_table::{Error, Hints, Row, Table};

/// Gives one byte at a time, as a slow pipe may.
struct Trickle<'a>(&'a [u8]);

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        (&mut self.0).take(1).read(buffer)
    }
}

fn read(bytes: impl Read, columns: &[String], mode: u8) -> Result<(Vec<String>, Vec<Row>), Error> {
    let hints = Hints { columns, ..Hints::default() };
    let table = match mode % 5 {
        0 => Table::open(bytes, hints)?,
        1 => Table::open(bytes, Hints::default())?,
        2 => Table::open(bytes, hints)?.for_sheet(false),
        3 => Table::open(bytes, hints)?.for_sheet(true),
        _ => Table::open_without_header(bytes, hints)?.keep_blank_rows(true),
    };
    Ok((table.columns().to_vec(), table.collect::<Result<_, _>>()?))
}

fn any_bytes_are_read_in_one_way(bytes: &[u8], columns: &[String], mode: u8) {
    let whole = read(bytes, columns, mode);
    assert_eq!(whole.as_ref().ok(), read(Trickle(bytes), columns, mode).as_ref().ok());
    let Ok((names, rows)) = whole else { return };
    assert!(rows.iter().all(|row| row.cells.len() == names.len()));
    assert!(rows.is_sorted_by(|above, below| above.line < below.line));
}

/// A refusal is fair, since a row may repeat the header. A lost or changed cell is not.
fn written_rows_read_back(text: &str, columns: &[String], mode: u8) {
    let cells: Vec<_> = text.split('|').collect();
    let rows: Vec<_> = cells.chunks_exact(2).filter(|row| !row.concat().trim().is_empty()).collect();
    let delimiter = [",", ";", "\t"][usize::from(mode / 5 % 3)];
    let quote = |cell: &&str| match cell.chars().all(char::is_alphanumeric) && mode < 128 {
        true => cell.to_string(),
        false => format!("\"{}\"", cell.replace('"', "\"\"")),
    };
    let lines = rows.iter().map(|row| Vec::from_iter(row.iter().map(quote)).join(delimiter) + "\n");
    let written = columns.join(delimiter) + "\n" + &lines.collect::<String>();
    if let Ok((names, found)) = read(written.as_bytes(), columns, mode % 5 % 4) {
        assert_eq!(names, columns, "{written}");
        assert_eq!(Vec::from_iter(found.into_iter().map(|row| row.cells)), rows, "{written}");
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [mode, bytes @ ..] = input else { return };
    let columns = ["a".to_owned(), "b".to_owned()];
    any_bytes_are_read_in_one_way(bytes, &columns, *mode);
    if let Ok(text) = str::from_utf8(bytes) {
        written_rows_read_back(text, &columns, *mode);
    }
});
