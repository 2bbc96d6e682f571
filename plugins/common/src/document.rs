//! Reading text documents: their encoding, their unquoted scalars, and where a fault is.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt::Display;

use stevo_plugin::value::{MAX_DEPTH, Origin, Type, Value, parse_scalar};
use stevo_plugin::{Entry, Error, Field, Result};
use stevo_syntax::float;
use stevo_syntax::hints::look_alike;
use stevo_syntax::integer::whole_number;

/// The text of a document in UTF-8, or in UTF-16 with a byte order mark.
///
/// # Errors
/// If it is in neither.
pub fn text(document: &[u8]) -> Result<Cow<'_, str>> {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        let (pairs, odd) = bytes.as_chunks();
        let text = String::from_utf16(&pairs.iter().copied().map(unit).collect::<Vec<_>>());
        Ok(text.ok().filter(|_| odd.is_empty()).ok_or("the text is damaged UTF-16")?.into())
    };
    match document {
        [0xff, 0xfe, bytes @ ..] => utf16(bytes, u16::from_le_bytes),
        [0xfe, 0xff, bytes @ ..] => utf16(bytes, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, bytes @ ..] | bytes => str::from_utf8(bytes).map(Cow::from).map_err(|error| {
            let valid = String::from_utf8_lossy(&bytes[..error.valid_up_to()]);
            Fault::new(valid.len(), "the text is not UTF-8; save it as UTF-8").locate(&valid, 1)
        }),
    }
}

/// An entry's value as a text format writes it in a result. A declared float that is not finite
/// becomes its name, which reads back as that float. One inside a `dict` would not, so it stays.
pub fn result(entry: &Entry) -> Value {
    fn name_non_finite(value: &mut Value) {
        match value {
            Value::Float(number) if !number.is_finite() => {
                *value = Value::Str(float::non_finite(*number).into())
            }
            Value::List(items) => items.iter_mut().for_each(name_non_finite),
            Value::Map(map) => map.values_mut().for_each(name_non_finite),
            _ => {}
        }
    }
    let mut value = entry.value.clone();
    if *entry.ty.innermost() == Type::Float {
        name_non_finite(&mut value);
    }
    value
}

/// Each entry's [`result`], as one map in their order.
pub fn results(entries: &[Entry]) -> Value {
    Value::Map(entries.iter().map(|entry| (entry.name.clone(), result(entry))).collect())
}

/// What is wrong at a byte offset of some text.
#[derive(Debug)]
pub struct Fault {
    pub(crate) offset: usize,
    cause: String,
}

impl Fault {
    pub fn new(offset: usize, cause: impl Display) -> Self {
        Self { offset, cause: cause.to_string() }
    }

    pub fn repeated_key(offset: usize, key: &str) -> Self {
        Self::new(offset, format_args!("the key {key:?} is repeated"))
    }

    /// Refuses a list or map at `offset` that stands inside `depth` others, if that is too many.
    pub fn check_depth(offset: usize, depth: usize) -> Result<(), Self> {
        if depth < MAX_DEPTH {
            return Ok(());
        }
        Err(Self::new(offset, format_args!("lists and maps may nest {MAX_DEPTH} deep at most")))
    }

    /// The message, with the line and column in `text`, which starts on `first_line`.
    pub fn locate(self, text: &str, first_line: u64) -> Error {
        let before = &text[..text.floor_char_boundary(self.offset)];
        let line = first_line + before.matches('\n').count() as u64;
        let column = 1 + before.chars().rev().take_while(|&c| c != '\n').count();
        let hint = look_alike(text, self.offset).map(|hint| format!("; {hint}")).unwrap_or_default();
        format!("line {line}, column {column}: {}{hint}", self.cause).into()
    }
}

/// How to read the numbers and bools that stand unquoted anywhere in a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    /// As the format defines them.
    Plain,
    /// A whole number is a float, so it may pass 64 bits.
    Float,
    /// As the strings that they are spelt with, so that `3.10` is not `3.1`.
    Spelling,
}

impl Reading {
    pub fn of(ty: &Type) -> Self {
        match ty.innermost() {
            Type::Str | Type::File | Type::Dir | Type::DateTime | Type::TimeDelta => Self::Spelling,
            Type::Float => Self::Float,
            _ => Self::Plain,
        }
    }

    pub fn bool(self, spelling: &str, flag: bool) -> Value {
        if self == Self::Spelling { Value::Str(spelling.to_owned()) } else { Value::Bool(flag) }
    }

    /// Reads what the format's parser found to be a number: decimal, or whole after `0x`, `0o` or
    /// `0b`, with or without `_` between digits.
    ///
    /// # Errors
    /// If 64 bits do not hold it.
    pub fn number(self, spelling: &str) -> Result<Value, String> {
        if self == Self::Spelling {
            return Ok(Value::Str(spelling.to_owned()));
        }
        let is_float = self == Self::Float && !spelling.contains(['x', 'o', 'b']);
        match whole_number(spelling).filter(|_| !is_float) {
            Some(number) => number.ok_or_else(|| {
                "an integer has 64 bits, and this needs more; put it in quotes to keep it".to_owned()
            }),
            None => parse_scalar(&Type::Float, spelling, Origin::Input).map_err(|error| error.to_string()),
        }
    }
}

/// The [`Reading`] for each name at the top of a document.
#[derive(Default)]
pub struct Readings<'a>(HashMap<&'a str, Reading>);

impl<'a> Readings<'a> {
    pub fn new(fields: &'a [Field]) -> Self {
        Self(fields.iter().map(|field| (field.name.as_str(), Reading::of(&field.ty))).collect())
    }

    pub fn of(&self, name: &str) -> Reading {
        self.0.get(name).copied().unwrap_or(Reading::Plain)
    }
}
