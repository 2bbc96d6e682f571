//! TOML to nodes.

use stevo_plugin::value::MAX_DEPTH;
use toml::de::{DeTable, DeValue};

use super::node::{Entry, Kind, Mismatch, Node, Span};

pub(super) fn parse(text: &str) -> Result<Node, Mismatch> {
    let table = DeTable::parse(text).map_err(|error| {
        Mismatch::new(&error.span().unwrap_or_default(), format!("is not valid TOML: {}", error.message()))
    })?;
    convert(text, 0..0, DeValue::Table(table.into_inner()), 0)
}

fn convert(text: &str, span: Span, value: DeValue, depth: usize) -> Result<Node, Mismatch> {
    if depth > MAX_DEPTH {
        return Err(Mismatch::too_deep(&span));
    }
    let child = |value: toml::Spanned<DeValue>| convert(text, value.span(), value.into_inner(), depth + 1);
    let kind = match value {
        DeValue::String(string) => Kind::Text(string.into_owned()),
        DeValue::Array(items) => Kind::List(items.into_iter().map(child).collect::<Result<_, _>>()?),
        DeValue::Table(table) => {
            let entries = table.into_iter().map(|(key, value)| {
                Ok(Entry { key_span: key.span(), key: key.into_inner().into_owned(), node: child(value)? })
            });
            let mut entries = entries.collect::<Result<Vec<_>, _>>()?;
            entries.sort_by_key(|entry| entry.key_span.start);
            Kind::Table(entries)
        }
        _ => Kind::Bare(text[span.clone()].to_owned()),
    };
    Ok(Node { kind, span })
}
