//! Builds values from the parser's events, by YAML 1.2's core schema and with merge keys.

use std::collections::HashMap;

use common::document::{Fault, Reading, Readings};
use saphyr_parser::{Event, Parser, ScalarStyle, Span, Tag};
use stevo_plugin::Result;
use stevo_plugin::value::bare::Yaml;
use stevo_plugin::value::{Map, Value};

/// What aliases may add to a document, in nodes plus bytes of text, beyond ten times its own size.
const ALIAS_ALLOWANCE: usize = 200_000;

pub fn document(text: &str, readings: &Readings) -> Result<Map> {
    read(text, readings).map_err(|fault| fault.counted_in_chars(text).locate(text, 1))
}

fn read(text: &str, readings: &Readings) -> Result<Map, Fault> {
    let (events, anchors) = events(text)?;
    let mut builder =
        Builder { events: &events, anchors, budget: ALIAS_ALLOWANCE + text.len().saturating_mul(10) };
    match events.first() {
        None => Ok(Map::new()),
        Some((Event::Scalar(text, ScalarStyle::Plain, ..), _)) if text.is_empty() => Ok(Map::new()),
        Some((Event::MappingStart(..), _)) => builder.mapping(&mut 1, 0, &|name| readings.of(name)),
        Some((_, span)) => Err(Fault::new(span.start.index(), "expected a mapping, such as `name: 1`")),
    }
}

type Events<'a> = Vec<(Event<'a>, Span)>;

/// The events of the one document's nodes, and where among them each anchor's node starts.
///
/// An alias replays its anchor's events, since a scalar's reading depends on where it is used.
fn events(text: &str) -> Result<(Events<'_>, HashMap<usize, usize>), Fault> {
    let (mut events, mut anchors, mut depth) = (Events::new(), HashMap::new(), 0);
    for parsed in Parser::new_from_str(text) {
        let (event, span) = parsed.map_err(|error| Fault::new(error.marker().index(), error.info()))?;
        let at = span.start.index();
        let (anchor, tag) = match &event {
            Event::DocumentStart(_) if !events.is_empty() => {
                return Err(Fault::new(at, "a second document starts here, and there may be only one"));
            }
            Event::SequenceStart(anchor, tag) | Event::MappingStart(anchor, tag) => {
                Fault::check_depth(at, depth)?;
                depth += 1;
                (*anchor, tag.as_deref())
            }
            Event::SequenceEnd | Event::MappingEnd => {
                depth -= 1;
                (0, None)
            }
            Event::Scalar(_, _, anchor, tag) => (*anchor, tag.as_deref()),
            Event::Alias(_) => (0, None),
            _ => continue,
        };
        if let Some(tag) = tag.map(in_full) {
            let checked = match &event {
                Event::Scalar(text, ..) => Yaml::of_scalar(text, false, Some(&tag)).map(drop),
                Event::SequenceStart(..) => Yaml::List.check_tag(&tag),
                _ => Yaml::Map.check_tag(&tag),
            };
            checked.map_err(|cause| Fault::new(at, cause))?;
        }
        if anchor != 0 {
            anchors.insert(anchor, events.len());
        }
        events.push((event, span));
    }
    Ok((events, anchors))
}

fn in_full(tag: &Tag) -> String {
    format!("{}{}", tag.handle, tag.suffix)
}

struct Builder<'a> {
    events: &'a [(Event<'a>, Span)],
    anchors: HashMap<usize, usize>,
    budget: usize,
}

impl<'a> Builder<'a> {
    /// Takes the event at `next`. For an alias it gives the anchor's event, and the place after it.
    fn take(&mut self, next: &mut usize) -> Result<(&'a Event<'a>, usize, Option<usize>), Fault> {
        let (mut event, at) = (&self.events[*next].0, self.events[*next].1.start.index());
        *next += 1;
        let mut detour = None;
        if let Event::Alias(anchor) = event {
            let start =
                *self.anchors.get(anchor).ok_or_else(|| Fault::new(at, "this alias has no anchor"))?;
            (event, detour) = (&self.events[start].0, Some(start + 1));
        }
        let cost = if let Event::Scalar(text, ..) = event { 1 + text.len() } else { 1 };
        let too_large = || Fault::new(at, "aliases make this document too large");
        self.budget = self.budget.checked_sub(cost).ok_or_else(too_large)?;
        Ok((event, at, detour))
    }

    fn node(&mut self, next: &mut usize, depth: usize, reading: Reading) -> Result<Value, Fault> {
        let (event, at, mut detour) = self.take(next)?;
        let next = detour.as_mut().unwrap_or(next);
        if let Event::Scalar(text, style, _, tag) = event {
            return scalar(text, *style, tag.as_deref(), reading).map_err(|cause| Fault::new(at, cause));
        }
        Fault::check_depth(at, depth)?;
        if let Event::MappingStart(..) = event {
            return self.mapping(next, depth, &|_| reading).map(Value::Map);
        }
        let mut items = Vec::new();
        while !self.take_end(next) {
            items.push(self.node(next, depth + 1, reading)?);
        }
        Ok(Value::List(items))
    }

    fn take_end(&self, next: &mut usize) -> bool {
        let is_end = matches!(self.events[*next].0, Event::SequenceEnd | Event::MappingEnd);
        *next += usize::from(is_end);
        is_end
    }

    fn mapping(
        &mut self,
        next: &mut usize,
        depth: usize,
        reading_of: &dyn Fn(&str) -> Reading,
    ) -> Result<Map, Fault> {
        let (mut own, mut merged) = (Map::new(), Map::new());
        while !self.take_end(next) {
            match self.take(next)? {
                (Event::Scalar(key, ScalarStyle::Plain, _, None), _, None) if key == "<<" => {
                    self.merge(next, depth + 1, reading_of, &mut merged)?;
                }
                (Event::Scalar(key, ..), at, _) => {
                    let value = self.node(next, depth + 1, reading_of(key))?;
                    if own.insert(key.to_string(), value).is_some() {
                        return Err(Fault::repeated_key(at, key));
                    }
                }
                (_, at, _) => return Err(Fault::new(at, "a key must be text, not a list or a mapping")),
            }
        }
        if merged.is_empty() {
            return Ok(own);
        }
        merged.extend(own);
        Ok(merged)
    }

    /// Adds what follows `<<`: a mapping, or a list of them in which the earlier wins.
    fn merge(
        &mut self,
        next: &mut usize,
        depth: usize,
        reading_of: &dyn Fn(&str) -> Reading,
        merged: &mut Map,
    ) -> Result<(), Fault> {
        let (event, at, mut detour) = self.take(next)?;
        let next = detour.as_mut().unwrap_or(next);
        Fault::check_depth(at, depth)?;
        match event {
            Event::MappingStart(..) => {
                for (key, value) in self.mapping(next, depth, reading_of)? {
                    merged.entry(key).or_insert(value);
                }
            }
            Event::SequenceStart(..) => {
                while !self.take_end(next) {
                    self.merge(next, depth + 1, reading_of, merged)?;
                }
            }
            _ => return Err(Fault::new(at, "`<<` merges a mapping, or a list of mappings")),
        }
        Ok(())
    }
}

fn scalar(text: &str, style: ScalarStyle, tag: Option<&Tag>, reading: Reading) -> Result<Value, String> {
    match Yaml::of_scalar(text, style == ScalarStyle::Plain, tag.map(in_full).as_deref())? {
        Yaml::Null => Ok(Value::Null),
        _ if reading == Reading::Spelling => Ok(Value::Str(text.to_owned())),
        Yaml::Bool => Ok(Value::Bool(text.starts_with(['t', 'T']))),
        Yaml::Int => reading.number(text),
        // Rust spells `.inf` and `.nan` without the point.
        Yaml::Float if text.ends_with(['f', 'F', 'n', 'N']) => Reading::Float.number(&text.replace('.', "")),
        Yaml::Float => Reading::Float.number(text),
        _ => Ok(Value::Str(text.to_owned())),
    }
}
