//! Joins rendered pieces into arguments, so that every value stays text.
//!
//! The argument list is read as the programs in it will read it. A value in a shell script is
//! quoted for its spot. Where no quoting is sure, a value passes only if it is harmless there.

mod code;
mod programs;
mod sed;
mod shell;
mod values;
mod words;

pub(crate) use shell::{HiddenFailure, hidden_failure};
use values::{FROM_FILE, Unit, Values, Word, check_total};
pub use words::{command_line, shell_quote};

use crate::error::{Error, Result};
use crate::limits::ARGUMENT_BYTES;
use stevo_plugin::Piece;

/// The arguments as text. `entrypoint` is what will come before them, and is not in the result.
pub(crate) fn join(entrypoint: &[String], arguments: &[Vec<Piece>]) -> Result<Vec<String>> {
    let mut values = Values::default();
    let mut words: Vec<Word> = entrypoint.iter().map(|text| text.chars().map(Unit::Char).collect()).collect();
    let mut total = 0;
    for pieces in arguments {
        total += pieces.iter().map(size).sum::<usize>() + 1;
        check_total(total)?;
        words.push(values.word(pieces));
    }
    if !values.is_empty() {
        values.allow_reading(total + words.iter().map(Vec::len).sum::<usize>());
        programs::inspect(&words, &mut values, programs::Caller::Engine);
    }
    if values.is_over_budget() {
        return Err(Error::request(
            "the command nests too many scripts and programs for its values to be quoted",
        )
        .hint(FROM_FILE));
    }

    let mut argv = Vec::new();
    for word in &words[entrypoint.len()..] {
        argv.extend(values.spell(word)?);
        check_total(argv.len())?;
    }
    check_total(argv.iter().map(|argument| argument.len() + 1).sum())?;
    if argv.iter().any(|argument| argument.contains('\0')) {
        return Err(Error::request("an argument would hold a NUL character").hint(FROM_FILE));
    }
    if argv.iter().any(|argument| argument.len() > ARGUMENT_BYTES) {
        return Err(Error::request("an argument is longer than Linux's limit of 128Ki").hint(FROM_FILE));
    }
    Ok(argv)
}

fn size(piece: &Piece) -> usize {
    match piece {
        Piece::Text(text) | Piece::Value { text, .. } | Piece::Quoted { text, .. } => text.len(),
        Piece::Words { items, .. } => items.iter().map(|item| item.len() + 1).sum(),
    }
}

#[cfg(test)]
mod tests;
