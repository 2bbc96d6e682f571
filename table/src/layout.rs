//! Finds a table's delimiter and its header.

use std::collections::BTreeMap;
use std::io::Read;
use std::iter;

use crate::lines::{Line, Lines};
use crate::records::read_row;
use crate::{Error, Hints, Row, is_blank};

const DELIMITERS: [u8; 3] = *b",;\t";

/// What programs write in place of a number.
const MISSING_NUMBERS: [&str; 7] = ["na", "n/a", "#n/a", "null", "none", "-", "."];

/// How far to read ahead when no name gives the header away.
const SAMPLE_LINES: usize = 200;
const SAMPLE_BYTES: usize = 1 << 20;

#[derive(Clone, Copy)]
pub(crate) struct Layout {
    pub delimiter: u8,
    pub header_line: u64,
}

/// Reads as little as it can, and leaves what it read to be read again.
pub(crate) fn find(lines: &mut Lines<impl Read>, hints: Hints<'_>) -> Result<Layout, Error> {
    let delimiters = delimiters(lines, hints)?;
    let (mut bytes, mut naming_comment) = (0, None);
    for index in 0..SAMPLE_LINES {
        if index == lines.ahead.len() {
            let Some(line) = lines.read()? else { break };
            lines.ahead.push_back(line);
        }
        let sample = lines.ahead.make_contiguous();
        match by_names(sample, &delimiters, hints.columns) {
            Some(Naming::Header(layout)) => return Ok(layout),
            Some(Naming::Comment { line }) => naming_comment = Some(line),
            None => {}
        }
        bytes += sample[index].text.len();
        if bytes > SAMPLE_BYTES {
            break;
        }
    }
    if let Some(line) = naming_comment {
        let cause = "only this comment names a known column; if it is the header, remove its `#`";
        return Err(Error::new(line, cause));
    }
    let sample = lines.ahead.make_contiguous();
    let layout = by_shape(sample, &delimiters)?;
    match doubtful_comment(sample, layout) {
        Some(line) => Err(Error::new(
            line,
            "this is a comment or the header; remove the line or its `#`, or declare one of the columns",
        )),
        None => Ok(layout),
    }
}

/// A line behind `# ` that is as wide as the table, where the row below speaks against how it was read.
fn doubtful_comment(sample: &[Line], layout: Layout) -> Option<u64> {
    let rows = rows(sample, layout.delimiter);
    let pairs = rows.iter().zip(rows.iter().skip(1));
    let mut wide =
        pairs.filter(|(row, below)| row.cells[0].starts_with("# ") && row.extent() == below.extent());
    let doubtful = wide.find(|(row, below)| match holds_numbers(below) {
        true => below.line == layout.header_line,
        // Prose seldom holds tabs.
        false => row.line == layout.header_line && layout.delimiter != b'\t',
    });
    doubtful.map(|(row, _)| row.line)
}

/// The delimiter that splits the first row into the hinted columns.
pub(crate) fn find_without_header(lines: &mut Lines<impl Read>, hints: Hints<'_>) -> Result<u8, Error> {
    let delimiters = delimiters(lines, hints)?;
    while lines.ahead.back().is_none_or(|line| is_blank(&line.text)) {
        let Some(line) = lines.read()? else { break };
        lines.ahead.push_back(line);
    }
    let sample = lines.ahead.make_contiguous();
    let fits = |&delimiter: &u8| rows(sample, delimiter).iter().any(|row| row.fits(hints.columns.len()));
    Ok(delimiters.iter().copied().find(fits).unwrap_or(delimiters[0]))
}

/// The delimiters that are possible. Takes Excel's `sep=;` line if there is one.
fn delimiters(lines: &mut Lines<impl Read>, hints: Hints<'_>) -> Result<Vec<u8>, Error> {
    let declared = |line: &Line| match line.text.trim_end_matches(['\r', '\n']).trim_matches('"').as_bytes() {
        [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', delimiter] => Some(*delimiter),
        _ => None,
    };
    let declared = lines.next_if(|line| declared(line).is_some())?.as_ref().and_then(declared);
    Ok(declared.or(hints.delimiter).map_or(DELIMITERS.into(), |delimiter| vec![delimiter]))
}

/// The sample's rows that are not blank, as far as they can be read.
fn rows(sample: &[Line], delimiter: u8) -> Vec<Row> {
    let mut lines = sample.iter().cloned().map(Ok);
    iter::from_fn(|| read_row(&mut lines, delimiter, false).ok()?)
        .map(|(row, _)| row)
        .filter(|row| row.extent() > 0)
        .collect()
}

/// A line that holds a known name.
enum Naming {
    Header(Layout),
    Comment { line: u64 },
}

/// What the sample's last line is, if it holds any of `names`.
fn by_names(sample: &[Line], delimiters: &[u8], names: &[String]) -> Option<Naming> {
    let (above, last) = sample.split_at(sample.len() - 1);
    let names: Vec<_> = names.iter().map(|name| name.trim().to_lowercase()).collect();
    let is_known = |cell: &str| names.contains(&cell.trim().to_lowercase());
    let candidates = delimiters.iter().rev().filter(|_| !names.is_empty()).filter_map(|&delimiter| {
        let header = rows(last, delimiter).pop()?;
        let first = &header.cells[0];
        let is_named_behind_hash = first.starts_with('#') && is_known(first.trim_start_matches('#'));
        let found =
            header.cells.iter().filter(|cell| is_known(cell)).count() + usize::from(is_named_behind_hash);
        // A cell of data may happen to spell one name, but then a row as wide stands above it.
        let is_title = |row: &Row| {
            let is_set_apart = row.extent() == 1 && is_phrase(row) && row.line + 1 < header.line;
            row.extent() < header.extent()
                || is_set_apart
                || is_comment(row)
                || row.cells[0].starts_with("# ")
        };
        let is_header = found > 1 || found == 1 && rows(above, delimiter).iter().all(is_title);
        let naming = if is_comment(&header) && !is_known(first) {
            Naming::Comment { line: header.line }
        } else {
            Naming::Header(Layout { delimiter, header_line: header.line })
        };
        is_header.then_some(((found, header.extent()), naming))
    });
    candidates.max_by_key(|&(score, _)| score).map(|(_, naming)| naming)
}

/// How a sample looks when it is split at one delimiter.
struct Shape {
    layout: Layout,
    /// The header's.
    width: usize,
    /// Most rows'.
    usual_width: usize,
    /// Whether every row fits the header.
    is_even: bool,
    /// Whether the header ends in empty cells, and the next row has a value below one.
    lacks_names: bool,
}

fn by_shape(sample: &[Line], delimiters: &[u8]) -> Result<Layout, Error> {
    let shapes: Vec<_> = delimiters.iter().filter_map(|&delimiter| Shape::new(sample, delimiter)).collect();
    let even: Vec<_> = shapes.iter().filter(|shape| shape.width > 1 && shape.is_even).collect();
    // Tabs seldom stand in cells, as commas and semicolons do.
    match even[..] {
        [only] => return Ok(only.layout),
        [.., last] if last.layout.delimiter == b'\t' => return Ok(last.layout),
        [first, ..] => return Err(ambiguous(first, "commas and semicolons both split this table evenly")),
        [] => {}
    }
    if let Some(shape) = shapes.iter().find(|shape| shape.lacks_names) {
        let cause = "this is a title, which needs a blank line below it, or a header, which needs a name for \
                     every column";
        return Err(Error::new(shape.layout.header_line, cause));
    }
    let widest = shapes.iter().rev().max_by_key(|shape| (shape.usual_width.min(shape.width), shape.width));
    match shapes.iter().find(|shape| shape.usual_width > 1 && !shape.is_even) {
        Some(split) if delimiters.len() > 1 && widest.is_some_and(|shape| shape.width == 1) => {
            Err(ambiguous(
                split,
                "this is a title, which needs a blank line below it, or the header of a single column",
            ))
        }
        _ => {
            let header_line = sample.first().map_or(1, |line| line.number);
            Ok(widest.map_or(Layout { delimiter: delimiters[0], header_line }, |shape| shape.layout))
        }
    }
}

fn ambiguous(shape: &Shape, doubt: &str) -> Error {
    let cause = format!("{doubt}; to settle the delimiter, make the first line `sep=,` or `sep=;`");
    Error::new(shape.layout.header_line, cause)
}

impl Shape {
    fn new(sample: &[Line], delimiter: u8) -> Option<Self> {
        let rows = rows(sample, delimiter);
        // The first row may be a title, so it counts only when it is alone.
        let mut counts = BTreeMap::new();
        for row in rows.iter().skip(usize::from(rows.len() > 1)) {
            *counts.entry(row.cells.len()).or_insert(0) += 1;
        }
        let (usual_width, _) = counts.into_iter().max_by_key(|&(_, count)| count)?;
        let index = header_index(&rows, usual_width);
        let (header, width) = (&rows[index], rows[index].extent());
        let is_even = rows[index..].iter().all(|row| row.fits(width));
        let lacks_names =
            rows.get(index + 1).is_some_and(|row| (width + 1..=header.cells.len()).contains(&row.extent()));
        let layout = Layout { delimiter, header_line: header.line };
        Some(Self { layout, width, usual_width, is_even, lacks_names })
    }
}

/// The first row that spans the table, if all above it can only be titles. To take data for a
/// title would lose it silently, so any doubt leaves the first row as the header.
fn header_index(rows: &[Row], usual_width: usize) -> usize {
    let usual =
        || rows.iter().enumerate().filter(|(_, row)| row.cells.len() == usual_width && !is_comment(row));
    let Some((index, header)) = usual().rev().max_by_key(|(_, row)| row.extent()) else { return 0 };
    let heads_numbers = !holds_numbers(header) && rows.get(index + 1).is_some_and(holds_numbers);
    let is_title = |(position, row): (usize, &Row)| {
        let is_above_a_gap = row.line + ((index - position) as u64) < header.line;
        // `Sample name,` has a cell for each column, so it may as well be a header that lacks a name.
        let is_padded = row.cells.len() >= header.extent();
        let is_short = row.extent() * 2 + usize::from(is_padded) <= header.extent();
        let is_caption =
            is_short && is_phrase(row) && index + 1 < rows.len() && !(is_padded && holds_numbers(header));
        let is_over_a_header = row.extent() == 1 && row.cells.len() > 2 && heads_numbers;
        is_comment(row)
            || row.extent() < header.extent() && (is_above_a_gap || is_caption || is_over_a_header)
    };
    let starts_with_a_number = header.cells[0].trim().parse::<f64>().is_ok();
    if !starts_with_a_number && rows[..index].iter().enumerate().all(is_title) { index } else { 0 }
}

fn holds_numbers(row: &Row) -> bool {
    let mut cells = row.cells.iter().map(|cell| cell.trim().to_lowercase());
    cells.any(|cell| cell.replace(',', ".").parse::<f64>().is_ok() || MISSING_NUMBERS.contains(&&*cell))
}

/// `#chrom` and `#` are names of columns; `# made by hand` and `##version=2` are comments.
fn is_comment(row: &Row) -> bool {
    let first = &row.cells[0];
    first.starts_with("##") || first.starts_with("# ") && row.cells[1..].iter().all(|cell| is_prose(cell))
}

/// After a comma prose has a space, and a spreadsheet pads it with empty cells.
fn is_prose(later_cell: &str) -> bool {
    later_cell.is_empty() || later_cell.starts_with(' ')
}

fn is_phrase(row: &Row) -> bool {
    row.cells[0].trim().contains(' ')
}
