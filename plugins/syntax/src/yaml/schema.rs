//! What YAML's unquoted words and tags mean.

use crate::integer::split_radix;

const CORE_TAG_PREFIX: &str = "tag:yaml.org,2002:";

/// What a YAML node is, by version 1.2's core schema.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Null,
    Text,
    Bool,
    Int,
    Float,
    List,
    Map,
}

impl Kind {
    /// What `text` is when it has neither quotes nor a tag.
    pub fn of_plain(text: &str) -> Self {
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let (digits, radix) = match split_radix(text) {
            (_, 2 | 10) => (unsigned, 10),
            prefixed => prefixed,
        };
        match text {
            "" | "~" | "null" | "Null" | "NULL" => Self::Null,
            "true" | "True" | "TRUE" | "false" | "False" | "FALSE" => Self::Bool,
            ".nan" | ".NaN" | ".NAN" => Self::Float,
            _ if matches!(unsigned, ".inf" | ".Inf" | ".INF") => Self::Float,
            _ if !digits.is_empty() && digits.chars().all(|c| c.is_digit(radix)) => Self::Int,
            // Rust reads the same decimals, and also `inf` and `nan`, which here are words.
            _ if text.contains(|c: char| c.is_ascii_digit()) && text.parse::<f64>().is_ok() => Self::Float,
            _ => Self::Text,
        }
    }

    /// What a scalar is. `tag` is in full: its handle and then its suffix.
    pub fn of_scalar(text: &str, is_plain: bool, tag: Option<&str>) -> Result<Self, String> {
        let Some(tag) = tag else { return Ok(if is_plain { Self::of_plain(text) } else { Self::Text }) };
        match (Self::of_tag(tag)?, Self::of_plain(text)) {
            (Self::Text, _) => Ok(Self::Text),
            (Self::Float, Self::Int) if split_radix(text).1 == 10 => Ok(Self::Float),
            (_, found) => found.check_tag(tag).map(|()| found),
        }
    }

    /// Refuses a tag that says anything else of the node.
    pub fn check_tag(self, tag: &str) -> Result<(), String> {
        if Self::of_tag(tag)? == self { Ok(()) } else { Err(refusal(tag, "does not fit its value")) }
    }

    fn of_tag(tag: &str) -> Result<Self, String> {
        match tag.strip_prefix(CORE_TAG_PREFIX) {
            Some("null") => Ok(Self::Null),
            Some("str" | "timestamp") => Ok(Self::Text),
            Some("bool") => Ok(Self::Bool),
            Some("int") => Ok(Self::Int),
            Some("float") => Ok(Self::Float),
            Some("seq") => Ok(Self::List),
            Some("map") => Ok(Self::Map),
            _ => Err(refusal(tag, "is not one of YAML's core tags")),
        }
    }
}

fn refusal(tag: &str, fault: &str) -> String {
    let tag = tag.replace(CORE_TAG_PREFIX, "!!");
    format!("the tag `{tag}` {fault}; put text that starts with `!` in quotes")
}
