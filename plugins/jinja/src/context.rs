//! The variables `inputs` and `outputs`.

use std::sync::Arc;

use common::python;
use minijinja::Value as JinjaValue;
use minijinja::value::{Enumerator, Object};
use stevo_plugin::Template;
use stevo_plugin::value::Value;

use crate::recorder::Recorder;

pub fn new(template: &Template, values: &[Value], recorder: &Recorder) -> JinjaValue {
    let inputs = template.inputs.iter().zip(values).map(|(input, value)| (&input.name, value.clone()));
    let outputs = template.outputs.iter().map(|output| (&output.name, Value::Str(output.path.clone())));
    JinjaValue::from_pairs([("inputs", fields(inputs, recorder)), ("outputs", fields(outputs, recorder))])
}

fn fields<'a>(fields: impl Iterator<Item = (&'a String, Value)>, recorder: &Recorder) -> JinjaValue {
    let values =
        fields.map(|(name, value)| (name.as_str(), to_jinja(&value, &|text| recorder.holds(name, text))));
    JinjaValue::from_object(Fields { values: JinjaValue::from_pairs(values), recorder: recorder.clone() })
}

/// Calls `note` with each string.
fn to_jinja(value: &Value, note: &dyn Fn(&str)) -> JinjaValue {
    match value {
        Value::Null => ().into(),
        Value::Bool(flag) => (*flag).into(),
        Value::Int(number) => (*number).into(),
        Value::UInt(number) => (*number).into(),
        Value::Float(number) => (*number).into(),
        Value::List(items) => items.iter().map(|item| to_jinja(item, note)).collect(),
        Value::Map(map) => {
            JinjaValue::from_pairs(map.iter().map(|(key, item)| (key.as_str(), to_jinja(item, note))))
        }
        other => {
            let text = python::text(other);
            note(&text);
            text.into()
        }
    }
}

/// A map that tells the recorder which of its fields is in use.
#[derive(Debug)]
struct Fields {
    values: JinjaValue,
    recorder: Recorder,
}

impl Object for Fields {
    fn get_value(self: &Arc<Self>, key: &JinjaValue) -> Option<JinjaValue> {
        let value = self.values.get_item(key).ok().filter(|value| !value.is_undefined())?;
        self.recorder.uses(key.as_str()?);
        Some(value)
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(self.values.try_iter().into_iter().flatten().collect())
    }
}
