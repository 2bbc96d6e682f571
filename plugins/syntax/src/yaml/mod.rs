//! Loads YAML into a tree that keeps places and spellings, with aliases and merge keys resolved.

mod schema;

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use indexmap::IndexMap;
use saphyr_parser::{Event, Parser, ScalarStyle, StrInput, Tag};
pub use schema::Kind;
use stevo_plugin::value::MAX_DEPTH;

/// How many values aliases may copy, or one for each byte of a longer text.
const MAX_COPIED_VALUES: usize = 2_000_000;
/// So much text counts as one more value.
const BYTES_PER_VALUE: usize = 32;

/// Bytes of the text.
pub type Span = Range<usize>;

#[derive(Clone, Debug)]
pub struct Node {
    pub content: Content,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum Content {
    /// With its spelling, since a declared type may decide how that is read.
    Scalar(Kind, String),
    List(Vec<Node>),
    Map(Vec<Entry>),
}

/// A key, and its span with its value.
pub type Entry = (String, (Span, Node));

/// Why a text cannot be loaded, and where.
#[derive(Debug)]
pub struct Fault {
    pub span: Span,
    pub cause: String,
}

impl Fault {
    fn new(span: &Span, cause: impl Into<String>) -> Self {
        Self { span: span.clone(), cause: cause.into() }
    }
}

/// The text's one document, unless it has none that is not null.
pub fn load(text: &str) -> Result<Option<Node>, Fault> {
    let mut loader = Loader {
        parser: Parser::new_from_str(text),
        cursor: Cursor { text, is_ascii: text.is_ascii(), chars: 0, bytes: 0 },
        anchors: HashMap::new(),
        copied: 0,
    };
    let mut root = None;
    loop {
        match loader.next()? {
            (Event::StreamEnd, _) => return Ok(root),
            (Event::DocumentStart(_), span) => {
                let node = loader.next_node(0)?;
                if !matches!(node.content, Content::Scalar(Kind::Null, _)) && root.replace(node).is_some() {
                    return Err(Fault::new(
                        &span,
                        "a second document starts here, and there may be only one",
                    ));
                }
            }
            _ => {}
        }
    }
}

/// Turns the parser's count of characters into bytes. Each place is near the last.
struct Cursor<'a> {
    text: &'a str,
    is_ascii: bool,
    chars: usize,
    bytes: usize,
}

impl Cursor<'_> {
    fn seek(&mut self, chars: usize) -> usize {
        if self.is_ascii {
            return chars.min(self.text.len());
        }
        let (before, after) = self.text.split_at(self.bytes);
        for c in before.chars().rev().take(self.chars.saturating_sub(chars)) {
            (self.chars, self.bytes) = (self.chars - 1, self.bytes - c.len_utf8());
        }
        for c in after.chars().take(chars - self.chars) {
            (self.chars, self.bytes) = (self.chars + 1, self.bytes + c.len_utf8());
        }
        self.bytes
    }
}

struct Loader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    cursor: Cursor<'a>,
    anchors: HashMap<usize, Node>,
    /// The values that anchors and aliases have copied so far.
    copied: usize,
}

impl<'a> Loader<'a> {
    fn next(&mut self) -> Result<(Event<'a>, Span), Fault> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => {
                Ok((event, self.cursor.seek(span.start.index())..self.cursor.seek(span.end.index())))
            }
            Some(Err(error)) => {
                let at = self.cursor.seek(error.marker().index());
                Err(Fault::new(&(at..at), error.info()))
            }
            None => Ok((Event::StreamEnd, 0..0)),
        }
    }

    fn next_node(&mut self, depth: usize) -> Result<Node, Fault> {
        let event = self.next()?;
        self.node(event, depth)
    }

    fn node(&mut self, (event, span): (Event<'a>, Span), depth: usize) -> Result<Node, Fault> {
        let refuse = |cause: String| Fault::new(&span, cause);
        let open = |kind: Kind, tag: Option<&Tag>| {
            check_depth(&span, depth)?;
            tag.map_or(Ok(()), |tag| kind.check_tag(&in_full(tag)).map_err(refuse))
        };
        let (content, anchor) = match event {
            Event::Scalar(text, style, anchor, tag) => {
                let tag = tag.as_deref().map(in_full);
                let kind =
                    Kind::of_scalar(&text, style == ScalarStyle::Plain, tag.as_deref()).map_err(refuse)?;
                (Content::Scalar(kind, text.into_owned()), anchor)
            }
            Event::SequenceStart(anchor, tag) => {
                open(Kind::List, tag.as_deref())?;
                (Content::List(self.items(depth)?), anchor)
            }
            Event::MappingStart(anchor, tag) => {
                open(Kind::Map, tag.as_deref())?;
                (Content::Map(self.entries(depth)?), anchor)
            }
            Event::Alias(anchor) => {
                let node = self.anchors.get(&anchor).cloned();
                let node = node.ok_or_else(|| Fault::new(&span, "an alias stands inside its own anchor"))?;
                self.count_copy(&node, &span, depth)?;
                return Ok(node);
            }
            _ => return Err(Fault::new(&span, "a value is missing")),
        };
        let node = Node { content, span };
        if anchor != 0 {
            self.count_copy(&node, &node.span, depth)?;
            self.anchors.insert(anchor, node.clone());
        }
        Ok(node)
    }

    fn items(&mut self, depth: usize) -> Result<Vec<Node>, Fault> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd, _) => return Ok(items),
                event => items.push(self.node(event, depth + 1)?),
            }
        }
    }

    fn entries(&mut self, depth: usize) -> Result<Vec<Entry>, Fault> {
        let (mut own, mut merged) = (Vec::new(), IndexMap::new());
        loop {
            let event = self.next()?;
            if matches!(event.0, Event::MappingEnd) {
                break;
            }
            let is_merge =
                matches!(&event.0, Event::Scalar(text, ScalarStyle::Plain, _, None) if text == "<<");
            let Node { content, span } = self.node(event, depth + 1)?;
            let Content::Scalar(_, key) = content else {
                return Err(Fault::new(
                    &span,
                    "a key must be text; put text that starts with `{{` in quotes",
                ));
            };
            let node = self.next_node(depth + 1)?;
            if is_merge {
                merge(node, &mut merged)?;
            } else {
                own.push((key, (span, node)));
            }
        }
        if let Some((key, (span, _))) = first_repeated(&own) {
            return Err(Fault::new(span, format!("the key {key:?} is repeated")));
        }
        if merged.is_empty() {
            return Ok(own);
        }
        // Merged keys come first, as in PyYAML.
        merged.extend(own);
        Ok(merged.into_iter().collect())
    }

    /// Counts a copy of `node` that is made at `span`, so that a few aliases cannot become gigabytes.
    fn count_copy(&mut self, node: &Node, span: &Span, depth: usize) -> Result<(), Fault> {
        self.copied += 1;
        match &node.content {
            Content::Scalar(_, text) => self.copied += text.len() / BYTES_PER_VALUE,
            Content::List(items) => {
                check_depth(span, depth)?;
                items.iter().try_for_each(|item| self.count_copy(item, span, depth + 1))?;
            }
            Content::Map(entries) => {
                check_depth(span, depth)?;
                for (key, (_, item)) in entries {
                    self.copied += key.len() / BYTES_PER_VALUE;
                    self.count_copy(item, span, depth + 1)?;
                }
            }
        }
        let limit = MAX_COPIED_VALUES.max(self.cursor.text.len());
        if self.copied > limit {
            return Err(Fault::new(span, format!("aliases expand past the limit of {limit} values")));
        }
        Ok(())
    }
}

fn first_repeated(entries: &[Entry]) -> Option<&Entry> {
    // Most mappings are a row of a few keys, where comparing them all is faster than hashing.
    if entries.len() <= 16 {
        let is_repeat = |at: &usize| entries[..*at].iter().any(|(key, _)| *key == entries[*at].0);
        return (0..entries.len()).find(is_repeat).map(|at| &entries[at]);
    }
    let mut seen = HashSet::with_capacity(entries.len());
    entries.iter().find(|(key, _)| !seen.insert(key))
}

fn check_depth(span: &Span, depth: usize) -> Result<(), Fault> {
    if depth < MAX_DEPTH {
        return Ok(());
    }
    Err(Fault::new(span, format!("lists and maps may nest {MAX_DEPTH} deep at most")))
}

fn in_full(tag: &Tag) -> String {
    format!("{}{}", tag.handle, tag.suffix)
}

/// Adds what follows `<<`: a mapping, or a list of them in which the earlier wins.
fn merge(node: Node, merged: &mut IndexMap<String, (Span, Node)>) -> Result<(), Fault> {
    match node.content {
        Content::Map(entries) => {
            for (key, entry) in entries {
                merged.entry(key).or_insert(entry);
            }
            Ok(())
        }
        Content::List(maps) => maps.into_iter().try_for_each(|map| merge(map, merged)),
        Content::Scalar(..) => Err(Fault::new(&node.span, "`<<` merges a mapping, or a list of mappings")),
    }
}
