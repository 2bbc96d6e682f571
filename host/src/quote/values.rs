//! The values in a command, and what has been decided about each.

use std::borrow::Cow;
use std::ops::Range;

use super::words::{for_double_quotes, is_plain, shell_quote, single_quoted};
use crate::error::{Error, Result};
use crate::limits::COMMAND_BYTES;
use crate::wording::{self, quoted};
use stevo_plugin::Piece;

/// How many times over a command may be read.
const MAX_READINGS: usize = 64;

pub(super) const FROM_FILE: &str = "read the value from its file in the input folder instead";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Unit {
    Char(char),
    /// By its index in [`Values`].
    Value(usize),
    /// What a shell will expand, with the values that stand inside the expansion.
    Expansion(Range<usize>),
}

pub(super) type Word = Vec<Unit>;

/// How a shell reads the spot where a value stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Spot {
    /// `fragile` is where even plain text would change meaning, as `2` does before `>`.
    Bare {
        fragile: bool,
        whole_word: bool,
    },
    Single,
    /// After `$name`, a value would lengthen the name.
    Double {
        after_name: bool,
    },
}

struct Substitution {
    name: String,
    /// For a list, its items joined by spaces.
    text: String,
    items: Option<Vec<String>>,
    /// The author asked for shell quoting, and so answers for what reads it.
    is_quoted: bool,
    spot: Option<Spot>,
    /// Where it stands, if it could become code there.
    hazard: Option<&'static str>,
}

#[derive(Default)]
pub(super) struct Values {
    all: Vec<Substitution>,
    /// How much more the scanners may read, which is below zero once they have given up.
    budget: isize,
}

/// How many units close a string, if all that follows reads the same whether or not it was one.
pub(super) fn inert_string(rest: &[Unit], quote: char) -> Option<usize> {
    let is_inert = |unit: &Unit| matches!(unit, Unit::Char(c) if !"'\"`\\$@#{}[]()\n".contains(*c));
    let length = rest.iter().position(|unit| !is_inert(unit))?;
    (rest[length] == Unit::Char(quote)).then_some(length + 1)
}

pub(super) fn check_total(bytes: usize) -> Result<()> {
    if bytes <= COMMAND_BYTES {
        return Ok(());
    }
    let limit = wording::size(COMMAND_BYTES as u64);
    Err(Error::request(format!("the command is longer than the limit of {limit}")).hint(FROM_FILE))
}

impl Substitution {
    fn spelt_for(&self, spot: Spot) -> Cow<'_, str> {
        let text = &*self.text;
        match (spot, &self.items) {
            (Spot::Bare { .. }, Some(items)) => {
                items.iter().map(|item| shell_quote(item)).collect::<Vec<_>>().join(" ").into()
            }
            (Spot::Bare { fragile: true, .. }, _) if !self.is_quoted || !text.starts_with('\'') => {
                single_quoted(text).into()
            }
            (Spot::Bare { .. }, _) if self.is_quoted => text.into(),
            (Spot::Bare { .. }, _) => shell_quote(text),
            (Spot::Single, _) => text.replace('\'', r"'\''").into(),
            (Spot::Double { after_name: true }, _) => format!("\"\"{}", for_double_quotes(text)).into(),
            (Spot::Double { after_name: false }, _) => for_double_quotes(text).into(),
        }
    }

    fn check(&self) -> Result<()> {
        let Self { name, text, .. } = self;
        if let Some(place) = self.hazard.filter(|_| !self.is_quoted) {
            let message = format!("the value of `{name}`, {}, could become code in {place}", quoted(text));
            return Err(Error::request(message)
                .hint(format!(
                    "pass it as an argument of its own, or read the file `{name}` in the input folder"
                ))
                .hint("in a shell script it is safe as a word, bare or in quotes, so a variable can carry it")
                .hint("the filter `| quote` shell-quotes it, and `| raw` splices it in as code on purpose"));
        }
        if self.items.is_some() && matches!(self.spot, Some(Spot::Bare { whole_word: false, .. })) {
            return Err(Error::request(format!("the list `{name}` is joined to other text in a script"))
                .hint("leave a space on each side of it"));
        }
        Ok(())
    }
}

impl Values {
    /// Two programs may read the same text, and each may pass it on to two more. The budget keeps
    /// the time for that in step with the command's size.
    pub fn allow_reading(&mut self, units: usize) {
        self.budget = (units + 1000).saturating_mul(MAX_READINGS).try_into().unwrap_or(isize::MAX);
    }

    /// Counts a reading of so many units, and says whether the budget has room for it.
    pub fn spend(&mut self, units: usize) -> bool {
        self.budget = self.budget.saturating_sub_unsigned(units);
        !self.is_over_budget()
    }

    pub fn is_over_budget(&self) -> bool {
        self.budget < 0
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// Takes in the values of one argument.
    pub fn word(&mut self, pieces: &[Piece]) -> Word {
        let mut word = Word::new();
        for piece in pieces {
            let (name, text, items) = match piece {
                Piece::Text(text) => {
                    word.extend(text.chars().map(Unit::Char));
                    continue;
                }
                Piece::Value { name, text } => (name, text.clone(), None),
                Piece::Quoted { name, text } => (name, shell_quote(text).into_owned(), None),
                Piece::Words { name, items } => (name, items.join(" "), Some(items.clone())),
            };
            word.push(Unit::Value(self.all.len()));
            let is_quoted = matches!(piece, Piece::Quoted { .. });
            self.all.push(Substitution {
                name: name.clone(),
                text,
                items,
                is_quoted,
                spot: None,
                hazard: None,
            });
        }
        word
    }

    pub fn text(&self, index: usize) -> &str {
        &self.all[index].text
    }

    /// A word as its program will get it, with `$` for each expansion.
    pub fn read(&self, word: &[Unit]) -> String {
        let mut text = String::new();
        for unit in word {
            match unit {
                Unit::Char(c) => text.push(*c),
                Unit::Value(index) => text.push_str(self.text(*index)),
                Unit::Expansion(_) => text.push('$'),
            }
        }
        text
    }

    /// Has a value quoted for `spot`.
    pub fn quote(&mut self, index: usize, spot: Spot) {
        self.all[index].spot = Some(spot);
    }

    /// Refuses a value that would need quoting for `spot`.
    pub fn require_unquoted(&mut self, index: usize, spot: Spot, place: &'static str) {
        let is_harmless = self.all[index].spelt_for(spot) == self.text(index);
        self.require(index, place, |_| is_harmless);
    }

    /// Refuses a value unless it is harmless in `place`.
    pub fn require(&mut self, index: usize, place: &'static str, is_harmless: impl Fn(&str) -> bool) {
        let value = &mut self.all[index];
        if !is_harmless(&value.text) {
            value.hazard.get_or_insert(place);
        }
    }

    /// The same for every value in `units`, also those inside expansions.
    pub fn require_all(&mut self, units: &[Unit], place: &'static str, is_harmless: impl Fn(&str) -> bool) {
        for unit in units {
            match unit {
                Unit::Char(_) => {}
                Unit::Value(index) => self.require(*index, place, &is_harmless),
                Unit::Expansion(inside) => {
                    inside.clone().for_each(|index| self.require(index, place, &is_harmless))
                }
            }
        }
    }

    pub fn require_plain(&mut self, units: &[Unit], place: &'static str) {
        self.require_all(units, place, |text| text.chars().all(is_plain));
    }

    /// The argument that `word` becomes; one for each item, if it holds a list outside any script.
    pub fn spell(&self, word: &[Unit]) -> Result<Vec<String>> {
        let (mut before, mut text, mut list) = (String::new(), String::new(), None);
        for unit in word {
            let value = match unit {
                Unit::Value(index) => &self.all[*index],
                Unit::Char(c) => {
                    text.push(*c);
                    continue;
                }
                Unit::Expansion(_) => continue,
            };
            value.check()?;
            match (value.spot, &value.items) {
                (Some(spot), _) => text.push_str(&value.spelt_for(spot)),
                (None, Some(items)) if list.replace(items).is_none() => before = std::mem::take(&mut text),
                (None, Some(_)) => return Err(Error::request("one argument holds two lists of paths")),
                (None, None) => text.push_str(&value.text),
            }
        }
        let Some(items) = list else { return Ok(vec![text]) };
        check_total(items.len().saturating_mul(before.len() + text.len()))?;
        Ok(items.iter().map(|item| format!("{before}{item}{text}")).collect())
    }

    /// Makes each list in `units` one value, for code that must stay one argument.
    pub fn join_lists(&mut self, units: &[Unit]) {
        for unit in units {
            if let Unit::Value(index) = unit
                && !matches!(self.all[*index].spot, Some(Spot::Bare { .. }))
            {
                self.all[*index].items = None;
            }
        }
    }
}
