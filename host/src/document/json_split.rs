//! Checks JSON and splits its top level, without building a tree of what lies below.

use std::borrow::Cow;

use indexmap::IndexMap;
use jsonc_parser::tokens::Token;
use jsonc_parser::{Scanner, ScannerOptions};
use stevo_plugin::value::MAX_DEPTH;

use super::json::invalid;
use super::{Mismatch, Span};

/// Each key of an object, with the text of its value.
pub(crate) type JsonMembers<'a> = IndexMap<Cow<'a, str>, &'a str>;

pub(crate) fn json_members(text: &str) -> Result<JsonMembers<'_>, Mismatch> {
    let (mut members, mut repeated) = (JsonMembers::new(), None);
    Splitter::split(text, Token::OpenBrace, "a JSON object", &mut |key, span| {
        if members.contains_key(&key) {
            repeated.get_or_insert(Mismatch::new(&span, format!("repeats the key `{key}`")));
        }
        members.insert(key, &text[span]);
    })?;
    repeated.map_or(Ok(members), Err)
}

/// Where each item of an array is.
pub(crate) fn json_items(text: &str) -> Result<Vec<Span>, Mismatch> {
    let mut items = Vec::new();
    Splitter::split(text, Token::OpenBracket, "a JSON array", &mut |_, span| items.push(span))?;
    Ok(items)
}

/// Checked JSON, spaced as stevo writes it, and with Python's `NaN` and `Infinity` as strings.
pub(crate) fn json_on_one_line(text: &str) -> String {
    let (mut scanner, mut line) = (scanner(text), String::with_capacity(text.len()));
    while let Ok(Some(token)) = scanner.scan() {
        let spelling = &text[scanner.token_start()..scanner.token_end()];
        match token {
            Token::Comma | Token::Colon => line.extend([spelling, " "]),
            Token::Number(_) if !spelling.ends_with(|c: char| c.is_ascii_digit()) => {
                line.extend(["\"", spelling, "\""]);
            }
            // The scanner lets a tab stand in a string, and JSON does not.
            Token::String(string) => line += &serde_json::Value::from(string).to_string(),
            _ => line += spelling,
        }
    }
    line
}

fn scanner(text: &str) -> Scanner<'_> {
    let options = ScannerOptions {
        allow_non_finite_numbers: true,
        allow_single_quoted_strings: false,
        allow_hexadecimal_numbers: false,
        allow_unary_plus_numbers: false,
        allow_bare_decimal_point_numbers: false,
        allow_extended_string_escapes: false,
    };
    Scanner::new(text, &options)
}

/// Gets the key and the place of each child. An array's items have empty keys.
type Visit<'a, 'b> = dyn FnMut(Cow<'a, str>, Span) + 'b;

struct Splitter<'a>(Scanner<'a>);

impl<'a> Splitter<'a> {
    fn split(text: &'a str, open: Token<'a>, kind: &str, visit: &mut Visit<'a, '_>) -> Result<(), Mismatch> {
        let mut splitter = Self(scanner(text));
        if splitter.next()? != open {
            return Err(Mismatch::new(&splitter.span(), format!("is not {kind}")));
        }
        splitter.value(open, 0, visit)?;
        match splitter.0.scan() {
            Ok(None) => Ok(()),
            _ => Err(splitter.expected("nothing after the value")),
        }
    }

    fn span(&self) -> Span {
        self.0.token_start()..self.0.token_end()
    }

    fn expected(&self, what: &str) -> Mismatch {
        Mismatch::new(&self.span(), format!("is not valid JSON: expected {what}"))
    }

    fn next(&mut self) -> Result<Token<'a>, Mismatch> {
        match self.0.scan().map_err(invalid)? {
            Some(Token::CommentLine(_) | Token::CommentBlock(_)) => Err(self.expected("no comment")),
            Some(token) => Ok(token),
            None => Err(self.expected("more text")),
        }
    }

    /// Passes over the value that starts with `first`.
    fn value(&mut self, first: Token<'a>, depth: usize, visit: &mut Visit<'a, '_>) -> Result<(), Mismatch> {
        if depth > MAX_DEPTH {
            return Err(Mismatch::too_deep(&self.span()));
        }
        let close = match first {
            Token::OpenBrace => Token::CloseBrace,
            Token::OpenBracket => Token::CloseBracket,
            Token::String(_) | Token::Number(_) | Token::Boolean(_) | Token::Null => return Ok(()),
            _ => return Err(self.expected("a value")),
        };
        let mut token = self.next()?;
        if token == close {
            return Ok(());
        }
        loop {
            let mut key = Cow::Borrowed("");
            if close == Token::CloseBrace {
                let Token::String(name) = token else { return Err(self.expected("a key in double quotes")) };
                if self.next()? != Token::Colon {
                    return Err(self.expected("`:`"));
                }
                (key, token) = (name, self.next()?);
            }
            let start = self.0.token_start();
            self.value(token, depth + 1, &mut |_, _| {})?;
            visit(key, start..self.0.token_end());
            match self.next()? {
                Token::Comma => token = self.next()?,
                other if other == close => return Ok(()),
                _ => return Err(self.expected(&format!("`,` or `{}`", close.as_str()))),
            }
        }
    }
}
