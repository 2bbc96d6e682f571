//! A run's inputs and outputs, as the task's own interface declares them.

use std::collections::HashMap;

use serde_json::json;
use stevo_flyte_literals::{
    Literal, LiteralType, LiteralValue, Offsets, Scalar, ScalarValue, SimpleType, TypeKind,
};
use stevo_plugin::value::{Map, Type, Value};

use crate::Task;
use crate::error::{Error, Result};
use crate::flyte::message::{Message, list_of};
use crate::flyte::spec;
use crate::wording::quoted;

/// The deployment fills in no default, so every input is sent.
pub(super) fn inputs(task: &Task, values: &Map, spec: &Message) -> Result<Message> {
    let mut defaults = spec::defaults(spec);
    let mut literals = Vec::new();
    for (name, variable) in spec::variables(spec, "inputs") {
        let given = task.inputs.get(&name).zip(values.get(&name));
        let literal = match (given, defaults.swap_remove(&name)) {
            (Some((input, value)), _) if input.default.as_ref() != Some(value) || !task.is_registered() => {
                let mut literal = Literal::new(value, &input.ty, Offsets::Drop);
                conform(&mut literal, &variable.get("type").to_struct()?);
                Message::from_struct("Literal", &literal)?
            }
            // As it was registered, since reading it may have lost something, such as a key's type.
            (_, default) => {
                default.ok_or_else(|| Error::request(format!("no value for the input `{name}`")))?
            }
        };
        let mut named = Message::new("NamedLiteral", json!({"name": name}))?;
        named.set("value", literal);
        literals.push(named);
    }
    let mut inputs = Message::new("NamedLiterals", json!({}))?;
    inputs.set("literals", list_of(literals));
    Ok(inputs)
}

/// A literal repeats its union's tag and its blob's format, and the SDK picks a reader by them.
fn conform(literal: &mut Literal, declared: &LiteralType) {
    let (Some(value), Some(kind)) = (&mut literal.value, &declared.r#type) else { return };
    match (value, kind) {
        (LiteralValue::Collection(list), TypeKind::CollectionType(inner)) => {
            list.literals.iter_mut().for_each(|item| conform(item, inner));
        }
        (LiteralValue::Map(map), TypeKind::MapValueType(inner)) => {
            map.literals.iter_mut().for_each(|entry| conform(&mut entry.value, inner));
        }
        (LiteralValue::Scalar(Scalar { value: Some(ScalarValue::Blob(blob)) }), TypeKind::Blob(ty)) => {
            blob.metadata.r#type = ty.clone();
        }
        (
            LiteralValue::Scalar(Scalar { value: Some(ScalarValue::Union(union)) }),
            TypeKind::UnionType(ty),
        ) => {
            let is_none = |ty: &LiteralType| ty.r#type == Some(SimpleType::None.into());
            if let Some(variant) =
                ty.variants.iter().find(|variant| is_none(variant) == is_none(&union.r#type))
            {
                union.r#type = variant.clone();
                conform(&mut union.value, variant);
            }
        }
        _ => {}
    }
}

/// In declared order. A backend can report success for a task whose outputs it failed to read, so
/// even an Optional one must be there.
pub(super) fn outputs(task: &Task, outputs: &Message) -> Result<Map> {
    let literals: HashMap<_, _> =
        outputs.list("literals").iter().map(|it| (it.text("name"), it.get("value"))).collect();
    let read = |name: &String, ty: &Type| {
        let literal = literals.get(name).ok_or_else(|| {
            Error::task(format!("Flyte reports success, but the output `{name}` is missing"))
                .hint("`stevo check --engine flyte` says what a cluster needs of each output")
        })?;
        if literal.has("scalar.structured_dataset") && matches!(ty, Type::Custom(_)) {
            return Ok(Value::Str(literal.text("scalar.structured_dataset.uri")));
        }
        let mut literal = literal.to_struct::<Literal>()?;
        sort_maps(&mut literal);
        let value = literal
            .to_value()
            .map_err(|why| Error::task(format!("cannot read the output `{name}`: {why}")))?;
        if !fits(&value, ty) {
            let found = match &value {
                Value::File(_) => "a File".to_owned(),
                Value::Dir(_) => "a Dir".to_owned(),
                other => quoted(&json!(other).to_string()),
            };
            return Err(Error::task(format!("output `{name}` is not of type {ty}: found {found}")));
        }
        Ok(value)
    };
    task.outputs.iter().map(|(name, output)| Ok((name.clone(), read(name, &output.ty)?))).collect()
}

/// A protobuf map has no order, and equal runs should print the same.
fn sort_maps(literal: &mut Literal) {
    match &mut literal.value {
        Some(LiteralValue::Map(map)) => {
            map.literals.sort_by(|a, b| a.name.cmp(&b.name));
            map.literals.iter_mut().for_each(|entry| sort_maps(&mut entry.value));
        }
        Some(LiteralValue::Collection(list)) => list.literals.iter_mut().for_each(sort_maps),
        Some(LiteralValue::Scalar(Scalar { value: Some(ScalarValue::Union(union)) })) => {
            sort_maps(&mut union.value)
        }
        _ => {}
    }
}

fn fits(value: &Value, ty: &Type) -> bool {
    match (ty, value) {
        (Type::Optional(inner), _) => *value == Value::Null || fits(value, inner),
        (Type::List(inner), Value::List(items)) => items.iter().all(|item| fits(item, inner)),
        (Type::Map(inner), Value::Map(map)) => map.values().all(|item| fits(item, inner)),
        (Type::Custom(_), _)
        | (Type::Int, Value::Int(_))
        | (Type::Float, Value::Float(_))
        | (Type::Str, Value::Str(_))
        | (Type::Bool, Value::Bool(_))
        | (Type::DateTime, Value::DateTime(_))
        | (Type::TimeDelta, Value::TimeDelta(_))
        | (Type::File, Value::File(_))
        | (Type::Dir, Value::Dir(_))
        | (Type::Dict, Value::Map(_)) => true,
        _ => false,
    }
}
