//! What follows a `$` or a backquote.

use super::{MAX_NESTING, Scanner, Unit, Word, scan};
use crate::quote::values::inert_string;

impl Scanner<'_> {
    /// Passes an expansion with `read`, and gives the unit that stands for its result.
    pub(super) fn expansion(&mut self, read: impl FnOnce(&mut Self)) -> Unit {
        let start = self.at;
        self.nesting += 1;
        if self.nesting > MAX_NESTING {
            self.at = self.units.len();
            self.values.require_plain(&self.units[start..], "a deeply nested script");
        } else {
            read(self);
        }
        self.nesting -= 1;
        let mut inside = self.units[start..self.at].iter().filter_map(|unit| match unit {
            Unit::Value(index) => Some(*index),
            _ => None,
        });
        let first = inside.next();
        Unit::Expansion(first.map_or(0..0, |first| first..inside.next_back().unwrap_or(first) + 1))
    }

    /// Reads what follows a `$`, and says whether that was a name, which more letters would lengthen.
    pub(super) fn dollar(&mut self, word: &mut Word, in_quotes: bool) -> bool {
        let is_name_char = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let is_name = self.peek(0).is_some_and(is_name_char);
        // To zsh, `$#name` is a length.
        let is_length = self.peek(0) == Some('#');
        let unit = if is_name {
            while self.peek(0).is_some_and(is_name_char) {
                self.at += 1;
            }
            Unit::Expansion(0..0)
        } else if self.peek(0).is_some_and(|c| "$?#@*!-".contains(c)) {
            self.at += 1;
            Unit::Expansion(0..0)
        } else if self.eat("((") {
            self.expansion(|scanner| scanner.arithmetic('(', ')', 2))
        } else if self.eat("[") {
            // Arithmetic to bash, and text to dash.
            self.expansion(|scanner| scanner.arithmetic('[', ']', 1))
        } else if self.eat("(") {
            self.expansion(|scanner| scanner.commands(true))
        } else if self.eat("{") {
            self.expansion(|scanner| scanner.parameter(in_quotes))
        } else if !in_quotes && self.eat("'") {
            return self.escape_quoted(word);
        } else if let Some(&Unit::Value(index)) = self.units.get(self.at) {
            self.at += 1;
            let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
            self.values.require(index, "the spot after a `$`", is_number);
            Unit::Expansion(0..0)
        } else {
            Unit::Char('$')
        };
        if unit != Unit::Char('$') && self.peek(0) == Some('[') && self.at >= self.subscript_end {
            self.guard_subscript();
        }
        word.push(unit);
        is_name || is_length
    }

    /// To zsh, `$name[…]` has a subscript, in which quotes and spaces end nothing.
    fn guard_subscript(&mut self) {
        let mut open = 0;
        let inside = self.units[self.at..].iter().take_while(|unit| {
            open += i32::from(**unit == Unit::Char('[')) - i32::from(**unit == Unit::Char(']'));
            open > 0
        });
        self.subscript_end = self.at + inside.count();
        self.values.require_plain(&self.units[self.at..self.subscript_end], "an array's subscript");
    }

    /// Reads on until `open` brackets, and any that open on the way, have closed.
    pub(super) fn arithmetic(&mut self, opening: char, closing: char, mut open: usize) {
        let start = self.at;
        while open > 0 {
            match self.next() {
                Some(Unit::Char(c)) if c == opening => open += 1,
                Some(Unit::Char(c)) if c == closing => open -= 1,
                Some(Unit::Char('$')) if matches!(self.peek(0), Some('(' | '{')) => {
                    self.dollar(&mut Word::new(), true);
                }
                // This may be a subshell in a subshell, whose quotes could hide a bracket.
                Some(Unit::Char('\'' | '"' | '`' | '\\')) => self.lost = true,
                Some(_) => {}
                None => break,
            }
        }
        let inside = &self.units[start..self.at];
        self.values.require_all(inside, "shell arithmetic", |text| {
            text.chars().all(|c| c.is_ascii_alphanumeric() || "_.+-*/% ".contains(c))
        });
        self.values.join_lists(inside);
    }

    /// `${…}`, where what quotes mean depends on the operator and the shell.
    fn parameter(&mut self, in_quotes: bool) {
        let start = self.at;
        let outer = self.doubt.replace("a `${…}` expansion");
        let mut word = Word::new();
        while let Some(unit) = self.next().filter(|unit| *unit != Unit::Char('}')) {
            match unit {
                Unit::Char('\\') => self.escaped(&mut word, |_| true),
                Unit::Char('\'') if in_quotes => match inert_string(&self.units[self.at..], '\'') {
                    Some(length) => self.at += length,
                    None => self.lost = true,
                },
                Unit::Char('\'') => self.single_quoted(&mut word),
                Unit::Char('"') => self.double_quoted(&mut word, Some('"')),
                Unit::Char('`') => word.push(self.expansion(Self::backquoted)),
                Unit::Char('$') => drop(self.dollar(&mut word, in_quotes)),
                _ => {}
            }
        }
        self.doubt = outer;
        let inside = &self.units[start..self.at];
        self.values.require_plain(inside, "a `${…}` expansion");
        self.values.join_lists(inside);
    }

    /// `$'…'`, which dash reads as an ordinary `'…'`.
    fn escape_quoted(&mut self, word: &mut Word) -> bool {
        let from = word.len();
        let outer = self.doubt.replace("a `$'…'` string");
        self.single_quoted(word);
        self.doubt = outer;
        let backslashes = word[from..].iter().rev().take_while(|unit| **unit == Unit::Char('\\')).count();
        self.lost |= backslashes % 2 == 1;
        self.values.join_lists(&word[from..]);
        false
    }

    /// A script in backquotes, which the shell unescapes and then reads again.
    pub(super) fn backquoted(&mut self) {
        let mut script = Word::new();
        while let Some(unit) = self.next().filter(|unit| *unit != Unit::Char('`')) {
            match unit {
                Unit::Char('\\') => {
                    // Inside double quotes, shells differ on whether this one is unescaped.
                    self.lost |= self.peek(0) == Some('"');
                    self.escaped(&mut script, |c| "$`\\".contains(c));
                }
                _ => script.push(unit),
            }
        }
        self.values.require_all(&script, "backquotes", |text| !text.contains(['`', '\\', '$']));
        if self.lost {
            self.values.require_plain(&script, "backquotes");
        }
        scan(&script, self.values, self.depth + 1);
        self.values.join_lists(&script);
    }

    /// Guards the values inside the expansions of a here-document's body.
    pub(super) fn expanded_body(&mut self, body: &[Unit]) {
        let Some(scanner) = Scanner::new(body, self.values, self.depth + 1) else { return };
        let mut scanner = Scanner { nesting: self.nesting, doubt: self.doubt, lost: self.lost, ..scanner };
        scanner.double_quoted(&mut Word::new(), None);
    }
}
