//! `wordcount FILE WORD OUT` writes to OUT how often WORD occurs in FILE, as `grep -oF | wc -l` counts.
//!
//! It is an ordinary Rust program. Built for `wasm32-wasip2`, it is a task that needs no container.

use std::fs::{self, File};
use std::io::{self, Read};
use std::process::ExitCode;

#[cfg(test)]
mod tests;

const CHUNK_BYTES: u64 = 64 * 1024;

fn main() -> ExitCode {
    match run(&std::env::args().skip(1).collect::<Vec<_>>()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(message) => {
            eprintln!("wordcount: {message}");
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: &[String]) -> Result<(), String> {
    let [file, word, out] = arguments else { return Err("usage: wordcount FILE WORD OUT".to_owned()) };
    if word.is_empty() {
        return Err("the word is empty".to_owned());
    }
    let hits = File::open(file).and_then(|text| count(text, word.as_bytes()));
    let hits = hits.map_err(|error| format!("cannot read {file}: {error}"))?;
    fs::write(out, format!("{hits}\n")).map_err(|error| format!("cannot write {out}: {error}"))
}

/// Counts the occurrences that do not overlap.
fn count(mut text: impl Read, word: &[u8]) -> io::Result<u64> {
    let (mut hits, mut window) = (0, Vec::new());
    while text.by_ref().take(CHUNK_BYTES).read_to_end(&mut window)? > 0 {
        let mut at = 0;
        while at + word.len() <= window.len() {
            let is_hit = window[at] == word[0] && window[at..].starts_with(word);
            hits += u64::from(is_hit);
            at += if is_hit { word.len() } else { 1 };
        }
        // What is left may be the start of an occurrence.
        window.drain(..at);
    }
    Ok(hits)
}
