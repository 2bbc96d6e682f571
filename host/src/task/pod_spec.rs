//! A pod template's spec, as the Kubernetes API spells it.

use serde_json::{Value as Json, json};

use super::PodTemplate;

/// The keys inside these are the author's own names, and not fields.
const FREE_TABLES: [&str; 9] = [
    "annotations",
    "labels",
    "limits",
    "matchLabels",
    "nodeSelector",
    "options",
    "overhead",
    "requests",
    "volumeAttributes",
];

impl PodTemplate {
    pub(crate) fn api_spec(&self) -> Json {
        respelt(json!(self.pod_spec))
    }
}

/// Kubernetes' Python client writes `node_selector` for `nodeSelector`, and null for what is unset.
fn respelt(value: Json) -> Json {
    match value {
        Json::Array(items) => items.into_iter().map(respelt).collect(),
        Json::Object(fields) => {
            let fields = fields.into_iter().filter(|(_, value)| !value.is_null()).map(|(key, value)| {
                let key = camel_case(&key);
                let value = if FREE_TABLES.contains(&key.as_str()) { value } else { respelt(value) };
                (key, value)
            });
            Json::Object(fields.collect())
        }
        value => value,
    }
}

fn camel_case(key: &str) -> String {
    let mut words = key.split('_');
    let first = words.next().unwrap_or_default().to_owned();
    words.fold(first, |key, word| {
        let capitals = if matches!(word, "ip" | "ipc" | "pid" | "fqdn") {
            word.len()
        } else {
            word.ceil_char_boundary(1)
        };
        key + &word[..capitals].to_uppercase() + &word[capitals..]
    })
}
