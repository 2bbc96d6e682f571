//! Finds the placeholders in an argument.

use common::names;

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

/// Splits an argument in one pass. Whatever is no placeholder is text, other `{{…}}` included.
pub fn segments(argument: &str) -> Result<Vec<Segment<'_>>, String> {
    let mut segments = Vec::new();
    let mut text_start = 0;
    // Every brace is tried, since `{{{.inputs.x}}}` is a placeholder between two braces.
    for (start, _) in argument.match_indices('{') {
        let Some((side, body, rest)) = recognise(&argument[start..]) else { continue };
        if start > text_start {
            segments.push(Segment::Text(&argument[text_start..start]));
        }
        segments.push(Segment::Placeholder(Placeholder::parse(side, body)?));
        text_start = argument.len() - rest.len();
    }
    if text_start < argument.len() {
        segments.push(Segment::Text(&argument[text_start..]));
    }
    Ok(segments)
}

/// If `text` starts with a placeholder: its side, its name with any filters, and what follows it.
///
/// As on a cluster, the keyword may start with `.` or `$`, be in any case and be padded.
fn recognise(text: &str) -> Option<(Side, &str, &str)> {
    let text = text.strip_prefix("{{")?.trim_ascii_start().strip_prefix(['.', '$'])?;
    let after = |keyword: &str| {
        let (head, rest) = text.split_at_checked(keyword.len())?;
        head.eq_ignore_ascii_case(keyword).then_some(rest)
    };
    let (side, text) = match after("inputs.") {
        Some(rest) => (Side::Inputs, rest),
        None => (Side::Outputs, after("outputs.")?),
    };
    let (body, rest) = text.split_at(text.find(['{', '}'])?);
    let name = body.split('|').next()?.trim_ascii_end();
    let is_name = !name.is_empty() && !name.contains(|c: char| c.is_ascii_whitespace());
    Some((side, body, rest.strip_prefix("}}")?)).filter(|_| is_name)
}

impl<'a> Placeholder<'a> {
    fn parse(side: Side, body: &'a str) -> Result<Self, String> {
        let mut words = body.split('|').map(str::trim_ascii);
        let name = words.next().unwrap_or_default();
        let mut placeholder = Self { side, name, path: false, splice: Splice::Value };
        for filter in words {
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
