//! Collects a render as arguments, keeping the author's text apart from values.
//!
//! Nothing in the text marks a value, so no value can forge a mark. Jinja passes every expression
//! through the formatter, and writes the author's text directly. What a macro or a `set` block
//! prints never reaches the writer: it becomes a string, which is a value when printed in its turn.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::{io, mem};

use minijinja::{Error, Output, Value};
use stevo_plugin::{Argument, Piece};

use crate::command::BOUNDARY;
use crate::printing::{self, Splice};

/// Shared by the formatter, the writer and the variables.
#[derive(Clone, Debug, Default)]
pub struct Recorder(Arc<Mutex<State>>);

#[derive(Debug, Default)]
struct State {
    finished: Vec<Argument>,
    current: Argument,
    /// While the formatter writes, what its text stands for.
    printing: Option<Vec<Piece>>,
    /// The field that the template last looked up.
    last_used: String,
    /// The fields that hold each string.
    holders: HashMap<String, Vec<String>>,
}

impl Recorder {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().expect("a render has one thread")
    }

    pub fn holds(&self, field: &str, text: &str) {
        self.state().holders.entry(text.to_owned()).or_default().push(field.to_owned());
    }

    pub fn uses(&self, field: &str) {
        field.clone_into(&mut self.state().last_used);
    }

    /// The field that `text` most likely came from. It is only for messages.
    fn source_of(&self, text: &str) -> String {
        let state = self.state();
        let holders = state.holders.get(text).filter(|holders| !holders.contains(&state.last_used));
        holders.and_then(|holders| holders.first()).unwrap_or(&state.last_used).clone()
    }

    /// The formatter.
    pub fn print(&self, output: &mut Output, value: &Value) -> Result<(), Error> {
        // Only `{{ a if b }}` gets this far undefined, and it means to print nothing.
        if value.is_undefined() {
            return Ok(());
        }
        let words = printing::words(value)?;
        let text = words.join(" ");
        if text.contains(BOUNDARY) {
            return Err(printing::refusal(
                "this holds a NUL character, or comes from a macro or a `set` block that spans arguments",
            ));
        }
        let name = self.source_of(words.first().unwrap_or(&text));
        let pieces = match value.downcast_object_ref() {
            Some(Splice::Raw(_)) => vec![Piece::Text(text.clone())],
            Some(Splice::Quote(words)) => {
                let quoted =
                    words.iter().map(|word| Piece::Quoted { name: name.clone(), text: word.clone() });
                quoted.flat_map(|piece| [Piece::Text(" ".to_owned()), piece]).skip(1).collect()
            }
            None if printing::is_list(value) => vec![Piece::Words { name, items: words }],
            None => vec![Piece::Value { name, text: text.clone() }],
        };
        self.state().printing = Some(pieces);
        let written = output.write_str(&text);
        self.state().printing = None;
        Ok(written?)
    }

    pub fn finish(&self) -> Vec<Argument> {
        let mut state = self.state();
        state.end_argument();
        mem::take(&mut state.finished)
    }
}

impl State {
    fn end_argument(&mut self) {
        if !self.current.is_empty() {
            self.finished.push(mem::take(&mut self.current));
        }
    }

    fn add_authors_text(&mut self, text: &str) {
        for (index, part) in text.split(BOUNDARY).enumerate() {
            if index > 0 {
                self.end_argument();
            }
            if !part.is_empty() {
                self.current.push(Piece::Text(part.to_owned()));
            }
        }
    }
}

impl io::Write for Recorder {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let state = &mut *self.state();
        match &mut state.printing {
            Some(pieces) => state.current.append(pieces),
            None => state.add_authors_text(&String::from_utf8_lossy(bytes)),
        }
        Ok(bytes.len())
    }

    /// The default passes over an empty write, but an empty value is still a word.
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.write(bytes).map(drop)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
