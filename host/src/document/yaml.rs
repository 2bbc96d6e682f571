//! YAML to nodes.

use stevo_plugin::value::{Origin, Type, parse_scalar};
use stevo_syntax::yaml::{self, Content};

use super::node::{Entry, Kind, Mismatch, Node};

pub(super) fn parse(text: &str) -> Result<Node, Mismatch> {
    let root = yaml::load(text)
        .map_err(|fault| Mismatch::new(&fault.span, format!("is not valid YAML: {}", fault.cause)))?;
    root.map(convert).ok_or_else(|| Mismatch::new(&(0..0), "is empty"))
}

fn convert(yaml::Node { content, span }: yaml::Node) -> Node {
    let kind = match content {
        Content::Scalar(yaml::Kind::Null, _) => Kind::Null,
        Content::Scalar(yaml::Kind::Text, text) => Kind::Text(text),
        // The spelling of `!!float 1` would be read as an int.
        Content::Scalar(yaml::Kind::Float, text) if yaml::Kind::of_plain(&text) == yaml::Kind::Int => {
            parse_scalar(&Type::Float, &text, Origin::Input).map_or(Kind::Bare(text), Kind::Decoded)
        }
        Content::Scalar(_, text) => Kind::Bare(text),
        Content::List(items) => Kind::List(items.into_iter().map(convert).collect()),
        Content::Map(entries) => {
            let entry = |(key, (key_span, node))| Entry { key, key_span, node: convert(node) };
            Kind::Table(entries.into_iter().map(entry).collect())
        }
    };
    Node { kind, span }
}
