//! A task's `pod_template`, as the API spells it.

use serde_json::{Value as Json, json};

use crate::engine::settings::refusal;
use crate::error::Result;
use crate::{EngineKind, Task};

/// The lists that stevo adds to.
const SPEC_LISTS: [&str; 3] = ["containers", "initContainers", "volumes"];
const CONTAINER_LISTS: [&str; 2] = ["env", "volumeMounts"];

pub(super) struct Template {
    /// Without the task's container.
    pub spec: Json,
    /// The task's container. It has a name.
    pub primary: Json,
}

impl Template {
    pub fn of(task: &Task) -> Result<Self> {
        let Some(template) = &task.pod_template else {
            return Ok(Self { spec: json!({}), primary: json!({ "name": "task" }) });
        };
        let refuse = |key, why: &str| {
            Err(refusal(EngineKind::Kubernetes, task, &["pod_template", "pod_spec", key], why))
        };
        let mut spec = template.api_spec();
        if let Some(key) = misshapen(&spec, &SPEC_LISTS, &["/nodeSelector"]) {
            return refuse(key, "it does not have the shape that a PodSpec gives it");
        } else if spec.get("restartPolicy").is_some_and(|policy| policy != "Never") {
            return refuse("restartPolicy", "`retries` decides whether a task runs again");
        }

        let name = &template.primary_container_name;
        let containers = spec.get_mut("containers").and_then(Json::as_array_mut);
        let primary =
            containers.and_then(|all| Some(all.remove(all.iter().position(|one| one["name"] == *name)?)));
        let primary = primary.unwrap_or_else(|| json!({ "name": name }));
        let tables = ["/securityContext", "/resources", "/resources/requests", "/resources/limits"];
        if let Some(key) = misshapen(&primary, &CONTAINER_LISTS, &tables) {
            return refuse(
                "containers",
                &format!("`{key}` of `{name}` does not have the shape that a PodSpec gives it"),
            );
        }
        let has_other_image = primary.get("image").is_some_and(|image| *image != task.image.to_string());
        if has_other_image || primary.get("command").or(primary.get("args")).is_some() {
            return refuse(
                "containers",
                &format!("the task itself gives `{name}` its image and its command"),
            );
        }
        Ok(Self { spec, primary })
    }

    pub fn chooses_nodes(&self) -> bool {
        ["nodeSelector", "affinity", "nodeName"].iter().any(|key| self.spec.get(key).is_some())
    }

    /// Whether it chooses a user, forbids root, or takes away root's right to read any file.
    pub fn restricts_user(&self) -> bool {
        [&self.spec, &self.primary].map(|holder| &holder["securityContext"]).iter().any(|context| {
            context["runAsNonRoot"] == true
                || !context["runAsUser"].is_null()
                || !context["capabilities"]["drop"].is_null()
        })
    }
}

/// The first of `lists` that is no list, or of `tables` that is no table.
fn misshapen<'a>(object: &Json, lists: &[&'a str], tables: &[&'a str]) -> Option<&'a str> {
    let list = lists.iter().find(|key| object.get(key).is_some_and(|value| !value.is_array()));
    let table = tables.iter().find(|path| object.pointer(path).is_some_and(|value| !value.is_object()));
    list.copied().or(table.map(|path| &path[1..]))
}
