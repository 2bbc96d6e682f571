//! Hides the values of secrets in text and in streams.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use memchr::memmem;
use serde::Serialize;

use crate::error::{Error, OnPath, Result};
use crate::event::{Event, Observer};
use crate::files::Tree;

const HIDDEN: &[u8] = b"***";
/// Shorter lines of a long secret, such as a lone `}`, give nothing away.
const LEAST_LINE_BYTES: usize = 8;

/// As it is, and as JSON and CSV write it inside quotes.
fn spellings(secret: &[u8]) -> BTreeSet<Vec<u8>> {
    let escaped = str::from_utf8(secret).into_iter().flat_map(|text| {
        let json = serde_json::Value::from(text).to_string();
        [json[1..json.len() - 1].into(), text.replace('"', "\"\"").into()]
    });
    escaped.chain([secret.to_vec()]).collect()
}

#[derive(Clone, Default)]
pub(crate) struct Mask(Arc<[Vec<u8>]>);

impl Mask {
    /// Hides each secret whole and line by line, since tools often indent or prefix what they print.
    pub fn new<'a>(secrets: impl Iterator<Item = &'a [u8]>) -> Self {
        let patterns =
            secrets.map(<[u8]>::trim_ascii).filter(|secret| !secret.is_empty()).flat_map(|secret| {
                let lines = secret.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii);
                lines.filter(|line| (LEAST_LINE_BYTES..secret.len()).contains(&line.len())).chain([secret])
            });
        Self(patterns.flat_map(spellings).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn text(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.bytes(text.as_bytes())).into_owned()
    }

    pub fn error(&self, error: Error) -> Error {
        error.reworded(|text| self.message(text))
    }

    /// An observer that hides secrets in each event before `observer` sees it.
    pub fn observer(&self, observer: &Observer) -> Observer {
        if self.is_empty() || !observer.is_listening() {
            return observer.clone();
        }
        let (mask, observer) = (self.clone(), observer.clone());
        Observer::with_calls(move |call, event| {
            let observer = observer.for_call(call);
            match event {
                Event::Command(argv) => {
                    observer.notify(Event::Command(&Vec::from_iter(argv.iter().map(|word| mask.text(word)))));
                }
                Event::Notice(text) => observer.notice(mask.message(text)),
                Event::Retrying { attempt, delay, error } => {
                    observer.notify(Event::Retrying { attempt, delay, error: &mask.error(error.clone()) });
                }
                other => observer.notify(other),
            }
        })
    }

    /// `value` as JSON, with secrets hidden in the fields that hold the caller's data. It goes field
    /// by field, since a short secret could also be part of an id, a hash or a date.
    pub fn stored_json(&self, value: &impl Serialize, fields: &[&str]) -> serde_json::Result<Vec<u8>> {
        if self.is_empty() {
            return serde_json::to_vec(value);
        }
        let mut json = serde_json::to_value(value)?;
        for field in fields {
            if let Some(part) = json.pointer_mut(field) {
                self.json(part);
            }
        }
        serde_json::to_vec(&json)
    }

    /// For stevo's own words, which may have cut a secret short at `…`.
    pub fn message(&self, text: &str) -> String {
        let hide_end = |piece: &str| {
            let Some(shown) = piece.strip_suffix('…').map(|cut| cut.strip_suffix('"').unwrap_or(cut))
            else {
                return piece.to_owned();
            };
            match shown.get(..self.unfinished_from(shown.as_bytes())) {
                Some(before) if before.len() < shown.len() => format!("{before}***{}", &piece[shown.len()..]),
                _ => piece.to_owned(),
            }
        };
        self.text(text).split_inclusive('…').map(hide_end).collect()
    }

    pub fn bytes(&self, bytes: &[u8]) -> Vec<u8> {
        let mut stream = self.stream();
        [stream.push(bytes).into_owned(), stream.finish()].concat()
    }

    /// Hides secrets in every string and number of `value`, and says whether there were any.
    pub fn json(&self, value: &mut serde_json::Value) -> bool {
        use serde_json::Value;
        let text = match value {
            _ if self.is_empty() => return false,
            Value::Array(items) => {
                return items.iter_mut().filter_map(|item| self.json(item).then_some(())).count() > 0;
            }
            Value::Object(map) => {
                let mut found = false;
                for (key, mut item) in std::mem::take(map) {
                    let hidden = self.text(&key);
                    found |= self.json(&mut item) | (hidden != key);
                    map.insert(hidden, item);
                }
                return found;
            }
            Value::String(text) => text.clone(),
            Value::Number(number) => number.to_string(),
            Value::Null | Value::Bool(_) => return false,
        };
        let hidden = self.text(&text);
        let found = hidden != text;
        if found {
            *value = Value::String(hidden);
        }
        found
    }

    /// Whether a secret is in any name or file of `tree`.
    pub fn is_in(&self, tree: &Tree) -> Result<bool> {
        if self.is_empty() {
            return Ok(false);
        }
        if let Some(entries) = tree.entries() {
            for (name, entry) in entries {
                if !self.matches(name.as_encoded_bytes()).is_empty() || self.is_in(entry)? {
                    return Ok(true);
                }
            }
            return Ok(false);
        }
        let (mut content, mut stream, mut buffer) = (tree.open()?, self.stream(), vec![0; 64 << 10]);
        while let (false, length @ 1..) =
            (stream.found, content.read(&mut buffer).on_path("read", "a result".as_ref())?)
        {
            stream.push(&buffer[..length]);
        }
        stream.finish();
        Ok(stream.found)
    }

    pub fn stream(&self) -> MaskedStream {
        MaskedStream { mask: self.clone(), held: Vec::new(), hidden: 0, found: false }
    }

    /// Where the first thing starts that the next bytes could complete into a secret.
    fn unfinished_from(&self, bytes: &[u8]) -> usize {
        let starts = self.0.iter().filter_map(|secret| {
            let from = bytes.len().saturating_sub(secret.len() - 1);
            let mut candidates = memchr::memchr_iter(secret[0], &bytes[from..]).map(|at| from + at);
            candidates.find(|&at| secret.starts_with(&bytes[at..]))
        });
        starts.min().unwrap_or(bytes.len())
    }

    fn matches(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        let matches =
            self.0.iter().flat_map(|secret| memmem::find_iter(bytes, secret).map(|at| at..at + secret.len()));
        let mut matches: Vec<_> = matches.collect();
        matches.sort_by_key(|range| range.start);
        matches
    }
}

/// Masks a stream that arrives in pieces, holding back only what may be the start of a secret.
pub(crate) struct MaskedStream {
    mask: Mask,
    held: Vec<u8>,
    /// How many of the held bytes belong to a secret that was already replaced.
    hidden: usize,
    found: bool,
}

impl MaskedStream {
    pub fn push<'a>(&mut self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        if self.mask.is_empty() {
            return bytes.into();
        }
        self.held.extend(bytes);
        self.release(self.mask.unfinished_from(&self.held)).into()
    }

    pub fn finish(&mut self) -> Vec<u8> {
        self.release(self.held.len())
    }

    fn release(&mut self, end: usize) -> Vec<u8> {
        let mut shown = Vec::new();
        let mut at = self.hidden;
        for secret in self.mask.matches(&self.held).into_iter().filter(|secret| secret.start < end) {
            if secret.start >= at {
                shown.extend([&self.held[at..secret.start], HIDDEN].concat());
            }
            at = at.max(secret.end);
            self.found = true;
        }
        shown.extend(&self.held[at.min(end)..end]);
        self.hidden = at.saturating_sub(end);
        self.held.drain(..end);
        shown
    }
}

#[cfg(test)]
mod tests {
    use super::Mask;

    #[test]
    fn a_secret_is_hidden_wherever_the_stream_is_cut() {
        let mask = Mask::new([&b"hunter2\n"[..], b"er2000", b"first line\n  second line"].into_iter());
        let text = b"a hunter2, hunter2000, hunt; > second line hun";
        for size in 1..text.len() {
            let mut stream = mask.stream();
            let mut shown: Vec<u8> =
                text.chunks(size).flat_map(|chunk| stream.push(chunk).into_owned()).collect();
            shown.extend(stream.finish());
            assert_eq!(String::from_utf8(shown).unwrap(), "a ***, ***, hunt; > *** hun", "pieces of {size}");
        }
    }
}
