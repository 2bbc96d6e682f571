//! Finds the spot where each value stands in a shell script.
//!
//! This reads only as much of the language as that takes. Wherever shells differ, or this reader
//! could be wrong, values are in doubt, and pass only if they are plain.

mod expansion;
mod pipeline;
mod strictness;

use std::mem::take;

use self::pipeline::{Pipeline, is_assignment};
use self::strictness::Strictness;
pub(crate) use self::strictness::{HiddenFailure, hidden_failure};
use super::programs::{self, Caller, Language};
use super::values::{Spot, Unit, Values, Word};
use super::words::{ACTIVE_IN_DOUBLE_QUOTES, is_plain};

/// Of scripts within scripts, and of expansions within expansions.
const MAX_NESTING: usize = 32;

const KEYWORDS: [&str; 16] = [
    "!", "{", "if", "then", "elif", "else", "while", "until", "do", "time", "fi", "done", "for", "case",
    "esac", "function",
];

/// Quotes the values in a script of the task's own (`depth` 0). In a script that another program
/// passes on, it refuses those that would need quoting. It gives the language that the script
/// reads from its stdin, if it may read code there.
pub(super) fn scan(script: &[Unit], values: &mut Values, depth: usize) -> Option<Language> {
    if depth > MAX_NESTING {
        values.require_plain(script, "a deeply nested script");
        return None;
    }
    let mut scanner = Scanner::new(script, values, depth)?;
    scanner.commands(false);
    scanner.stdin
}

struct Scanner<'a> {
    units: &'a [Unit],
    at: usize,
    values: &'a mut Values,
    depth: usize,
    nesting: usize,
    /// The construct that this is inside, if quoting is unsure there.
    doubt: Option<&'static str>,
    /// Whether shells disagree on how the rest of the script is read.
    lost: bool,
    /// Here-documents whose bodies start at the next line.
    documents: Vec<HereDocument>,
    /// Set once a command reads code from a stdin that it takes over from its group or script.
    stdin: Option<Language>,
    /// Where the last array subscript ends. One that starts before that is inside it.
    subscript_end: usize,
    strictness: Strictness,
}

struct HereDocument {
    delimiter: String,
    expands: bool,
    strips_tabs: bool,
    /// Set if the command, or one that it is piped to, runs its stdin.
    language: Option<Language>,
}

impl<'a> Scanner<'a> {
    /// Gives nothing once the command has used up its budget for reading.
    fn new(units: &'a [Unit], values: &'a mut Values, depth: usize) -> Option<Self> {
        values.spend(units.len()).then(|| Self {
            units,
            at: 0,
            values,
            depth,
            nesting: 0,
            doubt: None,
            lost: false,
            documents: Vec::new(),
            stdin: None,
            subscript_end: 0,
            strictness: Strictness::default(),
        })
    }

    fn peek(&self, ahead: usize) -> Option<char> {
        match self.units.get(self.at + ahead)? {
            Unit::Char(c) => Some(*c),
            _ => None,
        }
    }

    fn eat(&mut self, text: &str) -> bool {
        let is_next = text.chars().enumerate().all(|(ahead, c)| self.peek(ahead) == Some(c));
        self.at += if is_next { text.len() } else { 0 };
        is_next
    }

    fn next(&mut self) -> Option<Unit> {
        let unit = self.units.get(self.at).cloned();
        self.at += usize::from(unit.is_some());
        unit
    }

    /// Reads to the end, or to the `)` that closes a substitution.
    fn commands(&mut self, in_substitution: bool) {
        let mut pipeline = Pipeline::default();
        let (mut open_groups, mut open_cases) = (0usize, 0usize);
        while self.at < self.units.len() {
            if self.eat(" ") || self.eat("\t") || self.eat("\\\n") {
            } else if self.peek(0) == Some('#') {
                let comment = self.line();
                self.values.require_all(comment, "a comment", |text| !text.contains('\n'));
                self.values.join_lists(comment);
            } else if self.eat("\n") {
                let continues = pipeline.words.is_empty();
                self.end_command(&mut pipeline, continues);
                if !continues {
                    self.strictness.end_statement();
                }
                self.here_documents();
            } else if self.redirection(&mut pipeline) {
            } else if self.eat(";") {
                self.end_command(&mut pipeline, false);
                self.strictness.end_statement();
            } else if self.eat("||") || self.eat("&") {
                self.end_command(&mut pipeline, false);
            } else if self.eat("|&") || self.eat("|") {
                self.end_command(&mut pipeline, true);
                // In a `case`, it may only part two patterns.
                if open_cases == 0 {
                    self.strictness.pipe();
                }
            } else if self.eat("((") {
                self.arithmetic('(', ')', 2);
            } else if self.eat("(") {
                open_groups += 1;
                pipeline.open_group();
                self.end_command(&mut pipeline, true);
            } else if self.eat(")") {
                self.end_command(&mut pipeline, true);
                pipeline.follows_group = open_groups > 0;
                if open_groups == 0 && open_cases == 0 && in_substitution {
                    return;
                }
                open_groups = open_groups.saturating_sub(1);
            } else {
                let is_command = pipeline.assignments == pipeline.words.len();
                let start = self.at;
                let word = self.word(is_command);
                let text = self.values.read(&self.units[start..self.at]);
                match text.as_str() {
                    "{" | "if" | "while" | "until" | "for" if is_command => pipeline.open_group(),
                    "case" if is_command => open_cases += 1,
                    "esac" if is_command => open_cases = open_cases.saturating_sub(1),
                    _ => {}
                }
                if !(is_command && KEYWORDS[..10].contains(&text.as_str())) {
                    pipeline.assignments +=
                        usize::from(is_command && is_assignment(&self.values.read(&word)));
                    pipeline.words.push(word);
                }
            }
        }
        self.end_command(&mut pipeline, false);
    }

    /// Passes the rest of the line, up to its newline.
    fn line(&mut self) -> &'a [Unit] {
        let rest = &self.units[self.at..];
        let length = rest.iter().position(|unit| *unit == Unit::Char('\n')).unwrap_or(rest.len());
        self.at += length;
        &rest[..length]
    }

    fn redirection(&mut self, pipeline: &mut Pipeline) -> bool {
        if self.at_process_substitution() {
            return false;
        }
        let operators = ["<<<", "<<-", "<<", ">&", "<&", "&>>", "&>", ">>", ">|", "<>", "<", ">"];
        let Some(operator) = operators.into_iter().find(|operator| self.eat(operator)) else { return false };
        while self.eat(" ") || self.eat("\t") {}
        let start = self.at;
        let target = self.word(false);
        pipeline.is_redirected |= operator.starts_with('<');
        match operator {
            "<<<" | "<" => pipeline.upstream.push(target),
            "<<" | "<<-" => {
                self.values.require_plain(&target, "a here-document's delimiter");
                self.lost |= target.iter().any(|unit| !matches!(unit, Unit::Char(_)));
                let (delimiter, expands) = (self.values.read(&target), target.len() == self.at - start);
                let strips_tabs = operator == "<<-";
                self.documents.push(HereDocument { delimiter, expands, strips_tabs, language: None });
            }
            // bash expands this word twice.
            ">&" | "<&" => self.values.require_plain(&target, "a redirection"),
            _ => {}
        }
        true
    }

    fn at_process_substitution(&self) -> bool {
        matches!(self.peek(0), Some('<' | '>')) && self.peek(1) == Some('(')
    }

    fn here_documents(&mut self) {
        for HereDocument { delimiter, expands, strips_tabs, language } in take(&mut self.documents) {
            let start = self.at;
            let (mut end, mut is_joined) = (start, false);
            while self.at < self.units.len() {
                let line = self.line();
                self.eat("\n");
                let ends =
                    |text: &str| if strips_tabs { text.trim_start_matches('\t') } else { text } == delimiter;
                let text = self.values.read(line);
                // Shells differ on whether a line that a backslash joins to the last can end the body.
                self.lost |= is_joined && delimiter.ends_with(text.trim_start_matches('\t'));
                is_joined = expands && line.last() == Some(&Unit::Char('\\'));
                let is_delimiter = ends(&text);
                if is_delimiter && line.iter().all(|unit| matches!(unit, Unit::Char(_))) {
                    break;
                }
                let could_end =
                    text.split('\n').any(|part| ends(part) || (expands && delimiter.ends_with(part)));
                self.values.require_all(line, "a here-document", |value| {
                    let is_cut = strips_tabs && value.contains('\t');
                    let is_active = expands && value.contains(['$', '`', '\\']);
                    !(is_cut || is_active || (could_end && !text.is_empty()) || is_delimiter)
                });
                end = self.at;
            }
            let body = &self.units[start..end];
            if expands {
                self.expanded_body(body);
            }
            if self.lost {
                self.values.require_plain(body, "a here-document");
            }
            if let Some(language) = language {
                programs::guard(language, body, self.values, Caller::Script(self.depth));
            }
            self.values.join_lists(body);
        }
    }

    /// Reads one word, and gives it as the shell passes it on.
    fn word(&mut self, is_command: bool) -> Word {
        let mut word = Word::new();
        let start = self.at;
        let (mut after_name, mut in_braces, mut in_subscript) = (false, false, false);
        let mut is_assigning = false;
        while !self.at_word_end() || self.at_process_substitution() {
            let follows_name = take(&mut after_name);
            let from = word.len();
            let Some(unit) = self.next() else { break };
            match unit {
                Unit::Char('<' | '>') => word.push(self.expansion(|scanner| {
                    scanner.at += 1;
                    scanner.commands(true);
                })),
                Unit::Char('\\') => self.escaped(&mut word, |_| true),
                Unit::Char('\'') => self.single_quoted(&mut word),
                Unit::Char('"') => self.double_quoted(&mut word, Some('"')),
                Unit::Char('`') => word.push(self.expansion(Self::backquoted)),
                Unit::Char('$') => after_name = self.dollar(&mut word, false),
                Unit::Value(index) => {
                    let text = self.values.text(index);
                    let before = &self.units[start..self.at - 1];
                    let fragile = follows_name
                        || before.last() == Some(&Unit::Char('~'))
                        || matches!(self.peek(0), Some('<' | '>'))
                        || (in_braces && (text.contains(',') || text.contains("..")))
                        || (is_command && !is_assigning && text.contains('='))
                        || (is_command && before.is_empty() && KEYWORDS.contains(&text));
                    self.place(
                        index,
                        Spot::Bare { fragile, whole_word: before.is_empty() && self.at_word_end() },
                    );
                    word.push(unit);
                }
                Unit::Char(c) => {
                    in_braces |= c == '{';
                    in_subscript = c != ']' && (in_subscript || (c == '[' && (is_command || follows_name)));
                    word.push(unit);
                }
                Unit::Expansion(_) => word.push(unit),
            }
            is_assigning |= word[from..].contains(&Unit::Char('='));
            if in_subscript {
                self.values.require_plain(&word[from..], "an array's subscript");
            }
        }
        word
    }

    fn at_word_end(&self) -> bool {
        self.at == self.units.len() || self.peek(0).is_some_and(|c| " \t\n;&|()<>".contains(c))
    }

    fn place(&mut self, index: usize, spot: Spot) {
        if let Some(place) = self.doubt.or(self.lost.then_some("a script that shells read differently")) {
            self.values.require(index, place, |text| text.chars().all(is_plain));
        } else if self.depth == 0 {
            self.values.quote(index, spot);
        } else {
            self.values.require_unquoted(index, spot, "a script within the script");
        }
    }

    /// After a backslash, which quotes the characters that `quotes` accepts.
    fn escaped(&mut self, word: &mut Word, quotes: impl Fn(char) -> bool) {
        match self.next() {
            Some(Unit::Char('\n')) | None => {}
            Some(Unit::Char(c)) if !quotes(c) => word.extend([Unit::Char('\\'), Unit::Char(c)]),
            Some(Unit::Value(index)) => {
                let is_harmless = |text: &str| !text.is_empty() && text.chars().all(is_plain);
                self.values.require(index, "the spot after a backslash", is_harmless);
                word.push(Unit::Value(index));
            }
            Some(unit) => word.push(unit),
        }
    }

    fn single_quoted(&mut self, word: &mut Word) {
        while let Some(unit) = self.next().filter(|unit| *unit != Unit::Char('\'')) {
            if let Unit::Value(index) = unit {
                self.place(index, Spot::Single);
            }
            word.push(unit);
        }
    }

    /// Reads up to `closing`, or to the end for a here-document's body.
    fn double_quoted(&mut self, word: &mut Word, closing: Option<char>) {
        let mut after_name = false;
        while let Some(unit) = self.next().filter(|unit| Some(unit) != closing.map(Unit::Char).as_ref()) {
            let follows_name = take(&mut after_name);
            match unit {
                Unit::Char('\\') => self.escaped(word, |c| ACTIVE_IN_DOUBLE_QUOTES.contains(c)),
                Unit::Char('`') => word.push(self.expansion(Self::backquoted)),
                Unit::Char('$') => after_name = self.dollar(word, true),
                Unit::Value(index) if closing.is_none() => {
                    self.values.require(index, "the spot after a variable's name", |_| !follows_name);
                }
                Unit::Value(index) => {
                    self.place(index, Spot::Double { after_name: follows_name });
                    word.push(unit);
                }
                _ => word.push(unit),
            }
        }
    }
}
