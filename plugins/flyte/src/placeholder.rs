//! The placeholders that this renderer fills, with their filters read.

use common::names;
use stevo_syntax::placeholder::{Meaning, placeholders};

pub enum Segment<'a> {
    Text(&'a str),
    Placeholder(Placeholder<'a>),
}

pub struct Placeholder<'a> {
    pub side: Side,
    pub name: &'a str,
    /// Whether it has the filter `path`.
    pub path: bool,
    pub splice: Splice,
}

#[derive(Clone, Copy)]
pub enum Side {
    Inputs,
    Outputs,
}

/// How a placeholder's text goes into its argument.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Splice {
    Value,
    Quote,
    Raw,
}

/// Splits an argument in one pass. A keyword that only a cluster knows stays text.
pub fn segments(argument: &str) -> Result<Vec<Segment<'_>>, String> {
    let mut segments = Vec::new();
    let mut text_start = 0;
    for found in placeholders(argument) {
        let (side, name) = match found.meaning {
            Meaning::Input(name) => (Side::Inputs, name),
            Meaning::Output(name) => (Side::Outputs, name),
            Meaning::Keyword => continue,
        };
        if found.start > text_start {
            segments.push(Segment::Text(&argument[text_start..found.start]));
        }
        segments.push(Segment::Placeholder(Placeholder::new(side, name, found.filters)?));
        text_start = found.end();
    }
    if text_start < argument.len() {
        segments.push(Segment::Text(&argument[text_start..]));
    }
    Ok(segments)
}

impl<'a> Placeholder<'a> {
    fn new(side: Side, name: &'a str, filters: Option<&str>) -> Result<Self, String> {
        let mut placeholder = Self { side, name, path: false, splice: Splice::Value };
        for filter in filters.into_iter().flat_map(|filters| filters.split('|')).map(str::trim_ascii) {
            let was_finished = placeholder.splice != Splice::Value;
            match filter {
                "path" => placeholder.path = true,
                "quote" => placeholder.splice = Splice::Quote,
                "raw" => placeholder.splice = Splice::Raw,
                _ => return Err(names::unknown("filter", filter, ["path", "quote", "raw"])),
            }
            if was_finished {
                return Err(format!(
                    "`{filter}` comes too late for `{name}`: `quote` or `raw` is the last filter"
                ));
            }
        }
        Ok(placeholder)
    }
}
