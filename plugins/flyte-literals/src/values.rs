//! [`Value`] to and from [`Literal`].

use prost_types::value::Kind;
use prost_types::{Duration, Struct, Timestamp};
use stevo_plugin::value::{DateTime, Map, TimeDelta, Type, Value};

use crate::{
    Binary, Blob, BlobDimensionality, BlobMetadata, Error, Literal, LiteralCollection, LiteralMap,
    LiteralType, LiteralValue, NamedLiteral, Primitive, PrimitiveValue, Scalar, ScalarValue, Union,
};

const MSGPACK_TAG: &str = "msgpack";
/// The key in a literal's metadata for a datetime as it was given.
const DATETIME_KEY: &str = "stevo.datetime";
const MICROS_PER_SECOND: i64 = 1_000_000;

/// What becomes of a datetime's offset from UTC, for which Flyte's timestamp has no room.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Offsets {
    /// Only the instant is written, as Flyte's SDK does.
    Drop,
    /// The literal's metadata keeps the offset, or the lack of one. Flyte sees the same instant.
    Keep,
}

impl Literal {
    /// `value`, which is of type `ty`, as Flyte's SDK writes it. A `dict` and a plugin's type are
    /// MessagePack.
    pub fn new(value: &Value, ty: &Type, offsets: Offsets) -> Self {
        let item_type = match ty {
            Type::List(inner) | Type::Map(inner) => inner,
            other => other,
        };
        let item = |value| Self::new(value, item_type, offsets);
        match (value, ty) {
            (Value::Null, Type::Optional(_)) => {
                union(ScalarValue::NoneType(()).into(), LiteralType::none_variant())
            }
            (_, Type::Optional(inner)) => {
                union(Self::new(value, inner, offsets), LiteralType::variant(inner))
            }
            (Value::File(uri), _) => blob(uri, BlobDimensionality::Single),
            (Value::Dir(uri), _) => blob(uri, BlobDimensionality::Multipart),
            (_, Type::Dict | Type::Custom(_)) | (Value::UInt(_), _) => {
                ScalarValue::Binary(Binary { value: value.to_msgpack(), tag: MSGPACK_TAG.into() }).into()
            }
            (Value::Null, _) => ScalarValue::NoneType(()).into(),
            (Value::Bool(flag), _) => PrimitiveValue::Boolean(*flag).into(),
            (Value::Int(number), _) => PrimitiveValue::Integer(*number).into(),
            (Value::Float(number), _) => PrimitiveValue::FloatValue(*number).into(),
            (Value::Str(text), _) => PrimitiveValue::StringValue(text.clone()).into(),
            (Value::DateTime(time), _) => timestamp(*time, offsets),
            (Value::TimeDelta(span), _) => duration(*span),
            (Value::List(items), _) => {
                LiteralValue::Collection(LiteralCollection { literals: items.iter().map(item).collect() })
                    .into()
            }
            (Value::Map(map), _) => {
                LiteralValue::Map(map.iter().map(|(key, value)| (key.clone(), item(value))).collect()).into()
            }
        }
    }

    /// The value, with a File or Dir as its URI. Times are cut to the microsecond.
    ///
    /// # Errors
    /// If stevo has no such value.
    pub fn to_value(&self) -> Result<Value, Error> {
        let scalar = match self.value.as_ref().ok_or_else(unknown_kind)? {
            LiteralValue::Collection(items) => {
                return items.literals.iter().map(Self::to_value).collect::<Result<_, _>>().map(Value::List);
            }
            LiteralValue::Map(map) => return map.to_values().map(Value::Map),
            LiteralValue::Scalar(scalar) => scalar.value.as_ref().ok_or_else(unknown_kind)?,
        };
        match scalar {
            ScalarValue::Primitive(primitive) => {
                self.primitive(primitive.value.as_ref().ok_or_else(unknown_kind)?)
            }
            ScalarValue::Blob(Blob { metadata, uri }) => Ok(match metadata.r#type.dimensionality() {
                BlobDimensionality::Single => Value::File(uri.clone()),
                BlobDimensionality::Multipart => Value::Dir(uri.clone()),
            }),
            ScalarValue::Binary(Binary { value, tag }) if tag == MSGPACK_TAG => {
                Value::from_msgpack(value).map_err(|error| Error(format!("wrong MessagePack: {error}")))
            }
            ScalarValue::Binary(Binary { tag, .. }) => {
                Err(Error(format!("binary data must be tagged {MSGPACK_TAG:?}, not {tag:?}")))
            }
            ScalarValue::NoneType(()) => Ok(Value::Null),
            ScalarValue::Generic(object) => Ok(generic_object(object)),
            ScalarValue::Union(union) => union.value.to_value(),
        }
    }

    fn primitive(&self, primitive: &PrimitiveValue) -> Result<Value, Error> {
        Ok(match primitive {
            PrimitiveValue::Integer(number) => Value::Int(*number),
            PrimitiveValue::FloatValue(number) => Value::Float(*number),
            PrimitiveValue::StringValue(text) => Value::Str(text.clone()),
            PrimitiveValue::Boolean(flag) => Value::Bool(*flag),
            PrimitiveValue::Duration(Duration { seconds, nanos }) => {
                Value::TimeDelta(TimeDelta { micros: micros(*seconds, *nanos)? })
            }
            PrimitiveValue::Datetime(Timestamp { seconds, nanos }) => {
                let instant = chrono::DateTime::from_timestamp_micros(micros(*seconds, *nanos)?);
                let instant = instant.ok_or_else(out_of_range)?.fixed_offset();
                let utc = DateTime { local: instant.naive_utc(), offset: Some(*instant.offset()) };
                // Another program may have changed the timestamp and kept the metadata.
                let given = self.metadata.get(DATETIME_KEY).and_then(|text| DateTime::parse(text));
                Value::DateTime(given.filter(|given| given.to_utc() == utc.local).unwrap_or(utc))
            }
        })
    }
}

impl LiteralMap {
    /// Each literal's value, in the order written.
    ///
    /// # Errors
    /// If a name is repeated, or stevo has no such value as one of them.
    pub fn to_values(&self) -> Result<Map, Error> {
        let mut values = Map::with_capacity(self.literals.len());
        for NamedLiteral { name, value } in &self.literals {
            let value = value.to_value().map_err(|error| Error(format!("`{name}`: {error}")))?;
            if values.insert(name.clone(), value).is_some() {
                return Err(Error(format!("the key {name:?} is repeated")));
            }
        }
        Ok(values)
    }
}

impl FromIterator<(String, Literal)> for LiteralMap {
    fn from_iter<I: IntoIterator<Item = (String, Literal)>>(pairs: I) -> Self {
        Self { literals: pairs.into_iter().map(|(name, value)| NamedLiteral { name, value }).collect() }
    }
}

impl From<LiteralValue> for Literal {
    fn from(value: LiteralValue) -> Self {
        Self { value: Some(value), ..Self::default() }
    }
}

impl From<ScalarValue> for Literal {
    fn from(value: ScalarValue) -> Self {
        LiteralValue::Scalar(Scalar { value: Some(value) }).into()
    }
}

impl From<PrimitiveValue> for Literal {
    fn from(value: PrimitiveValue) -> Self {
        ScalarValue::Primitive(Primitive { value: Some(value) }).into()
    }
}

fn union(value: Literal, r#type: LiteralType) -> Literal {
    ScalarValue::Union(Union { value, r#type }.into()).into()
}

fn blob(uri: &str, dimensionality: BlobDimensionality) -> Literal {
    let metadata = BlobMetadata { r#type: dimensionality.into() };
    ScalarValue::Blob(Blob { metadata, uri: uri.to_owned() }).into()
}

fn timestamp(time: DateTime, offsets: Offsets) -> Literal {
    let utc = time.to_utc().and_utc();
    let stamp = Timestamp { seconds: utc.timestamp(), nanos: utc.timestamp_subsec_nanos().cast_signed() };
    let mut literal = Literal::from(PrimitiveValue::Datetime(stamp));
    if offsets == Offsets::Keep && time.offset.is_none_or(|offset| offset.local_minus_utc() != 0) {
        literal.metadata.insert(DATETIME_KEY.to_owned(), time.to_string());
    }
    literal
}

fn duration(TimeDelta { micros }: TimeDelta) -> Literal {
    let nanos = (micros % MICROS_PER_SECOND * 1000) as i32;
    PrimitiveValue::Duration(Duration { seconds: micros / MICROS_PER_SECOND, nanos }).into()
}

fn micros(seconds: i64, nanos: i32) -> Result<i64, Error> {
    let whole = seconds.checked_mul(MICROS_PER_SECOND);
    whole.and_then(|whole| whole.checked_add((nanos / 1000).into())).ok_or_else(out_of_range)
}

fn generic_object(object: &Struct) -> Value {
    Value::Map(object.fields.iter().map(|(key, value)| (key.clone(), generic(value))).collect())
}

/// A `Struct` has only doubles, so a whole number that a double holds exactly was an integer.
fn generic(value: &prost_types::Value) -> Value {
    const EXACT_LIMIT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
    match &value.kind {
        None | Some(Kind::NullValue(_)) => Value::Null,
        Some(Kind::NumberValue(number)) if number.fract() == 0.0 && number.abs() < EXACT_LIMIT => {
            Value::Int(*number as i64)
        }
        Some(Kind::NumberValue(number)) => Value::Float(*number),
        Some(Kind::StringValue(text)) => Value::Str(text.clone()),
        Some(Kind::BoolValue(flag)) => Value::Bool(*flag),
        Some(Kind::StructValue(object)) => generic_object(object),
        Some(Kind::ListValue(list)) => Value::List(list.values.iter().map(generic).collect()),
    }
}

fn unknown_kind() -> Error {
    Error::new("the literal is empty, or of a kind that stevo has no type for")
}

fn out_of_range() -> Error {
    Error::new("the time is out of range")
}
