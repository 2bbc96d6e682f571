//! Errors and remarks on stderr, and the exit status for each kind of error.

use std::io::Write;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use stevo::{Error, ErrorKind};

pub fn status(error: &Error) -> u8 {
    match error.kind() {
        ErrorKind::Task => 1,
        ErrorKind::Request => 2,
        ErrorKind::Cancelled => 130,
        _ => 3,
    }
}

pub fn error(error: &Error) {
    let mut group = Group::with_title(Level::ERROR.primary_title(error.message()));
    if let Some(place) = error.location() {
        let snippet = Snippet::source(&place.text).line_start(place.line).path(&place.file);
        group = group.element(snippet.annotation(AnnotationKind::Primary.span(place.span.clone())));
    }
    let notes = error.notes().iter().map(|note| Level::NOTE.message(note));
    let hints = error.hints().iter().map(|hint| Level::HELP.message(hint));
    line(Renderer::styled().render(&[group.elements(notes.chain(hints))]));
}

/// Styles are dropped unless stderr is a terminal. A closed stderr is no reason to stop.
pub fn line(text: impl std::fmt::Display) {
    let _ = anstream::stderr().write_all(format!("{text}\n").as_bytes());
}
