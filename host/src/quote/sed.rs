//! Guards values in a sed script, where one letter can run a command or write a file.

use std::iter::Peekable;
use std::slice;

use super::values::{Unit, Values};

const PLACE: &str = "a sed script";

pub(super) fn scan(script: &[Unit], values: &mut Values) {
    let mut reader = Reader { units: script.iter().peekable(), values, is_lost: false };
    let mut runs_commands = false;
    while let Some(unit) = reader.units.next() {
        match unit {
            Unit::Char('/') => reader.part('/'),
            Unit::Char('\\') => drop(reader.delimited(1)),
            Unit::Char('y') => drop(reader.delimited(2)),
            Unit::Char('s') => reader.substitution(),
            Unit::Char('a' | 'i' | 'c' | 'r' | 'R' | 'w' | 'W' | '#') => reader.part('\n'),
            Unit::Char('e') => runs_commands = true,
            Unit::Char(':' | 'b' | 't' | 'T') => reader.label(),
            Unit::Char(_) => {}
            _ => reader.require(unit, |c| c.is_ascii_digit() || ",$~+pdq".contains(c)),
        }
    }
    if runs_commands {
        values.require_plain(script, PLACE);
    }
}

struct Reader<'a> {
    units: Peekable<slice::Iter<'a, Unit>>,
    values: &'a mut Values,
    /// Whether an unknown delimiter has put all later values in doubt.
    is_lost: bool,
}

impl Reader<'_> {
    fn require(&mut self, unit: &Unit, is_harmless: impl Fn(char) -> bool) {
        self.values.require_all(slice::from_ref(unit), PLACE, |text| text.chars().all(&is_harmless));
    }

    /// Passes a delimiter, and that many parts which end with it.
    fn delimited(&mut self, parts: usize) -> Vec<Unit> {
        let mut passed = self.units.clone();
        let length = self.units.len();
        match self.units.next() {
            Some(&Unit::Char(delimiter)) => (0..parts).for_each(|_| self.part(delimiter)),
            _ if self.is_lost => {}
            unknown => {
                self.is_lost = true;
                for unit in unknown.into_iter().chain(self.units.clone()) {
                    self.require(unit, |_| false);
                }
            }
        }
        passed.by_ref().take(length - self.units.len()).cloned().collect()
    }

    /// A pattern, a replacement or a line of text.
    fn part(&mut self, end: char) {
        while let Some(unit) = self.units.next().filter(|unit| **unit != Unit::Char(end)) {
            if *unit != Unit::Char('\\') {
                // An open bracket would hide the delimiter.
                self.values.require_all(slice::from_ref(unit), PLACE, |text| !opens_bracket(text));
                self.require(unit, |c| c != end && !c.is_control() && !"\\&;{}".contains(c));
            } else if let Some(escaped) = self.units.next() {
                let is_group = |text: &str| text.parse::<u8>().is_ok();
                self.values.require_all(slice::from_ref(escaped), PLACE, is_group);
            }
        }
    }

    fn substitution(&mut self) {
        let parts = self.delimited(2);
        let mut runs_result = false;
        while let Some(flag) = self.units.next_if(|unit| !matches!(unit, Unit::Char(';' | '\n' | '}' | 'w')))
        {
            self.require(flag, |c| c.is_ascii_digit() || "gpiI".contains(c));
            runs_result |= *flag == Unit::Char('e');
        }
        if runs_result {
            self.values.require_plain(&parts, PLACE);
        }
    }

    fn label(&mut self) {
        while let Some(unit) = self.units.next_if(|unit| !matches!(unit, Unit::Char(';' | '\n' | '}'))) {
            self.require(unit, char::is_alphanumeric);
        }
    }
}

/// A `]` that comes first in a bracket, or that ends a class such as `[:digit:]`, does not close it.
fn opens_bracket(text: &str) -> bool {
    text.split('[').skip(1).any(|inside| {
        let inside = inside.trim_start_matches('^');
        inside.starts_with([']', ':', '.', '=']) || !inside.contains(']')
    })
}
