//! The one error type, and the kinds that callers branch on.

use std::fmt;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

/// A result whose error is an [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Whose fault an [`Error`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The task file, an input or an option is wrong. Nothing was started.
    Request,
    /// The task ran and failed: by its exit code, out of memory, out of time, or with a bad output.
    Task,
    /// The engine could not be reached, or broke.
    Engine,
    /// A plugin trapped, passed a limit or gave malformed data.
    Plugin,
    /// This machine refused something, as a full disk does.
    System,
    /// The caller cancelled the work.
    Cancelled,
}

/// How a task that ran has failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Failure {
    /// It exited with this code.
    Exit(i64),
    /// It, or a process of its own, was killed for its memory.
    OutOfMemory,
    /// It passed its time limit.
    Timeout,
}

impl Failure {
    /// `exit`, `out-of-memory` or `timeout`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Exit(_) => "exit",
            Self::OutOfMemory => "out-of-memory",
            Self::Timeout => "timeout",
        }
    }
}

/// What went wrong, where, and what to do about it.
#[derive(Clone, Debug)]
pub struct Error(Box<Report>);

#[derive(Clone, Debug)]
struct Report {
    kind: ErrorKind,
    message: String,
    location: Option<Location>,
    notes: Vec<String>,
    hints: Vec<String>,
    failure: Option<Failure>,
    run: Option<String>,
    cause: Option<Arc<anyhow::Error>>,
}

/// A place in a file that the caller wrote.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Location {
    /// The file, as the caller named it.
    pub file: String,
    /// The line's number, from 1.
    pub line: usize,
    /// The line itself.
    pub text: String,
    /// The bytes of `text` that are at fault.
    pub span: Range<usize>,
}

impl Error {
    /// An error that says `message`.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let (message, notes, hints) = (message.into(), Vec::new(), Vec::new());
        Self(Box::new(Report {
            kind,
            message,
            location: None,
            notes,
            hints,
            failure: None,
            run: None,
            cause: None,
        }))
    }

    /// An error of kind [`ErrorKind::Request`].
    pub fn request(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Request, message)
    }

    pub(crate) fn task(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Task, message)
    }

    pub(crate) fn engine(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Engine, message)
    }

    pub(crate) fn plugin(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Plugin, message)
    }

    pub(crate) fn cancelled() -> Self {
        Self::new(ErrorKind::Cancelled, "interrupted")
    }

    /// Whose fault it is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// How the task failed, if it was by its exit code, its memory or its time.
    pub fn failure(&self) -> Option<Failure> {
        self.0.failure
    }

    /// The id of the run that ended so, for an error of [`Plan::run`](crate::Plan::run) that has a record.
    pub fn run(&self) -> Option<&str> {
        self.0.run.as_deref()
    }

    /// Names the run that it ended.
    #[must_use]
    pub fn in_run(mut self, run: &str) -> Self {
        self.0.run = Some(run.to_owned());
        self
    }

    pub(crate) fn failed(failure: Failure, message: impl Into<String>) -> Self {
        let mut error = Self::task(message);
        error.0.failure = Some(failure);
        error
    }

    /// Keeps the error of a lower layer as this one's [`source`](std::error::Error::source).
    #[must_use]
    pub(crate) fn caused_by(mut self, cause: impl Into<anyhow::Error>) -> Self {
        self.0.cause = Some(Arc::new(cause.into()));
        self
    }

    /// The cause, without its notes and hints.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The place at fault, if it is in a file.
    pub fn location(&self) -> Option<&Location> {
        self.0.location.as_ref()
    }

    /// Evidence, such as the end of a task's stderr and where its log is.
    pub fn notes(&self) -> &[String] {
        &self.0.notes
    }

    /// Ways out.
    pub fn hints(&self) -> &[String] {
        &self.0.hints
    }

    /// Adds a way out.
    #[must_use]
    pub fn hint(self, hint: impl Into<String>) -> Self {
        self.maybe_hint(Some(hint.into()))
    }

    #[must_use]
    pub(crate) fn maybe_hint(mut self, hint: Option<String>) -> Self {
        self.0.hints.extend(hint);
        self
    }

    /// Adds evidence.
    #[must_use]
    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.0.notes.push(note.into());
        self
    }

    /// Puts `subject` before the message.
    #[must_use]
    pub fn about(mut self, subject: impl fmt::Display) -> Self {
        if self.kind() != ErrorKind::Cancelled {
            self.0.message = format!("{subject}: {}", self.0.message);
        }
        self
    }

    #[must_use]
    pub(crate) fn at(mut self, location: Option<Location>) -> Self {
        self.0.location = self.0.location.take().or(location);
        self
    }

    /// The same error as another kind, if it is of kind `from`.
    #[must_use]
    pub(crate) fn recast(mut self, from: ErrorKind, to: ErrorKind) -> Self {
        if self.0.kind == from {
            self.0.kind = to;
        }
        self
    }

    /// The same error with `rewrite` applied to all its wording.
    #[must_use]
    pub(crate) fn reworded(mut self, rewrite: impl Fn(&str) -> String) -> Self {
        let report = &mut *self.0;
        for text in report.notes.iter_mut().chain(&mut report.hints).chain([&mut report.message]) {
            let rewritten = rewrite(text);
            if rewritten != *text {
                // The cause would still say what was taken out.
                (*text, report.cause) = (rewritten, None);
            }
        }
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = self.location().map(|Location { file, line, .. }| format!("{file}:{line}: "));
        let mut text = place.unwrap_or_default() + self.message();
        text.extend(self.notes().iter().map(|note| format!("\nnote: {note}")));
        text.extend(self.hints().iter().map(|hint| format!("\nhelp: {hint}")));
        // It may hold others' words, and an embedder may print it to a terminal.
        f.write_str(&crate::wording::printable(&text))
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.cause.as_deref().map(AsRef::as_ref)
    }
}

/// Words a failed operation on a file.
pub(crate) trait OnPath<T> {
    /// An [`ErrorKind::System`] that says ``cannot {verb} `{path}` `` and why.
    fn on_path(self, verb: &str, path: &Path) -> Result<T>;

    /// The same for a path that the caller gave, which makes it an [`ErrorKind::Request`].
    fn on_given_path(self, verb: &str, path: &Path) -> Result<T>
    where
        Self: Sized,
    {
        self.on_path(verb, path).map_err(|error| error.recast(ErrorKind::System, ErrorKind::Request))
    }
}

impl<T, E: Into<anyhow::Error>> OnPath<T> for Result<T, E> {
    fn on_path(self, verb: &str, path: &Path) -> Result<T> {
        self.map_err(|cause| {
            let cause: anyhow::Error = cause.into();
            Error::new(ErrorKind::System, format!("cannot {verb} `{}`: {cause}", path.display()))
                .caused_by(cause)
        })
    }
}
