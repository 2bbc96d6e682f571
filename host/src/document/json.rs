//! JSON to nodes.

use jsonc_parser::ast::Value;
use jsonc_parser::common::Ranged;
use jsonc_parser::errors::ParseError;
use jsonc_parser::{CollectOptions, ParseOptions};
use stevo_plugin::value::MAX_DEPTH;

use super::node::{Entry, Kind, Mismatch, Node, Span};

/// Reads a file that a person keeps, with comments and trailing commas.
pub(super) fn parse(text: &str) -> Result<Node, Mismatch> {
    parse_with(text, true)
}

/// Reads a value.
pub(crate) fn parse_strict(text: &str) -> Result<Node, Mismatch> {
    parse_with(text, false)
}

fn parse_with(text: &str, by_hand: bool) -> Result<Node, Mismatch> {
    let options = ParseOptions {
        allow_comments: by_hand,
        allow_trailing_commas: by_hand,
        // Python writes these.
        allow_non_finite_numbers: true,
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        allow_hexadecimal_numbers: false,
        allow_unary_plus_numbers: false,
        allow_bare_decimal_point_numbers: false,
        allow_extended_string_escapes: false,
    };
    let parsed = jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &options).map_err(invalid)?;
    convert(parsed.value.ok_or_else(|| Mismatch::new(&(0..0), "is empty"))?, 0)
}

pub(super) fn invalid(error: ParseError) -> Mismatch {
    let span = error.range().start..error.range().end;
    Mismatch::new(&span, format!("is not valid JSON: {}", error.kind().to_string().to_lowercase()))
}

fn span_of(ranged: &impl Ranged) -> Span {
    ranged.start()..ranged.end()
}

fn convert(value: Value, depth: usize) -> Result<Node, Mismatch> {
    let span = span_of(&value);
    if depth > MAX_DEPTH {
        return Err(Mismatch::too_deep(&span));
    }
    let kind = match value {
        Value::NullKeyword(_) => Kind::Null,
        Value::StringLit(text) => Kind::Text(text.value.into_owned()),
        Value::NumberLit(number) => Kind::Bare(number.value.to_owned()),
        Value::BooleanLit(flag) => Kind::Bare(flag.value.to_string()),
        Value::Array(array) => Kind::List(
            array.elements.into_iter().map(|item| convert(item, depth + 1)).collect::<Result<_, _>>()?,
        ),
        Value::Object(object) => {
            let entries = object.properties.into_iter().map(|property| {
                let key_span = span_of(&property.name);
                Ok(Entry {
                    key: property.name.into_string(),
                    key_span,
                    node: convert(property.value, depth + 1)?,
                })
            });
            return Node::from_entries(entries.collect::<Result<_, _>>()?, span);
        }
    };
    Ok(Node { kind, span })
}
