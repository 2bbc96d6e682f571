//! Guards values in inline code that is not shell.
//!
//! Nothing is escaped here: each language has its own escapes, and a wrong one is a wrong value.
//! Inside a string that this reader is sure of, a value may hold whatever cannot end the string.
//! Anywhere else it must be one number or word.

use super::values::{Unit, Values, inert_string};
use super::words::is_plain;

pub(super) struct Dialect {
    name: &'static str,
    comment: &'static str,
    /// What opens a string.
    quotes: &'static str,
    /// What starts code inside any string but `'…'`.
    interpolation: &'static str,
    /// Outside a string, these may open one that this reader does not know.
    confusing: &'static [&'static str],
    has_regex_literals: bool,
}

const PLAIN: Dialect = Dialect {
    name: "inline code",
    comment: "#",
    quotes: "'\"",
    interpolation: "",
    confusing: &[],
    has_regex_literals: false,
};

pub(super) const PYTHON: Dialect = Dialect { name: "inline Python", ..PLAIN };
/// Also jq.
pub(super) const R: Dialect = Dialect { quotes: "'\"`", confusing: &["r\"", "R\"", "r'", "R'"], ..PLAIN };
/// Also Ruby and PHP.
pub(super) const PERL: Dialect = Dialect {
    quotes: "'\"`",
    interpolation: "$@#{",
    confusing: &[
        "/", "%", "<<", "$'", "$\"", "$#", "?'", "?\"", "q", "qq", "qw", "qx", "qr", "m", "s", "y", "tr",
    ],
    ..PLAIN
};
pub(super) const JAVASCRIPT: Dialect = Dialect {
    name: "inline JavaScript",
    comment: "//",
    quotes: "'\"`",
    confusing: &["/*"],
    has_regex_literals: true,
    ..PLAIN
};
pub(super) const AWK: Dialect =
    Dialect { name: "an awk program", quotes: "\"", has_regex_literals: true, ..PLAIN };
pub(super) const SQL: Dialect =
    Dialect { name: "inline SQL", comment: "--", quotes: "'\"`", confusing: &["/*", "$", "[", "#"], ..PLAIN };

/// In code that holds one of these, a string may itself be run.
const RUNS_STRINGS: [&str; 10] =
    ["system", "exec", "eval", "popen", "subprocess", "spawn", "getline", "`", "| \"", "|\""];

pub(super) fn scan(code: &[Unit], values: &mut Values, dialect: &'static Dialect) {
    let text = authors_text(code);
    let mut lines = text.lines().filter(|line| !line.trim_start().starts_with(dialect.comment));
    let runs_strings = lines.any(|line| RUNS_STRINGS.iter().any(|word| line.contains(word)));
    let mut reader = Reader { code, at: 0, values, dialect, runs_strings };
    reader.statements();
    let unsure = &code[reader.at.min(code.len())..];
    values.require_all(unsure, dialect.name, is_token);
}

fn authors_text(code: &[Unit]) -> String {
    code.iter().map(|unit| if let Unit::Char(c) = unit { *c } else { 'x' }).collect()
}

/// One number or word, or a list of numbers.
fn is_token(text: &str) -> bool {
    let is_word = text.chars().all(|c| c.is_alphanumeric() || "_.+-".contains(c)) && !text.contains("--");
    let is_numbers =
        text.starts_with('[') && text.chars().all(|c| c.is_ascii_digit() || "[], .e+-".contains(c));
    is_word || is_numbers
}

/// A variable inside a Perl string, whose subscript is code.
#[derive(Default)]
struct Variable {
    may_go_on: bool,
    brackets: usize,
}

impl Variable {
    fn pass(&mut self, c: char) {
        match c {
            '$' | '@' => self.may_go_on = true,
            '[' if self.may_go_on => self.brackets += 1,
            ']' => self.brackets = self.brackets.saturating_sub(1),
            ' ' => self.may_go_on = self.brackets > 0,
            _ => {}
        }
    }
}

struct Reader<'a> {
    code: &'a [Unit],
    at: usize,
    values: &'a mut Values,
    dialect: &'static Dialect,
    runs_strings: bool,
}

impl Reader<'_> {
    fn char_at(&self, at: usize) -> Option<char> {
        match self.code.get(at)? {
            Unit::Char(c) => Some(*c),
            _ => None,
        }
    }

    fn is_next(&self, text: &str) -> bool {
        text.chars().enumerate().all(|(ahead, c)| self.char_at(self.at + ahead) == Some(c))
    }

    /// Whether `text` is next, and is not part of a longer name.
    fn is_next_alone(&self, text: &str) -> bool {
        let is_name = |at: Option<usize>| {
            at.and_then(|at| self.char_at(at)).is_some_and(|c| c.is_alphanumeric() || "_$@".contains(c))
        };
        let joins_before = text.starts_with(char::is_alphabetic) && is_name(self.at.checked_sub(1));
        let joins_after = text.ends_with(char::is_alphabetic)
            && self.char_at(self.at + text.len()).is_some_and(|c| c.is_alphanumeric() || c == '_');
        self.is_next(text) && !joins_before && !joins_after
    }

    fn require(&mut self, is_harmless: impl Fn(&str) -> bool) {
        if let Some(Unit::Value(index)) = self.code.get(self.at) {
            self.values.require(*index, self.dialect.name, is_harmless);
        }
    }

    /// Reads until the end, or until it is unsure.
    fn statements(&mut self) {
        let mut previous = '\n';
        while self.at < self.code.len() {
            let current = self.char_at(self.at).unwrap_or('x');
            if self.dialect.confusing.iter().any(|text| self.is_next_alone(text)) {
                return;
            } else if self.is_next(self.dialect.comment) {
                while self.at < self.code.len() && !self.is_next("\n") {
                    self.require(|text| {
                        !text.contains(|c: char| c.is_control() || "\u{2028}\u{2029}".contains(c))
                    });
                    self.at += 1;
                }
            } else if self.dialect.quotes.contains(current) {
                if !self.string(current) {
                    return;
                }
            } else if current == '/' && self.dialect.has_regex_literals {
                if !self.slash(previous) {
                    return;
                }
            } else {
                self.require(is_token);
                self.at += 1;
            }
            if !matches!(current, ' ' | '\t') {
                previous = current;
            }
        }
    }

    /// Passes a regex literal or a division, unless taking one for the other could hide a quote.
    fn slash(&mut self, previous: char) -> bool {
        let rest = &self.code[self.at + 1..];
        let length = rest.iter().position(|unit| matches!(unit, Unit::Char('/' | '\n')));
        let length = length.filter(|&length| rest[length] == Unit::Char('/'));
        if !"(,~!&|{};=:?[\n".contains(previous) {
            let between = authors_text(&rest[..length.unwrap_or(0)]);
            let after_keyword = authors_text(&self.code[self.at.saturating_sub(8)..self.at]);
            let may_be_regex =
                ["return", "print", "case"].iter().any(|word| after_keyword.trim_end().ends_with(word));
            self.at += 1;
            return !(may_be_regex && between.contains(['"', '\'', '`', '#']));
        }
        let Some(inside) = length.map(|length| &rest[..length]) else { return false };
        let text = authors_text(inside);
        if text.ends_with('\\') || text.matches('[').count() != text.matches(']').count() {
            return false;
        }
        self.values.require_all(inside, self.dialect.name, |text| {
            !text.is_empty() && is_token(&text.replace(' ', ""))
        });
        self.at += inside.len() + 2;
        true
    }

    fn opens_subscript(&self) -> bool {
        matches!(self.code[self.at], Unit::Value(index) if self.values.text(index).contains('['))
    }

    /// Passes a string, unless a quote in code within it could hide its end.
    fn string(&mut self, quote: char) -> bool {
        let is_python = self.dialect.name == PYTHON.name;
        let prefix = authors_text(&self.code[self.at.saturating_sub(2)..self.at]).to_lowercase();
        let is_format = prefix.ends_with(['f', 't']) || matches!(&*prefix, "fr" | "tr");
        let active = match quote {
            _ if is_python && is_format => "{}",
            '`' => "${}",
            '\'' => "",
            _ => self.dialect.interpolation,
        };
        let triple = quote.to_string().repeat(3);
        let delimiter = if is_python && self.is_next(&triple) { triple } else { quote.to_string() };
        self.at += delimiter.len();

        let mut braces = 0usize;
        let mut variable = Variable::default();
        while self.at < self.code.len() {
            if let Some(c) = self.char_at(self.at).filter(|_| active.contains('@')) {
                variable.pass(c);
            }
            match self.char_at(self.at) {
                Some(inner @ ('"' | '\'' | '`')) if braces > 0 => {
                    match inert_string(&self.code[self.at + 1..], inner).filter(|_| inner != quote) {
                        Some(length) => self.at += length,
                        None => return false,
                    }
                }
                Some(_) if self.is_next(&delimiter) => break,
                // SQL dialects differ on backslashes, and in jq `\(` starts code.
                Some('\\') if self.dialect.name == SQL.name || self.is_next("\\(") => return false,
                Some('\\') => {
                    self.at += 1;
                    self.require(|text| !text.is_empty() && is_token(text));
                }
                Some('{') if !active.is_empty() => braces += 1,
                Some('}') => braces = braces.saturating_sub(1),
                Some(_) => {}
                None if braces > 0 || variable.brackets > 0 => self.require(is_token),
                None if variable.may_go_on && self.opens_subscript() => self.require(|_| false),
                None => {
                    let runs_strings = self.runs_strings;
                    let is_harmless = |c: char| {
                        let ends_string = c == quote || c == '\\' || (c.is_control() && c != '\t');
                        !ends_string && !active.contains(c) && (!runs_strings || c == ' ' || is_plain(c))
                    };
                    self.require(|text| text.chars().all(is_harmless));
                }
            }
            self.at += 1;
        }
        self.at += delimiter.len();
        true
    }
}
