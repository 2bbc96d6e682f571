//! Declared types, and how a task file spells them.

use std::fmt;
use std::str::FromStr;

use super::MAX_DEPTH;

/// The declared type of an input or an output.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Type {
    /// `int`, of 64 bits.
    Int,
    /// `float`, of 64 bits.
    Float,
    /// `str`.
    Str,
    /// `bool`.
    Bool,
    /// `datetime`.
    DateTime,
    /// `timedelta`, or `duration`.
    TimeDelta,
    /// `File`.
    File,
    /// `Dir`.
    Dir,
    /// `dict`: any JSON object.
    Dict,
    /// `list[T]`.
    List(Box<Type>),
    /// `dict[str,T]`.
    Map(Box<Type>),
    /// `Optional[T]`.
    Optional(Box<Type>),
    /// A type that a converter offers, by its name in lower case.
    Custom(String),
}

impl Type {
    /// The built-in types that take no parameter.
    pub const SIMPLE: [Self; 9] = [
        Self::Int,
        Self::Float,
        Self::Str,
        Self::Bool,
        Self::DateTime,
        Self::TimeDelta,
        Self::File,
        Self::Dir,
        Self::Dict,
    ];

    /// The type inside all lists, maps and optionals.
    pub fn innermost(&self) -> &Self {
        match self {
            Self::List(inner) | Self::Map(inner) | Self::Optional(inner) => inner.innermost(),
            simple => simple,
        }
    }

    /// The type without its `Optional`.
    pub fn required(&self) -> &Self {
        match self {
            Self::Optional(inner) => inner,
            other => other,
        }
    }

    /// Whether null is a value of this type.
    pub fn is_optional(&self) -> bool {
        matches!(self, Self::Optional(_))
    }

    /// Whether values of this type are, or hold, files or folders.
    pub fn holds_paths(&self) -> bool {
        matches!(self.innermost(), Self::File | Self::Dir)
    }

    fn parse(text: &str, depth: usize) -> Result<Self, String> {
        if depth > MAX_DEPTH {
            return Err(format!("a type may nest {MAX_DEPTH} deep at most"));
        }
        let text = text.trim();
        let Some((outer, inner)) = text.strip_suffix(']').and_then(|text| text.split_once('[')) else {
            return Self::parse_name(text);
        };
        let parse = |inner| Self::parse(inner, depth + 1).map(Box::new);
        match outer.trim() {
            "list" => parse(inner).map(Self::List),
            "optional" => {
                parse(inner).map(|inner| if inner.is_optional() { *inner } else { Self::Optional(inner) })
            }
            "dict" => match inner.split_once(',') {
                Some((key, value)) if key.trim() == "str" => parse(value).map(Self::Map),
                _ => Err("a dict's keys are strings: write `dict[str,T]`".to_owned()),
            },
            other => Err(format!("`{other}` takes no `[…]`; only list, dict and Optional do")),
        }
    }

    fn parse_name(name: &str) -> Result<Self, String> {
        let is_name_char = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-' | '.');
        Ok(match name {
            "int" => Self::Int,
            "float" => Self::Float,
            "str" => Self::Str,
            "bool" => Self::Bool,
            "datetime" => Self::DateTime,
            "timedelta" | "duration" => Self::TimeDelta,
            "file" => Self::File,
            "dir" => Self::Dir,
            "dict" => Self::Dict,
            "list" | "optional" => return Err(format!("say what it holds: `{name}[str]`")),
            _ if !name.is_empty() && name.chars().all(is_name_char) => Self::Custom(name.to_owned()),
            _ => return Err("a type is written like `int`, `list[File]` or `Optional[str]`".to_owned()),
        })
    }
}

impl FromStr for Type {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::parse(&text.to_lowercase(), 0)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Int => "int",
            Self::Float => "float",
            Self::Str => "str",
            Self::Bool => "bool",
            Self::DateTime => "datetime",
            Self::TimeDelta => "timedelta",
            Self::File => "File",
            Self::Dir => "Dir",
            Self::Dict => "dict",
            Self::Custom(name) => name,
            Self::List(inner) => return write!(f, "list[{inner}]"),
            Self::Map(inner) => return write!(f, "dict[str,{inner}]"),
            Self::Optional(inner) => return write!(f, "Optional[{inner}]"),
        })
    }
}

impl serde::Serialize for Type {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> serde::Deserialize<'de> for Type {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}
