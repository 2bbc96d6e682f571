//! A sheet that is a YAML list.

use std::io::Read;

use super::{Cell, Rows, SheetRow};
use crate::document::{Document, Kind, Syntax, decode, read_limited};
use crate::error::{Error, Result};
use crate::limits;

const NAME: &str = "the sheet";

pub(super) fn open(reader: impl Read) -> Result<Rows> {
    let text = decode(&read_limited(reader, limits::YAML_SHEET_BYTES, NAME.as_ref())?)?.replace("\r\n", "\n");
    let line_ends: Vec<_> = text.match_indices('\n').map(|(offset, _)| offset).collect();
    let root = Document::parse(text, NAME.to_owned(), Syntax::Yaml)?.root;
    let Kind::List(items) = root.kind else {
        return Err(Error::from(root.is_not("a list of rows")).hint("start each row with `- `"));
    };
    Ok(Box::new(items.into_iter().map(move |item| {
        let line = 1 + line_ends.partition_point(|&end| end < item.span.start) as u64;
        let Kind::Table(entries) = item.kind else {
            return Err(Error::request(format!("line {line} {}", item.is_not("a row").message))
                .hint("write a row as `- name: value`"));
        };
        Ok(SheetRow::new(
            line,
            entries.into_iter().map(|entry| (entry.key, Cell::Parsed(entry.node))).collect(),
        ))
    })))
}
