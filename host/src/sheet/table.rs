//! Sheets in CSV and TSV.

use std::io::Read;

use stevo_table::{Hints, Table};

use super::{Cell, ReadOptions, Rows, SheetRow, unreadable};
use crate::error::Result;

pub(super) fn open(reader: impl Read + Send + 'static, options: &ReadOptions) -> Result<Rows> {
    let table = Table::open(reader, Hints { delimiter: None, columns: &options.columns });
    Ok(rows(table.map_err(unreadable)?, options, Cell::Text))
}

pub(super) fn rows(
    table: Table<impl Read + Send + 'static>,
    options: &ReadOptions,
    cell: fn(String) -> Cell,
) -> Rows {
    let (mut table, observer) = (table.for_sheet(options.skip_comments), options.observer.clone());
    Box::new(std::iter::from_fn(move || match table.next() {
        Some(Ok(row)) => {
            let cells = table.columns().iter().cloned().zip(row.cells.into_iter().map(cell));
            Some(Ok(SheetRow::new(row.line, cells.collect())))
        }
        Some(Err(error)) => Some(Err(unreadable(error))),
        None => {
            if let Some(line) = table.unexpected_section() {
                observer
                    .notice(format!("the table ends at the [Section] on line {line}; quotes make it data"));
            }
            None
        }
    }))
}
