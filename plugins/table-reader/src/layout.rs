//! Finds a table's header, and with it the delimiter.
//!
//! The header is the first line that names a known column or, failing that, the first line that
//! fits the rows below it. Only comments and a title may stand above it, or else other `[Sections]`.
//! Its delimiter is the one that finds the most known names in it, or else the most cells.
//!
//! To take a row for a title would lose it silently, so in doubt the first line is the header, and
//! the rows that do not fit it are errors.

use std::collections::HashSet;
use std::io::Read;

use crate::lines::{Line, Lines};
use crate::records::{Padding, read_row};
use crate::{Error, Hints, Row, is_blank, loose_name};

/// In the order in which they win a tie.
const DELIMITERS: [u8; 3] = *b",;\t";

/// What programs write in place of a number.
const MISSING_NUMBERS: [&str; 7] = ["na", "n/a", "#n/a", "null", "none", "-", "."];

#[derive(Clone, Copy)]
pub(crate) struct Layout {
    pub delimiter: u8,
    pub header_line: u64,
    /// Whether a `[Section]` line stands above the header.
    pub is_in_section: bool,
}

/// A line that is not blank, split as it would be if it were the header.
struct Candidate {
    row: Row,
    delimiter: u8,
    /// How many known columns it names.
    known: usize,
    /// Whether its first cell is a known name that itself starts with `#`.
    has_hash_name: bool,
    /// Whether commas and semicolons split it equally well.
    is_ambiguous: bool,
    follows_blank_line: bool,
    /// The index of the line after it among those that were read ahead.
    end: usize,
}

/// Reads as little as it can, and leaves what it read to be read again.
pub(crate) fn find(lines: &mut Lines<impl Read>, hints: Hints<'_>) -> Result<Layout, Error> {
    let delimiters = delimiters(lines, hints)?;
    // These are never the header, and a file such as a VCF has thousands of them.
    while lines.next_if(|line| line.text.starts_with("##") || is_blank(&line.text))?.is_some() {}
    let hash_names = hints.columns.iter().filter(|name| name.starts_with('#')).cloned();
    let names: HashSet<_> = hints.columns.iter().map(|name| loose_name(name)).chain(hash_names).collect();
    let mut seen: Vec<Candidate> = Vec::new();
    let mut named = None;
    while named.is_none()
        && let Some(next) =
            Candidate::read(lines, seen.last().map_or(0, |last| last.end), &delimiters, &names)?
    {
        seen.push(next);
        named = by_names(&seen)?;
    }
    let header = match named {
        Some(index) => Some(index),
        None if starts_with_section(&seen) => Some(by_sections(&seen)?),
        None => by_shape(&seen, lines)?,
    };
    let Some(index) = header else {
        // There is nothing but comments, or a line that cannot be split, which reading it will report.
        let end = seen.last().map_or(0, |last| last.end);
        let unsplit = (end..).map_while(|at| lines.peek(at).ok()?.cloned()).find(|line| !is_empty_row(line));
        if unsplit.is_none()
            && let Some(line) = lines.first_beyond_peek()?
        {
            return Err(Error::new(line, "no header has come by this line; remove the comments above it"));
        }
        let header_line = unsplit.map_or(u64::MAX, |line| line.number);
        return Ok(Layout { delimiter: delimiters[0], header_line, is_in_section: false });
    };
    let header = &seen[index];
    if header.is_ambiguous {
        let cause = "commas and semicolons both split this header; make the first line `sep=,` or `sep=;`";
        return Err(Error::new(header.row.line, cause));
    }
    let is_in_section = seen[..index].iter().any(|line| line.row.is_section());
    Ok(Layout { delimiter: header.delimiter, header_line: header.row.line, is_in_section })
}

/// The header, if the lines so far settle it by a known name.
fn by_names(seen: &[Candidate]) -> Result<Option<usize>, Error> {
    let Some((last, above)) = seen.split_last() else { return Ok(None) };
    if last.starts_with_hash() || starts_with_section(seen) {
        return Ok(None);
    }
    // Many tools put `#` before their header. Only the line below shows whether that is a comment.
    let hashed = above.iter().enumerate().rev().take_while(|(_, line)| line.starts_with_hash());
    let hashed = hashed.filter(|(_, line)| line.known > 0 && !line.row.cells[0].starts_with("##"));
    match hashed.min_by_key(|(_, line)| (line.is_comment(), usize::MAX - line.known)) {
        Some((_, line)) if line.is_comment() && last.known == 0 && last.width() == line.width() => {
            let cause = "only this comment names a known column; if it is the header, remove its `#`";
            return Err(Error::new(line.row.line, cause));
        }
        Some((index, line)) if !line.is_comment() && line.known > last.known => return Ok(Some(index)),
        _ => {}
    }
    // A cell of data may happen to spell one name, but then a row as wide stands right above it.
    let start = seen.iter().rposition(|line| line.follows_blank_line).unwrap_or(0);
    let is_title = |(index, line): (usize, &Candidate)| {
        line.starts_with_hash() || line.width() < last.width() || (index == 0 && line.width() == 1)
    };
    let is_header = last.known > 1 || (last.known == 1 && above.iter().enumerate().skip(start).all(is_title));
    Ok(is_header.then_some(above.len()))
}

fn starts_with_section(seen: &[Candidate]) -> bool {
    seen.iter().find(|line| !line.starts_with_hash()).is_some_and(|line| line.row.is_section())
}

/// The first line of the section that names the most known columns, or of the only section.
fn by_sections(seen: &[Candidate]) -> Result<usize, Error> {
    let is_start = |&index: &usize| seen[index - 1].row.is_section() && !seen[index].row.is_section();
    let starts: Vec<_> = (1..seen.len()).filter(is_start).collect();
    let best = starts.iter().rev().max_by_key(|&&index| seen[index].known);
    best.copied().filter(|&index| seen[index].known > 0 || starts.len() == 1).ok_or_else(|| {
        Error::new(seen[0].row.line, "no [Section] starts with a header that names a known column")
    })
}

/// The first line of several cells that fits the rows below it, if what is above can only be a title.
fn by_shape(seen: &[Candidate], lines: &mut Lines<impl Read>) -> Result<Option<usize>, Error> {
    let Some(first) = first_after_comments(seen)? else { return Ok(None) };
    for (index, header) in seen.iter().enumerate().skip(first) {
        let (above, width) = (&seen[first..index], header.width());
        let is_as_wide = |line: &Candidate| line.delimiter == header.delimiter && line.width() >= width;
        if width == 1 || (index > first && header.is_comment()) || above.iter().any(is_as_wide) {
            continue;
        }
        let below = rows_from(lines, header.end, header.delimiter)?;
        if 2 * below.iter().filter(|row| row.fits(width)).count() < below.len().max(1) {
            continue;
        }
        let is_under_title =
            header.follows_blank_line || above.iter().all(|line| line.is_title_of(header, &below[0]));
        if is_under_title && !is_number(&header.row.cells[0]) {
            return Ok(Some(index));
        } else if header.delimiter == b'\t' && seen[first].row.cells.len() == 1 {
            let cause = "this is a title, which needs a blank line below it, or a header, which needs a name for \
                         every column";
            return Err(Error::new(seen[first].row.line, cause));
        }
        break;
    }
    Ok(Some(first))
}

/// The last of the comments at the top is the header if it is as wide as the next line, and that is data.
fn first_after_comments(seen: &[Candidate]) -> Result<Option<usize>, Error> {
    let is_remark = |line: &Candidate| line.is_comment() || line.row.cells[0].starts_with("# ");
    let Some(first) = seen.iter().position(|line| !is_remark(line)) else {
        return Ok(seen.iter().rposition(|line| !line.is_comment()));
    };
    let (next, Some(remark)) = (&seen[first], seen[..first].last()) else { return Ok(Some(first)) };
    if remark.row.cells[0].starts_with("##")
        || !(next.width()..=next.row.cells.len()).contains(&remark.width())
    {
        return Ok(Some(first));
    }
    match (remark.is_comment(), holds_numbers(&next.row)) {
        (true, false) => Ok(Some(first)),
        (false, true) => Ok(Some(first - 1)),
        // Prose seldom holds tabs.
        (false, false) if remark.delimiter == b'\t' => Ok(Some(first - 1)),
        _ => Err(Error::new(
            remark.row.line,
            "this is a comment or the header; remove the line or its `#`, or declare one of the columns",
        )),
    }
}

impl Candidate {
    /// The first at or after the line with the index `start`, unless no delimiter can split it.
    fn read(
        lines: &mut Lines<impl Read>,
        start: usize,
        delimiters: &[u8],
        names: &HashSet<String>,
    ) -> Result<Option<Self>, Error> {
        let mut at = start;
        loop {
            let mut splits = Vec::new();
            for &delimiter in delimiters {
                if let Some((row, end)) = row_at(lines, at, delimiter)? {
                    let known = row.cells.iter().filter(|cell| names.contains(&loose_name(cell))).count();
                    let has_hash_name = row.cells[0].starts_with('#') && names.contains(&row.cells[0]);
                    let follows_blank_line = at > start;
                    splits.push(Self {
                        row,
                        delimiter,
                        known,
                        has_hash_name,
                        is_ambiguous: false,
                        follows_blank_line,
                        end,
                    });
                }
            }
            if let Some(blank) = splits.iter().find(|split| split.width() == 0) {
                at = blank.end;
                continue;
            }
            splits.sort_by_key(|split| std::cmp::Reverse(split.score()));
            let is_ambiguous =
                matches!(&splits[..], [best, next, ..] if best.score() == next.score() && best.width() > 1);
            return Ok(splits.into_iter().next().map(|best| Self { is_ambiguous, ..best }));
        }
    }

    /// Tabs seldom stand in a name, as commas and semicolons do.
    fn score(&self) -> (usize, bool, usize) {
        (self.known, self.delimiter == b'\t' && self.row.cells.len() > 1, self.row.cells.len())
    }

    fn width(&self) -> usize {
        self.row.extent()
    }

    fn starts_with_hash(&self) -> bool {
        self.row.cells[0].starts_with('#')
    }

    /// `##version=2` and `# made by hand, in May` are comments; `#chrom` and `# of reads,name` may not be.
    fn is_comment(&self) -> bool {
        let is_prose = |cell: &String| cell.is_empty() || cell.starts_with(' ');
        let first = &self.row.cells[0];
        let is_spaced = first.starts_with("# ") || first == "#" && self.width() == 1;
        first.starts_with("##")
            || (is_spaced && !self.has_hash_name && self.row.cells[1..].iter().all(is_prose))
    }

    /// Whether this line is a title, though no blank line sets it apart from `header`.
    fn is_title_of(&self, header: &Self, first_row: &Row) -> bool {
        let is_words = !holds_numbers(&header.row);
        let is_phrase = self.row.cells[0].trim().contains(' ');
        // With delimiters it may be a header that lacks names. With none, it may head one column
        // whose cells hold semicolons.
        let is_no_header = match self.row.cells.len() {
            1 => header.delimiter != b';',
            _ => is_words && header.width() > 2,
        };
        self.starts_with_hash()
            || (self.width() == 1 && ((is_words && holds_numbers(first_row)) || (is_phrase && is_no_header)))
    }
}

/// The row that starts at the line with the index `start`, and the index after it.
fn row_at(lines: &mut Lines<impl Read>, start: usize, delimiter: u8) -> Result<Option<(Row, usize)>, Error> {
    let (mut end, mut unreadable) = (start, None);
    let mut ahead = std::iter::from_fn(|| {
        end += 1;
        lines.peek(end - 1).map_err(|error| unreadable = Some(error)).ok()?.cloned().map(Ok)
    });
    let row = read_row(&mut ahead, delimiter, Padding::Kept).ok().flatten();
    unreadable.map_or(Ok(row.map(|(row, _)| (row, end))), Err)
}

/// The rows that are not blank, as far as they can be read ahead.
fn rows_from(lines: &mut Lines<impl Read>, mut at: usize, delimiter: u8) -> Result<Vec<Row>, Error> {
    let mut rows = Vec::new();
    while let Some((row, end)) = row_at(lines, at, delimiter)? {
        rows.extend(Some(row).filter(|row| row.extent() > 0));
        at = end;
    }
    Ok(rows)
}

/// The delimiter that splits the first row into the hinted columns.
pub(crate) fn find_without_header(lines: &mut Lines<impl Read>, hints: Hints<'_>) -> Result<u8, Error> {
    let delimiters = delimiters(lines, hints)?;
    let mut first = 0;
    while lines.peek(first)?.is_some_and(|line| is_blank(&line.text)) {
        first += 1;
    }
    for &delimiter in &delimiters {
        if row_at(lines, first, delimiter)?.is_some_and(|(row, _)| row.fits(hints.columns.len())) {
            return Ok(delimiter);
        }
    }
    Ok(delimiters[0])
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

fn is_empty_row(line: &Line) -> bool {
    line.text.bytes().all(|byte| byte.is_ascii_whitespace() || DELIMITERS.contains(&byte))
}

fn is_number(cell: &str) -> bool {
    cell.trim().replace(',', ".").parse::<f64>().is_ok()
}

fn holds_numbers(row: &Row) -> bool {
    let is_missing = |cell: &str| MISSING_NUMBERS.iter().any(|word| word.eq_ignore_ascii_case(cell.trim()));
    row.cells.iter().any(|cell| is_number(cell) || is_missing(cell))
}
