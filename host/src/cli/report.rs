//! Errors and remarks on stderr, and the exit status for each kind of error.
//!
//! Messages quote data, and stderr often reaches a terminal through a pipe. So control characters
//! are escaped here, wherever stderr leads.

use std::fmt::Display;
use std::io::{self, Write};

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use anstyle::Style;
use serde_json::json;
use stevo::{Error, ErrorKind, Failure, printable};

pub fn status(error: &Error) -> u8 {
    match error.kind() {
        ErrorKind::Task => 1,
        ErrorKind::Request => 2,
        ErrorKind::Cancelled => 130,
        _ => 3,
    }
}

/// What `run --json` prints for a failure.
pub fn as_json(error: &Error) -> serde_json::Value {
    let kind = error.failure().map(Failure::name).unwrap_or(match error.kind() {
        ErrorKind::Request => "request",
        ErrorKind::Task => "task",
        ErrorKind::Engine => "engine",
        ErrorKind::Plugin => "plugin",
        ErrorKind::Cancelled => "interrupted",
        _ => "system",
    });
    let exit_code = if let Some(Failure::Exit(code)) = error.failure() { Some(code) } else { None };
    json!({"error": {"kind": kind, "message": error.message(), "exit_code": exit_code, "run": error.run()}})
}

pub fn error(error: &Error) {
    let mut group = Group::with_title(Level::ERROR.primary_title(printable(error.message())));
    if let Some(place) = error.location() {
        let shifted = |offset| printable(&place.text[..place.text.floor_char_boundary(offset)]).len();
        let span = shifted(place.span.start)..shifted(place.span.end);
        let snippet =
            Snippet::source(printable(&place.text)).line_start(place.line).path(printable(&place.file));
        group = group.element(snippet.annotation(AnnotationKind::Primary.span(span)));
    }
    let notes = error.notes().iter().map(|note| Level::NOTE.message(printable(note)));
    let hints = error.hints().iter().map(|hint| Level::HELP.message(printable(hint)));
    write_line(Renderer::styled().render(&[group.elements(notes.chain(hints))]));
}

pub fn line(text: impl Display) {
    styled_line(Style::new(), text);
}

pub fn styled_line(style: Style, text: impl Display) {
    write_line(format!("{style}{}{style:#}", printable(&text.to_string())));
}

/// Styles are dropped unless stderr is a terminal. A closed stderr is no reason to stop.
fn write_line(text: String) {
    let _ = anstream::stderr().write_all((text + "\n").as_bytes());
}

/// Stderr for `tracing`, which hands over one whole line in each write.
pub struct TraceLines;

impl Write for TraceLines {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        line(String::from_utf8_lossy(bytes).trim_end_matches('\n'));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
