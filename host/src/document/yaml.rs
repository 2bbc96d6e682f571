//! YAML to nodes.

use std::collections::{HashMap, HashSet};

use saphyr_parser::{Event, Marker, Parser, ScalarStyle, StrInput};
use stevo_plugin::value::MAX_DEPTH;

use super::{Entry, Kind, Mismatch, Node, Span, bare_value};
use crate::limits::YAML_NODES;

pub(super) fn parse(text: &str) -> Result<Node, Mismatch> {
    let mut reader = Reader {
        parser: Parser::new_from_str(text),
        offsets: text.char_indices().map(|(offset, _)| offset).collect(),
        length: text.len(),
        anchors: HashMap::new(),
        weight: 0,
    };
    let mut root = None;
    loop {
        match reader.next()? {
            (Event::StreamEnd, _) => return root.ok_or_else(|| Mismatch::new(&(0..0), "is empty")),
            (Event::DocumentStart(_), span) => {
                let event = reader.next()?;
                let node = reader.node(event, 0)?;
                if !matches!(node.kind, Kind::Null) && root.replace(node).is_some() {
                    return Err(Mismatch::new(&span, "holds more than one YAML document"));
                }
            }
            _ => {}
        }
    }
}

/// By the core schema, in which `nan` and `--1` are text.
fn is_number_or_bool(text: &str) -> bool {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let may_be_one = unsigned.starts_with(|c: char| c.is_ascii_digit() || ".tTfF".contains(c));
    may_be_one && !text.contains('_') && bare_value(text).is_some()
}

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    /// The byte at which each character starts: the parser counts characters.
    offsets: Vec<usize>,
    length: usize,
    anchors: HashMap<usize, Node>,
    /// What anchors and aliases have copied so far.
    weight: usize,
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Result<(Event<'a>, Span), Mismatch> {
        let event = self.parser.next_event();
        let offset = |marker: &Marker| self.offsets.get(marker.index()).copied().unwrap_or(self.length);
        match event {
            Some(Ok((event, span))) => Ok((event, offset(&span.start)..offset(&span.end))),
            Some(Err(error)) => {
                let at = offset(error.marker());
                Err(Mismatch::new(&(at..at), format!("is not valid YAML: {}", error.info())))
            }
            None => Ok((Event::StreamEnd, self.length..self.length)),
        }
    }

    fn node(&mut self, (event, span): (Event<'a>, Span), depth: usize) -> Result<Node, Mismatch> {
        if depth > MAX_DEPTH {
            return Err(Mismatch::too_deep(&span));
        }
        let (node, anchor) = match event {
            Event::Scalar(text, style, anchor, tag) => {
                let is_text = style != ScalarStyle::Plain || tag.is_some_and(|tag| tag.suffix == "str");
                let kind = match &*text {
                    "" | "~" | "null" | "Null" | "NULL" if !is_text => Kind::Null,
                    _ if !is_text && is_number_or_bool(&text) => Kind::Bare(text.into_owned()),
                    _ => Kind::Text(text.into_owned()),
                };
                (Node { kind, span }, anchor)
            }
            Event::SequenceStart(anchor, _) => (Node { kind: Kind::List(self.items(depth)?), span }, anchor),
            Event::MappingStart(anchor, _) => (Node::from_entries(self.entries(depth)?, span)?, anchor),
            Event::Alias(anchor) => {
                let node = self.anchors.get(&anchor).cloned();
                let node = node.ok_or_else(|| Mismatch::new(&span, "has an alias inside its own anchor"))?;
                self.weigh(&node, depth)?;
                (node, 0)
            }
            _ => return Err(Mismatch::new(&span, "is not valid YAML: a value is missing")),
        };
        if anchor != 0 {
            self.weigh(&node, depth)?;
            self.anchors.insert(anchor, node.clone());
        }
        Ok(node)
    }

    fn items(&mut self, depth: usize) -> Result<Vec<Node>, Mismatch> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd | Event::MappingEnd, _) => return Ok(items),
                event => items.push(self.node(event, depth + 1)?),
            }
        }
    }

    fn entries(&mut self, depth: usize) -> Result<Vec<Entry>, Mismatch> {
        let mut items = self.items(depth)?.into_iter();
        let (mut entries, mut merged) = (Vec::new(), Vec::new());
        while let (Some(key), Some(node)) = (items.next(), items.next()) {
            match (key.as_str(), node.kind) {
                (Some("<<"), Kind::Table(more)) => merged.extend(more),
                (Some("<<"), Kind::List(tables)) => {
                    for table in tables {
                        let Kind::Table(more) = table.kind else {
                            return Err(table.is_not("a table to merge"));
                        };
                        merged.extend(more);
                    }
                }
                (Some(text), kind) => {
                    let node = Node { kind, span: node.span };
                    entries.push(Entry { key: text.to_owned(), key_span: key.span.clone(), node });
                }
                (None, _) => {
                    let hint = "YAML reads `{{…}}` as a table: put an argument that starts with it in quotes";
                    return Err(key.mismatch("has a key that is not text").hint(hint));
                }
            }
        }
        let mut keys: HashSet<String> = entries.iter().map(|entry| entry.key.clone()).collect();
        entries.extend(merged.into_iter().filter(|entry| keys.insert(entry.key.clone())));
        Ok(entries)
    }

    /// Counts a copy of `node`, so that a few aliases cannot become gigabytes.
    fn weigh(&mut self, node: &Node, depth: usize) -> Result<(), Mismatch> {
        self.weight += 1 + node.as_str().map_or(0, |text| text.len() / 32);
        if self.weight > YAML_NODES {
            return Err(node.mismatch(format!("has aliases that expand past {YAML_NODES} values")));
        }
        if depth > MAX_DEPTH {
            return Err(Mismatch::too_deep(&node.span));
        }
        match &node.kind {
            Kind::List(items) => items.iter().try_for_each(|item| self.weigh(item, depth + 1)),
            Kind::Table(entries) => entries.iter().try_for_each(|entry| {
                self.weight += entry.key.len() / 32;
                self.weigh(&entry.node, depth + 1)
            }),
            _ => Ok(()),
        }
    }
}
