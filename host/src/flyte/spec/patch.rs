//! Overrides on a fetched spec, which leave every other field as it came.
//!
//! The task is exported as it was fetched and as it is now. Only what differs between the two is
//! written to the fetched spec.

use prost_reflect::{DynamicMessage, ReflectMessage, Value};

use super::export;
use super::registration::Registration;
use crate::Task;
use crate::error::{Error, Result};
use crate::flyte::message::Message;

/// Messages whose fields make sense only together: a GPU's partition belongs to its model.
fn is_atomic(message: &DynamicMessage) -> bool {
    message.descriptor().package_name() != "flyte" || message.descriptor().name() == "Accelerator"
}

pub(super) fn overridden(registration: &Registration, task: &Task) -> Result<Message> {
    let mut original = registration.original.clone();
    // So that both exports have the amounts that a task file cannot hold, such as a GPU limit.
    original.registration.clone_from(&task.registration);
    let (before, after) = (export::settings(&original)?, export::settings(task)?);
    let mut spec = registration.spec.clone();
    let has_container = spec.has("task_template.container") || spec.has("task_template.k8s_pod");
    if !has_container && before.get("task_template.container") != after.get("task_template.container") {
        let (name, ty) = (&task.name, registration.task_type());
        return Err(Error::request(format!("`{name}` is a `{ty}` task, with no container to override")));
    }
    apply(&mut spec.0, &before.0, &after.0);
    Ok(spec)
}

fn apply(target: &mut DynamicMessage, before: &DynamicMessage, after: &DynamicMessage) {
    for field in target.descriptor().fields() {
        let (old, new) = (before.get_field(&field), after.get_field(&field));
        match (&*old, &*new) {
            _ if old == new => {}
            (Value::Message(old), Value::Message(new)) if !is_atomic(new) => {
                target.get_field_mut(&field).as_message_mut().into_iter().for_each(|it| apply(it, old, new));
            }
            (Value::List(old), Value::List(new)) if field.kind().as_message().is_some() => {
                target.get_field_mut(&field).as_list_mut().into_iter().for_each(|it| merge(it, old, new));
            }
            _ if after.has_field(&field) => target.set_field(&field, new.into_owned()),
            _ => target.clear_field(&field),
        }
    }
}

/// A changed entry keeps its place, since a variable may refer to those before it.
fn merge(target: &mut Vec<Value>, before: &[Value], after: &[Value]) {
    let kept: Vec<_> = after.iter().map(identity).collect();
    let removed: Vec<_> = before.iter().map(identity).filter(|entry| !kept.contains(entry)).collect();
    target.retain(|entry| !removed.contains(&identity(entry)));
    for changed in after.iter().filter(|entry| !before.contains(entry)) {
        match target.iter_mut().rfind(|entry| identity(entry) == identity(changed)) {
            Some(entry) => entry.clone_from(changed),
            None => target.push(changed.clone()),
        }
    }
}

/// What tells a variable, a resource or a secret from the others in its list.
fn identity(entry: &Value) -> [Option<Value>; 4] {
    ["name", "key", "group", "mount_requirement"]
        .map(|name| Some(entry.as_message()?.get_field_by_name(name)?.into_owned()))
}
