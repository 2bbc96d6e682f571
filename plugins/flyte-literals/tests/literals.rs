//! The `proto` plugin's tests hold literals against a cluster's. These cover the rest.

use prost::Message;
use prost_types::value::Kind;
use stevo_flyte_literals::{Literal, LiteralType, Offsets, ScalarValue, TypeKind, UnionType};
use stevo_plugin::value::{DateTime, Map, Type, Value};

#[test]
fn every_built_in_type_reads_back() {
    let compound =
        ["list[list[str]]", "dict[str,File]", "Optional[list[Dir]]"].map(|text| text.parse().unwrap());
    for ty in Type::SIMPLE.into_iter().chain(compound) {
        let bytes = LiteralType::new(&ty).encode_to_vec();
        assert_eq!(LiteralType::decode(&bytes[..]).unwrap().to_type(), Ok(ty));
    }
}

#[test]
fn a_dict_is_declared_as_flytes_sdk_declares_it() {
    let expected =
        b"\x08\x09J?\n=\n;\n\x12cache-key-metadata\x12%*#\n!\n\x14serialization-format\x12\t\x1a\x07msgpack";
    assert_eq!(LiteralType::new(&Type::Dict).encode_to_vec(), expected);
}

#[test]
fn a_union_other_than_optional_is_refused() {
    let variants = [Type::Int, Type::Str].iter().map(LiteralType::new).collect();
    let union =
        LiteralType { r#type: Some(TypeKind::UnionType(UnionType { variants })), ..Default::default() };
    assert!(union.to_type().unwrap_err().to_string().contains("Optional[T]"));
}

#[test]
fn an_offset_is_kept_only_on_request() {
    let time = |text| Value::DateTime(DateTime::parse(text).unwrap());
    let given = time("1969-12-31T23:59:59.5+02:00");
    let read_back = |offsets| Literal::new(&given, &Type::DateTime, offsets).to_value().unwrap();
    assert_eq!(read_back(Offsets::Keep), given);
    assert_eq!(read_back(Offsets::Drop), time("1969-12-31T21:59:59.5Z"));
}

#[test]
fn a_clusters_struct_has_its_whole_numbers_as_ints() {
    let fields =
        [("a", 2.0), ("b", 2.5)].map(|(key, number)| (key.to_owned(), Kind::NumberValue(number).into()));
    let literal = Literal::from(ScalarValue::Generic(prost_types::Struct { fields: fields.into() }));
    let expected = Map::from([("a".to_owned(), Value::Int(2)), ("b".to_owned(), Value::Float(2.5))]);
    assert_eq!(literal.to_value(), Ok(Value::Map(expected)));
}
