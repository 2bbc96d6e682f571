//! The messages of `flyteidl2.core` that carry values and types, under Flyte's own names.

#![allow(missing_docs, reason = "a field is its name and number in Flyte's protocol")]

use std::collections::BTreeMap;

use prost::{Enumeration, Message, Oneof};

/// Named values: `inputs.pb`, or a `dict[str,T]`.
///
/// Flyte declares a map. A list of pairs has the same bytes, keeps its order and shows a repeated
/// key. It is also Flyte's `task.Inputs` and `task.Outputs`.
#[derive(Clone, PartialEq, Message)]
pub struct LiteralMap {
    #[prost(message, repeated, tag = "1")]
    pub literals: Vec<NamedLiteral>,
}

#[derive(Clone, PartialEq, Message)]
pub struct NamedLiteral {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, required, tag = "2")]
    pub value: Literal,
}

/// Any value.
#[derive(Clone, PartialEq, Message)]
pub struct Literal {
    #[prost(oneof = "LiteralValue", tags = "1, 2, 3")]
    pub value: Option<LiteralValue>,
    #[prost(btree_map = "string, string", tag = "5")]
    pub metadata: BTreeMap<String, String>,
}

#[derive(Clone, PartialEq, Oneof)]
pub enum LiteralValue {
    #[prost(message, tag = "1")]
    Scalar(Scalar),
    #[prost(message, tag = "2")]
    Collection(LiteralCollection),
    #[prost(message, tag = "3")]
    Map(LiteralMap),
}

#[derive(Clone, PartialEq, Message)]
pub struct LiteralCollection {
    #[prost(message, repeated, tag = "1")]
    pub literals: Vec<Literal>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Scalar {
    #[prost(oneof = "ScalarValue", tags = "1, 2, 3, 5, 7, 9")]
    pub value: Option<ScalarValue>,
}

#[derive(Clone, PartialEq, Oneof)]
pub enum ScalarValue {
    #[prost(message, tag = "1")]
    Primitive(Primitive),
    #[prost(message, tag = "2")]
    Blob(Blob),
    #[prost(message, tag = "3")]
    Binary(Binary),
    #[prost(message, tag = "5")]
    NoneType(()),
    #[prost(message, tag = "7")]
    Generic(prost_types::Struct),
    #[prost(message, tag = "9")]
    Union(Box<Union>),
}

#[derive(Clone, PartialEq, Message)]
pub struct Primitive {
    #[prost(oneof = "PrimitiveValue", tags = "1, 2, 3, 4, 5, 6")]
    pub value: Option<PrimitiveValue>,
}

#[derive(Clone, PartialEq, Oneof)]
pub enum PrimitiveValue {
    #[prost(int64, tag = "1")]
    Integer(i64),
    #[prost(double, tag = "2")]
    FloatValue(f64),
    #[prost(string, tag = "3")]
    StringValue(String),
    #[prost(bool, tag = "4")]
    Boolean(bool),
    #[prost(message, tag = "5")]
    Datetime(prost_types::Timestamp),
    #[prost(message, tag = "6")]
    Duration(prost_types::Duration),
}

/// A File or a Dir.
#[derive(Clone, PartialEq, Message)]
pub struct Blob {
    #[prost(message, required, tag = "1")]
    pub metadata: BlobMetadata,
    #[prost(string, tag = "3")]
    pub uri: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct BlobMetadata {
    #[prost(message, required, tag = "1")]
    pub r#type: BlobType,
}

#[derive(Clone, PartialEq, Message)]
pub struct BlobType {
    #[prost(string, tag = "1")]
    pub format: String,
    #[prost(enumeration = "BlobDimensionality", tag = "2")]
    pub dimensionality: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Enumeration)]
pub enum BlobDimensionality {
    Single = 0,
    Multipart = 1,
}

/// Bytes in the encoding that `tag` names.
#[derive(Clone, PartialEq, Message)]
pub struct Binary {
    #[prost(bytes = "vec", tag = "1")]
    pub value: Vec<u8>,
    #[prost(string, tag = "2")]
    pub tag: String,
}

/// A value of a union type, and the variant that it is.
#[derive(Clone, PartialEq, Message)]
pub struct Union {
    #[prost(message, required, tag = "1")]
    pub value: Literal,
    #[prost(message, required, tag = "2")]
    pub r#type: LiteralType,
}

/// Any type.
#[derive(Clone, PartialEq, Message)]
pub struct LiteralType {
    #[prost(oneof = "TypeKind", tags = "1, 3, 4, 5, 7, 10")]
    pub r#type: Option<TypeKind>,
    #[prost(message, optional, tag = "9")]
    pub annotation: Option<TypeAnnotation>,
    #[prost(message, optional, tag = "11")]
    pub structure: Option<TypeStructure>,
}

#[derive(Clone, PartialEq, Oneof)]
pub enum TypeKind {
    #[prost(enumeration = "SimpleType", tag = "1")]
    Simple(i32),
    #[prost(message, tag = "3")]
    CollectionType(Box<LiteralType>),
    #[prost(message, tag = "4")]
    MapValueType(Box<LiteralType>),
    #[prost(message, tag = "5")]
    Blob(BlobType),
    #[prost(message, tag = "7")]
    EnumType(EnumType),
    #[prost(message, tag = "10")]
    UnionType(UnionType),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Enumeration)]
pub enum SimpleType {
    None = 0,
    Integer = 1,
    Float = 2,
    String = 3,
    Boolean = 4,
    Datetime = 5,
    Duration = 6,
    Struct = 9,
}

#[derive(Clone, PartialEq, Message)]
pub struct EnumType {
    #[prost(string, repeated, tag = "1")]
    pub values: Vec<String>,
}

#[derive(Clone, PartialEq, Message)]
pub struct UnionType {
    #[prost(message, repeated, tag = "1")]
    pub variants: Vec<LiteralType>,
}

#[derive(Clone, PartialEq, Message)]
pub struct TypeAnnotation {
    #[prost(message, optional, tag = "1")]
    pub annotations: Option<prost_types::Struct>,
}

/// Tells a union's variants apart.
#[derive(Clone, PartialEq, Message)]
pub struct TypeStructure {
    #[prost(string, tag = "1")]
    pub tag: String,
}
