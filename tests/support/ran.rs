//! A command that has ended, and claims about how.

use std::fmt;
use std::io::Write;
use std::process::{Child, Command, Stdio};

use serde_json::Value as Json;

pub struct Ran {
    /// None if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        Self::wait(Self::spawn(command))
    }

    pub fn with_stdin(command: &mut Command, input: impl AsRef<[u8]>) -> Self {
        let mut child = Self::spawn(command.stdin(Stdio::piped()));
        let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref().to_vec());
        std::thread::spawn(move || stdin.write_all(&input));
        Self::wait(child)
    }

    /// Starts a command for [`wait`](Self::wait).
    pub fn spawn(command: &mut Command) -> Child {
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    pub fn wait(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    /// Claims the exit status, and that stderr holds each of `words`.
    #[track_caller]
    pub fn exits(&self, code: i32, words: &[&str]) -> &Self {
        assert_eq!(self.code, Some(code), "{self}");
        for word in words {
            assert!(self.stderr.contains(word), "stderr lacks {word:?}\n{self}");
        }
        self
    }

    #[track_caller]
    pub fn ok(&self) -> &Self {
        self.exits(0, &[])
    }

    /// The same as [`exits`](Self::exits), and that no result was printed.
    #[track_caller]
    pub fn fails(&self, code: i32, words: &[&str]) -> &Self {
        assert_eq!(self.exits(code, words).stdout, "", "{self}");
        self
    }

    /// The result of a command that succeeded.
    #[track_caller]
    pub fn json(&self) -> Json {
        serde_json::from_str(&self.ok().stdout).unwrap_or_else(|error| panic!("{error}\n{self}"))
    }
}

impl fmt::Display for Ran {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let end = |text: &'_ str| text[text.ceil_char_boundary(text.len().saturating_sub(4000))..].to_owned();
        write!(f, "exit: {:?}\nstdout: {}\nstderr: {}", self.code, end(&self.stdout), end(&self.stderr))
    }
}
