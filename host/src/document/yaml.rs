//! YAML to nodes.

use std::collections::HashMap;

use indexmap::IndexMap;
use saphyr_parser::{Event, Marker, Parser, ScalarStyle, StrInput, Tag};
use stevo_plugin::value::bare::Yaml;
use stevo_plugin::value::{MAX_DEPTH, Origin, Type, parse_scalar};

use super::{Entry, Kind, Mismatch, Node, Span};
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

fn in_full(tag: &Tag) -> String {
    format!("{}{}", tag.handle, tag.suffix)
}

fn scalar(text: String, style: ScalarStyle, tag: Option<&Tag>) -> Result<Kind, String> {
    Ok(match Yaml::of_scalar(&text, style == ScalarStyle::Plain, tag.map(in_full).as_deref())? {
        Yaml::Null => Kind::Null,
        Yaml::Text => Kind::Text(text),
        // The spelling of `!!float 1` would be read as an int.
        Yaml::Float if tag.is_some() && Yaml::of_plain(&text) == Yaml::Int => {
            Kind::Decoded(parse_scalar(&Type::Float, &text, Origin::Input).map_err(|why| why.to_string())?)
        }
        _ => Kind::Bare(text),
    })
}

/// Adds what follows `<<`: a table, or a list of them in which the earlier wins.
fn merge(node: Node, merged: &mut IndexMap<String, Entry>) -> Result<(), Mismatch> {
    match node.kind {
        Kind::Table(entries) => {
            for entry in entries {
                merged.entry(entry.key.clone()).or_insert(entry);
            }
            Ok(())
        }
        Kind::List(tables) => tables.into_iter().try_for_each(|table| merge(table, merged)),
        _ => Err(node.is_not("a table to merge")),
    }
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
        let refuse = |why| Mismatch::new(&span, format!("cannot be read: {why}"));
        let check = |found: Yaml, tag: Option<&Tag>| {
            tag.map_or(Ok(()), |tag| found.check_tag(&in_full(tag)).map_err(refuse))
        };
        let (node, anchor) = match event {
            Event::Scalar(text, style, anchor, tag) => {
                let kind = scalar(text.into_owned(), style, tag.as_deref()).map_err(refuse)?;
                (Node { kind, span }, anchor)
            }
            Event::SequenceStart(anchor, tag) => {
                check(Yaml::List, tag.as_deref())?;
                (Node { kind: Kind::List(self.items(depth)?), span }, anchor)
            }
            Event::MappingStart(anchor, tag) => {
                check(Yaml::Map, tag.as_deref())?;
                (Node::from_entries(self.entries(depth)?, span)?, anchor)
            }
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
                (Event::SequenceEnd, _) => return Ok(items),
                event => items.push(self.node(event, depth + 1)?),
            }
        }
    }

    fn entries(&mut self, depth: usize) -> Result<Vec<Entry>, Mismatch> {
        let (mut own, mut merged) = (Vec::new(), IndexMap::new());
        loop {
            let event = self.next()?;
            let (spelling, is_merge) = match &event.0 {
                Event::MappingEnd => break,
                Event::Scalar(text, style, _, tag) => {
                    (Some(text.to_string()), text == "<<" && *style == ScalarStyle::Plain && tag.is_none())
                }
                _ => (None, false),
            };
            let key = self.node(event, depth + 1)?;
            let Some(text) = spelling.or_else(|| key.as_str().map(str::to_owned)) else {
                let hint = "YAML reads `{{…}}` as a table: put an argument that starts with it in quotes";
                return Err(key.mismatch("has a key that is not text").hint(hint));
            };
            let event = self.next()?;
            let node = self.node(event, depth + 1)?;
            if is_merge {
                merge(node, &mut merged)?;
            } else {
                own.push(Entry { key: text, key_span: key.span, node });
            }
        }
        // Merged keys come first, as in PyYAML. Each gives way once, so that a repeat is still seen.
        let (mut places, mut entries): (HashMap<_, _>, Vec<_>) =
            merged.into_iter().enumerate().map(|(place, (key, entry))| ((key, place), entry)).unzip();
        for entry in own {
            match places.remove(&entry.key) {
                Some(place) => entries[place] = entry,
                None => entries.push(entry),
            }
        }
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
