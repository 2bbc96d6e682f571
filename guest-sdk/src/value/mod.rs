//! The values and types that stevo and its plugins share, and the rules that read them from text.

mod cursor;
mod datetime;
mod text;
mod timedelta;
mod types;
mod wire;

pub use datetime::DateTime;
pub use text::{Origin, TextError, parse_scalar, trim};
pub use timedelta::TimeDelta;
pub use types::Type;
pub use wire::WireError;

/// How deep lists and maps may nest, in a value or a type.
pub const MAX_DEPTH: usize = 100;

/// Named values, in the order they were given.
pub type Map = indexmap::IndexMap<String, Value>;

/// The value of an input or an output.
///
/// It serializes as a result does: times as ISO 8601 strings and, in formats made for people,
/// non-finite floats as `"NaN"`, `"Infinity"` and `"-Infinity"`. Deserializing gives plain data;
/// [`Value::typed`] restores the rest.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Value {
    /// An `Optional` with nothing in it.
    #[default]
    Null,
    /// A `bool`.
    Bool(bool),
    /// An `int`.
    Int(i64),
    /// A whole number above `i64::MAX`, which only a `dict` or a plugin's type can hold.
    UInt(u64),
    /// A `float`.
    Float(f64),
    /// A `str`.
    Str(String),
    /// A `datetime`.
    DateTime(DateTime),
    /// A `timedelta`.
    TimeDelta(TimeDelta),
    /// A `File`, by its path.
    File(String),
    /// A `Dir`, by its path.
    Dir(String),
    /// A `list[T]`.
    List(Vec<Value>),
    /// A `dict[str,T]` or a `dict`.
    Map(Map),
}

impl Value {
    /// Turns the strings of deserialized data back into the times and paths that `ty` declares.
    /// Anything that does not fit the type is left as it is.
    #[must_use]
    pub fn typed(self, ty: &Type) -> Self {
        match (self, ty) {
            (value, Type::Optional(inner)) => value.typed(inner),
            (Self::Str(path), Type::File) => Self::File(path),
            (Self::Str(path), Type::Dir) => Self::Dir(path),
            (Self::Str(text), Type::Float | Type::DateTime | Type::TimeDelta) => {
                parse_scalar(ty, &text, Origin::Output).unwrap_or(Self::Str(text))
            }
            (Self::List(items), Type::List(inner)) => {
                Self::List(items.into_iter().map(|item| item.typed(inner)).collect())
            }
            (Self::Map(map), Type::Map(inner)) => {
                Self::Map(map.into_iter().map(|(key, item)| (key, item.typed(inner))).collect())
            }
            (value, _) => value,
        }
    }
}
