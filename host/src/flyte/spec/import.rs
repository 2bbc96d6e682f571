//! A registered task of any type, as a [`Task`].

use std::path::Path;
use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::{Value as Json, json};
use stevo_flyte_literals::{Literal, LiteralType, TypeKind};
use stevo_plugin::value::{Map, Type, Value};

use super::amounts::Amounts;
use super::export::{SECRETS_FOLDER, has_local_default};
use super::registration::Registration;
use super::{accelerator, pod};
use crate::error::Result;
use crate::flyte::Client;
use crate::flyte::message::{Message, items, text, without_nulls};
use crate::task::{Image, Input, Output, Task};

pub(in crate::flyte) fn import(client: &Client, name: &str, version: String, spec: Message) -> Result<Task> {
    let json = spec.json()?;
    let mut template = json["taskTemplate"].clone();
    let pod_template = take_pod(&mut template);
    let amounts = amounts(&template["container"]["resources"]);
    let mut keys = task_file(&json, &template, &amounts);
    keys["pod_template"] = pod_template.into();

    let mut unread = Vec::new();
    let mut task = read_leniently(without_nulls(keys), &client.task_folder()?, &mut unread)?;
    if let Some(name) = template["metadata"]["podTemplateName"].as_str() {
        unread.push(format!("it uses the cluster's pod template `{name}`"));
    }
    task.name = name.to_owned();
    task.short_name = json["shortName"].as_str().map(str::to_owned);
    task.image = Image::Reference(text(&template["container"]["image"]).to_owned());
    task.inputs = inputs(&spec)?;
    task.outputs =
        variables(&spec, "outputs").map(|(name, it)| Ok((name, output(&it)?))).collect::<Result<_>>()?;
    let ignored =
        items(&template["metadata"]["cacheIgnoreInputVars"]).iter().map(|name| text(name).to_owned());
    task.cache.ignored_inputs = ignored.filter(|name| task.inputs.contains_key(name)).collect();

    let original = task.clone();
    task.registration =
        Some(Arc::new(Registration { client: client.clone(), spec, version, original, amounts, unread }));
    Ok(task)
}

/// Leaves `template` with a plain container, and gives the rest of its pod.
fn take_pod(template: &mut Json) -> Option<Json> {
    let mut pod = template.get_mut("k8sPod")?.take();
    let name = [&template["config"]["primary_container_name"], &pod["primaryContainerName"]];
    let name = name.into_iter().find_map(Json::as_str).unwrap_or("primary").to_owned();
    template["container"] = pod::take_task(&mut pod["podSpec"], &name);
    template["container"]["dataConfig"] = pod["dataConfig"].take();
    Some(json!({
        "pod_spec": pod["podSpec"],
        "primary_container_name": name,
        "labels": pod["metadata"]["labels"],
        "annotations": pod["metadata"]["annotations"],
    }))
}

fn amounts(resources: &Json) -> Amounts {
    let read = |key: &str| {
        let amount = |value: &Json| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let named = items(&resources[key]).iter().filter_map(|it| Some((it["name"].as_str()?, &it["value"])));
        named.map(|(name, value)| (name.to_lowercase().replace('_', "-"), amount(value))).collect()
    };
    Amounts { requests: read("requests"), limits: read("limits") }
}

fn task_file(spec: &Json, template: &Json, amounts: &Amounts) -> Json {
    let (container, metadata) = (&template["container"], &template["metadata"]);
    let (data, extended) = (&container["dataConfig"], &template["extendedResources"]);
    let folder = |key: &str, usual| data.is_object().then(|| data[key].as_str().unwrap_or(usual));
    let time = |time: &Json| time.as_str().filter(|time| *time != "0s").map(str::to_owned);
    let either = |name: &str| amounts.requests.get(name).or(amounts.limits.get(name)).filter(|it| *it != "0");
    let allowance = |name: &str| match amounts.limits.get(name) {
        Some(limit) => json!([either(name).unwrap_or(limit), limit]),
        None => json!(either(name)),
    };
    let gpu = either("gpu").map(|count| match extended["gpuAccelerator"]["device"].as_str() {
        Some(label) => format!("{}:{count}", accelerator::model_of(label)),
        None => count.clone(),
    });
    let backoff = metadata["retries"].get("backoff").map(|it| {
        json!({"base": it["base"].as_str().unwrap_or("0s"), "factor": it["factor"].as_f64().unwrap_or(1.0), "cap": it["cap"]})
    });
    let cache =
        json!({"version_override": metadata["discoveryVersion"], "serialize": metadata["cacheSerializable"]});
    let variables = items(&container["env"]).iter().map(|it| (text(&it["key"]), text(&it["value"])));
    let documentation = &spec["documentation"];
    json!({
        "description": documentation.get("longDescription").or(documentation.get("shortDescription")),
        "entrypoint": Some(items(&container["command"])).filter(|words| !words.is_empty()),
        "command": container["args"],
        "input_data_dir": folder("inputPath", "/var/flyte/inputs"),
        "output_data_dir": folder("outputPath", "/var/flyte/outputs"),
        "metadata_format": data["format"],
        "file_input_layout": data["fileInputLayout"],
        "resources": {
            "cpu": allowance("cpu"),
            "memory": allowance("memory"),
            "disk": allowance("ephemeral-storage"),
            "gpu": gpu,
            "shm": extended["sharedMemory"]["sizeLimit"],
        },
        "retries": {"count": metadata["retries"]["retries"].as_u64().unwrap_or(0), "backoff": backoff},
        "timeout": {
            "max_runtime": time(&metadata["timeout"]),
            "max_queued_time": time(&metadata["timeouts"]["queuedTimeout"]),
            "deadline": time(&metadata["timeouts"]["deadline"]),
        },
        "env_vars": Json::from_iter(variables),
        "secrets": Json::from_iter(items(&template["securityContext"]["secrets"]).iter().map(secret)),
        "cache": (metadata["discoverable"] == true).then_some(cache),
        "interruptible": (metadata["interruptible"] == true).then_some(true),
    })
}

fn secret(secret: &Json) -> Json {
    let is_file = secret["mountRequirement"] == "FILE";
    json!({
        "key": secret["key"],
        "group": secret["group"],
        "as_env_var": secret.get("envVar").filter(|_| !is_file),
        "mount": is_file.then_some(SECRETS_FOLDER),
    })
}

/// Leaves out each key that a task file could not have, and says why in `unread`.
fn read_leniently(mut keys: Json, folder: &Path, unread: &mut Vec<String>) -> Result<Task> {
    keys["image"] = json!("unknown");
    Task::from_keys(&keys, folder).or_else(|_| {
        let mut kept = json!({"image": "unknown"});
        let mut try_with = |change: &dyn Fn(&mut Json)| {
            let mut tried = kept.clone();
            change(&mut tried);
            match Task::from_keys(&tried, folder) {
                Ok(_) => kept = tried,
                Err(error) => unread.push(error.message().to_owned()),
            }
        };
        for (key, value) in keys.as_object().into_iter().flatten() {
            match (&**key, value) {
                ("resources" | "env_vars", Json::Object(parts)) => {
                    parts.iter().for_each(|(name, part)| try_with(&|it| it[key][name] = part.clone()));
                }
                (_, Json::Array(secrets)) if key == "secrets" => secrets.iter().for_each(|secret| {
                    try_with(&|it| it[key] = items(&it[key]).iter().chain([secret]).cloned().collect());
                }),
                _ => try_with(&|it| it[key] = value.clone()),
            }
        }
        Task::from_keys(&kept, folder)
    })
}

/// The declared inputs or outputs.
pub(in crate::flyte) fn variables(
    spec: &Message,
    side: &str,
) -> impl Iterator<Item = (String, Message)> + use<> {
    let entries = spec.list(&format!("task_template.interface.{side}.variables"));
    entries.into_iter().map(|entry| (entry.text("key"), entry.get("value")))
}

/// The inputs that have a default, with its literal.
pub(in crate::flyte) fn defaults(spec: &Message) -> IndexMap<String, Message> {
    let parameters = spec.list("default_inputs").into_iter().filter(|it| it.has("parameter.default"));
    parameters.map(|it| (it.text("name"), it.get("parameter.default"))).collect()
}

/// An input whose type or default stevo lacks gets a type of no plugin's, which only describes it.
fn inputs(spec: &Message) -> Result<IndexMap<String, Input>> {
    let defaults = defaults(spec);
    let input = |(name, variable): (String, Message)| {
        let Output { ty, help, .. } = output(&variable)?;
        let choices = choices(&variable.get("type").to_struct()?);
        let mut input = Input {
            ty,
            default: None,
            help,
            choices,
            writable: false,
            beside: Vec::new(),
            options: Map::new(),
        };
        if let Some(literal) = defaults.get(&name) {
            let value = literal.to_struct::<Literal>()?.to_value().ok();
            let is_readable = value.is_some();
            input.default = Some(value.unwrap_or_else(|| Value::Str("(as registered)".to_owned())));
            if !is_readable || has_local_default(&input) {
                input.ty = Type::Custom(input.ty.to_string());
            }
            input.default.take_if(|default| *default == Value::Null && input.ty.is_optional());
        }
        Ok((name, input))
    };
    variables(spec, "inputs").map(input).collect()
}

fn output(variable: &Message) -> Result<Output> {
    let declared = variable.get("type");
    let ty = declared.to_struct::<LiteralType>()?.to_type().unwrap_or(Type::Custom(describe(&declared)?));
    let help = Some(variable.text("description")).filter(|help| !help.is_empty());
    Ok(Output {
        ty,
        help,
        file: None,
        from: None,
        glob: None,
        beside: Vec::new(),
        trim: false,
        options: Map::new(),
    })
}

fn describe(ty: &Message) -> Result<String> {
    Ok(match ty.to_struct::<LiteralType>()?.to_type() {
        Ok(ty) => ty.to_string(),
        _ if ty.has("collection_type") => format!("list[{}]", describe(&ty.get("collection_type"))?),
        _ if ty.has("map_value_type") => format!("dict[str,{}]", describe(&ty.get("map_value_type"))?),
        _ if ty.has("union_type") => {
            let variants = ty.list("union_type.variants").iter().map(describe).collect::<Result<Vec<_>>>()?;
            format!("Union[{}]", variants.join(","))
        }
        _ if ty.has("structured_dataset_type") => "DataFrame".to_owned(),
        _ => ty.json()?["simple"].as_str().unwrap_or("unknown").to_lowercase(),
    })
}

fn choices(ty: &LiteralType) -> Vec<Value> {
    match &ty.r#type {
        Some(TypeKind::EnumType(choices)) => choices.values.iter().cloned().map(Value::Str).collect(),
        Some(TypeKind::CollectionType(inner) | TypeKind::MapValueType(inner)) => choices(inner),
        Some(TypeKind::UnionType(union)) => union.variants.iter().flat_map(choices).collect(),
        _ => Vec::new(),
    }
}
