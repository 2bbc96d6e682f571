//! A value kept as MessagePack, which is how a plugin gives it.
//!
//! As a [`Value`], a table takes over twenty times its file's size, and most results are only printed.

use std::cell::RefCell;
use std::sync::{Arc, OnceLock};

use rmp::Marker;
use serde::de::Error as _;
use serde::ser::{Error as _, SerializeMap, SerializeSeq};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use stevo_plugin::value::{MAX_DEPTH, Value};

use crate::wording::quoted;

/// Cheap to clone. It serializes as its value does.
#[derive(Clone)]
pub(crate) struct Packed(Arc<(Vec<u8>, OnceLock<Value>)>);

impl Packed {
    /// The error says what `bytes` are, if they are not one value within the limits.
    pub fn new(bytes: Vec<u8>, most_values: usize) -> Result<Self, String> {
        let mut rest = &bytes[..];
        check(&mut rest, 0, &mut 0, most_values)?;
        if !rest.is_empty() {
            return Err(malformed("bytes follow the value"));
        }
        Ok(Self(Arc::new((bytes, OnceLock::new()))))
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0.0
    }

    pub fn to_value(&self) -> Value {
        Value::from_msgpack(self.bytes()).expect("it was checked")
    }

    /// The same, made once and kept.
    pub fn value(&self) -> &Value {
        self.0.1.get_or_init(|| self.to_value())
    }
}

enum Token<'a> {
    /// With the number of its items.
    List(usize),
    Map(usize),
    Text(&'a str),
    Other(Value),
}

fn token<'a>(rest: &mut &'a [u8]) -> Result<Token<'a>, String> {
    use Marker::{Array16, Array32, FixArray, FixMap, FixStr, Map16, Map32, Str8, Str16, Str32};
    match rest.first().copied().map(Marker::from_u8) {
        Some(FixArray(_) | Array16 | Array32) => {
            Ok(Token::List(rmp::decode::read_array_len(rest).map_err(malformed)? as usize))
        }
        Some(FixMap(_) | Map16 | Map32) => {
            Ok(Token::Map(rmp::decode::read_map_len(rest).map_err(malformed)? as usize))
        }
        Some(FixStr(_) | Str8 | Str16 | Str32) => {
            let (text, after) = rmp::decode::read_str_from_slice(*rest).map_err(malformed)?;
            *rest = after;
            Ok(Token::Text(text))
        }
        _ => Value::deserialize(&mut rmp_serde::Deserializer::new(rest)).map(Token::Other).map_err(malformed),
    }
}

fn malformed(cause: impl std::fmt::Display) -> String {
    format!("malformed data: {cause}")
}

pub(crate) fn holds_non_finite_float(mut msgpack: &[u8]) -> bool {
    std::iter::from_fn(|| token(&mut msgpack).ok())
        .any(|token| matches!(token, Token::Other(Value::Float(number)) if !number.is_finite()))
}

fn check(rest: &mut &[u8], depth: usize, count: &mut usize, most: usize) -> Result<(), String> {
    *count += 1;
    match token(rest)? {
        _ if *count > most => Err(format!("more than the limit of {most} values")),
        Token::List(_) | Token::Map(_) if depth == MAX_DEPTH => {
            Err(format!("data nested deeper than the limit of {MAX_DEPTH}"))
        }
        Token::List(length) => (0..length).try_for_each(|_| check(rest, depth + 1, count, most)),
        Token::Map(length) => {
            let mut keys = Vec::new();
            for _ in 0..length {
                let Token::Text(key) = token(rest)? else { return Err(malformed("a key is no string")) };
                keys.push(key);
                check(rest, depth + 1, count, most)?;
            }
            keys.sort_unstable();
            let twins = keys.windows(2).find(|pair| pair[0] == pair[1]);
            twins.map_or(Ok(()), |pair| {
                Err(malformed(format_args!("the key {} is repeated", quoted(pair[0]))))
            })
        }
        Token::Text(_) | Token::Other(_) => Ok(()),
    }
}

impl<'de> Deserialize<'de> for Packed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut packer = rmp_serde::Serializer::new(Vec::new());
        serde_transcode::transcode(deserializer, &mut packer).map_err(D::Error::custom)?;
        Self::new(packer.into_inner(), usize::MAX).map_err(D::Error::custom)
    }
}

impl Serialize for Packed {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Next(RefCell::new(self.bytes())).serialize(serializer)
    }
}

/// Serializes as the next value in its bytes, each time that it is asked.
struct Next<'a>(RefCell<&'a [u8]>);

impl Serialize for Next<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let token = token(&mut self.0.borrow_mut()).map_err(S::Error::custom)?;
        match token {
            Token::List(length) => {
                let mut list = serializer.serialize_seq(Some(length))?;
                (0..length).try_for_each(|_| list.serialize_element(self))?;
                list.end()
            }
            Token::Map(length) => {
                let mut map = serializer.serialize_map(Some(length))?;
                (0..length).try_for_each(|_| map.serialize_entry(self, self))?;
                map.end()
            }
            Token::Text(text) => serializer.serialize_str(text),
            Token::Other(value) => value.serialize(serializer),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whatever_passes_the_check_is_a_value_and_prints_as_that_value_does() {
        let row = serde_json::json!({"a": [1, -300, u64::MAX, 0.5, null, true], "b": {"a": "é", "c": []}});
        let mut sound = Value::deserialize(row).unwrap();
        sound = Value::List(vec![sound.clone(), Value::Float(f64::NAN), sound]);
        let (mut random, mut passed) = (fastrand::Rng::with_seed(3), 0);
        for _ in 0..20_000 {
            let mut bytes = sound.to_msgpack();
            for _ in 0..random.usize(..3) {
                let at = random.usize(..bytes.len());
                bytes[at] = if random.bool() { random.u8(..) } else { b'a' };
            }
            if let Ok(packed) = Packed::new(bytes, 100) {
                passed += 1;
                let printed = serde_json::to_string(&packed).unwrap();
                assert_eq!(printed, serde_json::to_string(packed.value()).unwrap());
                let read: Packed = serde_json::from_str(&printed).unwrap();
                assert_eq!(read.value(), &serde_json::from_str::<Value>(&printed).unwrap());
                assert_eq!(read.value() != packed.value(), holds_non_finite_float(packed.bytes()));
            }
        }
        assert!((7_000..19_000).contains(&passed), "{passed}");
    }

    #[test]
    fn it_nests_as_deep_as_a_value_and_repeats_no_key() {
        let nested = |depth| Packed::new([vec![0x91; depth], vec![0]].concat(), 1000);
        assert!(matches!(nested(MAX_DEPTH).unwrap().value(), Value::List(_)));
        assert!(nested(MAX_DEPTH + 1).is_err_and(|why| why.contains("nested deeper")));
        assert!(
            Packed::new(b"\x83\xa1a\x01\xa1b\x02\xa1a\x03".into(), 9)
                .is_err_and(|why| why.contains("repeated"))
        );
    }
}
