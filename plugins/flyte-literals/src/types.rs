//! [`Type`] to and from [`LiteralType`].

use prost_types::Struct;
use prost_types::value::Kind;
use stevo_plugin::value::Type;

use crate::{
    BlobDimensionality, BlobType, Error, LiteralType, SimpleType, TypeAnnotation, TypeKind, TypeStructure,
    UnionType,
};

impl LiteralType {
    /// The type as Flyte's SDK declares it. A plugin's type is declared as `dict` is, since its
    /// values are plain data too.
    pub fn new(ty: &Type) -> Self {
        let kind = match ty {
            Type::Int => SimpleType::Integer.into(),
            Type::Float => SimpleType::Float.into(),
            Type::Str => SimpleType::String.into(),
            Type::Bool => SimpleType::Boolean.into(),
            Type::DateTime => SimpleType::Datetime.into(),
            Type::TimeDelta => SimpleType::Duration.into(),
            Type::Dict | Type::Custom(_) => SimpleType::Struct.into(),
            Type::File => TypeKind::Blob(BlobDimensionality::Single.into()),
            Type::Dir => TypeKind::Blob(BlobDimensionality::Multipart.into()),
            Type::List(inner) => TypeKind::CollectionType(Self::new(inner).into()),
            Type::Map(inner) => TypeKind::MapValueType(Self::new(inner).into()),
            Type::Optional(inner) => {
                TypeKind::UnionType(UnionType { variants: vec![Self::variant(inner), Self::none_variant()] })
            }
        };
        let annotation = (kind == SimpleType::Struct.into()).then(msgpack_annotation);
        Self { r#type: Some(kind), annotation, structure: None }
    }

    /// `ty` as a variant of a union, tagged with the name of its transformer in Flyte's SDK.
    pub(crate) fn variant(ty: &Type) -> Self {
        let tag = match ty {
            Type::List(_) => "Typed List".to_owned(),
            Type::Map(_) | Type::Dict | Type::Custom(_) => "Typed Dict".to_owned(),
            simple => simple.to_string(),
        };
        Self { structure: Some(TypeStructure { tag }), ..Self::new(ty) }
    }

    pub(crate) fn none_variant() -> Self {
        let structure = Some(TypeStructure { tag: "none".to_owned() });
        Self { r#type: Some(SimpleType::None.into()), annotation: None, structure }
    }

    /// The type in stevo. An enum is a `str`, and a dataclass a `dict`.
    ///
    /// # Errors
    /// If stevo has no such type.
    pub fn to_type(&self) -> Result<Type, Error> {
        let unknown = || Error::new("stevo has no type for this one of Flyte's");
        Ok(match self.r#type.as_ref().ok_or_else(unknown)? {
            TypeKind::Simple(number) => match SimpleType::try_from(*number) {
                Ok(SimpleType::Integer) => Type::Int,
                Ok(SimpleType::Float) => Type::Float,
                Ok(SimpleType::String) => Type::Str,
                Ok(SimpleType::Boolean) => Type::Bool,
                Ok(SimpleType::Datetime) => Type::DateTime,
                Ok(SimpleType::Duration) => Type::TimeDelta,
                Ok(SimpleType::Struct) => Type::Dict,
                Ok(SimpleType::None) | Err(_) => return Err(unknown()),
            },
            TypeKind::EnumType(_) => Type::Str,
            TypeKind::Blob(blob) if blob.dimensionality() == BlobDimensionality::Multipart => Type::Dir,
            TypeKind::Blob(_) => Type::File,
            TypeKind::CollectionType(inner) => Type::List(inner.to_type()?.into()),
            TypeKind::MapValueType(inner) => Type::Map(inner.to_type()?.into()),
            TypeKind::UnionType(union) => match &union.variants[..] {
                [some, none] | [none, some] if none.r#type == Some(SimpleType::None.into()) => {
                    Type::Optional(some.to_type()?.required().clone().into())
                }
                _ => return Err(Error::new("the only union that stevo has is `Optional[T]`")),
            },
        })
    }
}

impl From<SimpleType> for TypeKind {
    fn from(simple: SimpleType) -> Self {
        Self::Simple(simple.into())
    }
}

impl From<BlobDimensionality> for BlobType {
    fn from(dimensionality: BlobDimensionality) -> Self {
        Self { format: String::new(), dimensionality: dimensionality.into() }
    }
}

fn msgpack_annotation() -> TypeAnnotation {
    let object = |key: &str, kind| Struct { fields: [(key.into(), prost_types::Value::from(kind))].into() };
    let format = object("serialization-format", Kind::StringValue("msgpack".to_owned()));
    TypeAnnotation { annotations: Some(object("cache-key-metadata", Kind::StructValue(format))) }
}
