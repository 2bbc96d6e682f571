//! With a pod template, a task's container is one of the pod's.

use serde_json::{Map, Value as Json, json};

use super::amounts::Amounts;
use crate::error::{Error, Result};
use crate::flyte::message::{items, text};
use crate::flyte::render::command_and_args;
use crate::task::{PodTemplate, Task};

/// The resources that a task file has keys for.
const OWN_RESOURCES: [&str; 4] = ["cpu", "memory", "gpu", "ephemeral-storage"];

/// The template's pod, with the task as its primary container.
pub(super) fn with_task(template: &PodTemplate, task: &Task) -> Result<Json> {
    let refuse =
        |why: String| Error::request(format!("`pod_template` {why}")).at(task.locate(&["pod_template"]));
    let name = &template.primary_container_name;
    let mut pod = template.api_spec();
    if items(&pod["containers"]).is_empty() {
        pod["containers"] = json!([{"name": name}]);
    }
    let primary =
        primary(&mut pod, name).ok_or_else(|| refuse(format!("has no container called `{name}`")))?;
    let image = json!(task.image.to_string());
    if *primary.entry("image").or_insert_with(|| image.clone()) != image {
        return Err(refuse(format!("gives `{name}` another image than the task's")).hint("set only `image`"));
    }
    let (command, args) = command_and_args(task);
    primary.extend([("command".to_owned(), json!(command)), ("args".to_owned(), json!(args))]);

    let Amounts { requests, limits } = Amounts::of(task);
    if !requests.is_empty() || !limits.is_empty() {
        let resources = table(primary, "resources");
        for (key, amounts) in [("limits", limits), ("requests", requests)] {
            table(resources, key).extend(amounts.into_iter().map(|(name, amount)| (name, json!(amount))));
        }
    }
    let own = task.env_vars.iter().map(|(name, value)| json!({"name": name, "value": value}));
    let given = primary.remove("env").unwrap_or_default();
    let others = items(&given).iter().filter(|variable| !task.env_vars.contains_key(text(&variable["name"])));
    primary.insert("env".to_owned(), own.chain(others.cloned()).collect());
    Ok(pod)
}

/// Takes the task out of `pod`, in the shape of Flyte's `Container`. What is left is its template.
pub(super) fn take_task(pod: &mut Json, name: &str) -> Json {
    let Some(primary) = primary(pod, name) else { return json!({}) };
    let mut container = json!({"resources": {}});
    for key in ["image", "command", "args"] {
        container[key] = primary.shift_remove(key).unwrap_or_default();
    }
    // Only those before the first of another kind, since a variable may refer to an earlier one.
    let mut others = items(&primary.shift_remove("env").unwrap_or_default()).to_vec();
    let plain = others.iter().take_while(|variable| variable.get("valueFrom").is_none()).count();
    container["env"] =
        others.drain(..plain).map(|it| json!({"key": it["name"], "value": it["value"]})).collect();
    if !others.is_empty() {
        primary.insert("env".to_owned(), others.into());
    }

    let resources = table(primary, "resources");
    for key in ["requests", "limits"] {
        let amounts = table(resources, key);
        let own = OWN_RESOURCES
            .iter()
            .filter_map(|name| Some(json!({"name": name, "value": amounts.shift_remove(*name)?})));
        container["resources"][key] = own.collect();
    }
    resources.retain(|_, amounts| *amounts != json!({}));
    primary.retain(|key, value| key != "resources" || *value != json!({}));
    container
}

fn primary<'a>(pod: &'a mut Json, name: &str) -> Option<&'a mut Map<String, Json>> {
    let containers = pod.get_mut("containers")?.as_array_mut()?;
    containers.iter_mut().find(|container| container["name"] == name)?.as_object_mut()
}

fn table<'a>(parent: &'a mut Map<String, Json>, key: &str) -> &'a mut Map<String, Json> {
    let child = parent.entry(key).or_insert(Json::Null);
    if !child.is_object() {
        *child = json!({});
    }
    child.as_object_mut().expect("it was just made a table")
}
