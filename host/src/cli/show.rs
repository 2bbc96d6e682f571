//! `stevo show`, and the help for one task.

use std::path::{Path, PathBuf};

use serde_json::json;
use stevo::flyte::{Amounts, RAW_CONTAINER, Registration};
use stevo::plugin::{Plugins, Purpose};
use stevo::{Map, Result, Task, Type};

use super::Context;
use super::output::{self, columns, plain};
use super::overrides::OverrideArgs;

/// The keys of a task file that `show` words in its own way, or leaves to `--json`.
const NOT_SETTINGS: [&str; 8] =
    ["name", "description", "image", "script", "command", "arguments", "inputs", "outputs"];
/// The settings that mean nothing to Flyte's other types of task.
const RAW_SETTINGS: [&str; 6] =
    ["input_data_dir", "output_data_dir", "metadata_format", "file_input_layout", "local_logs", "renderer"];

/// Describe a task: its inputs, outputs and settings
#[derive(clap::Args)]
#[command(after_help = "Example:\n  stevo show count.toml --json")]
pub struct Args {
    /// The task file, or flyte:NAME[@VERSION]
    task: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Print the task as a task file, through a format plugin
    #[arg(long, value_name = "NAME", conflicts_with = "json")]
    format: Option<String>,
    #[command(flatten)]
    overrides: OverrideArgs,
}

impl Args {
    pub fn execute(self, context: &Context) -> Result<u8> {
        let task = self.overrides.describe(&self.task, context)?;
        match (self.format, self.json) {
            (Some(format), _) => as_task_file(&task.to_local()?, &format, context),
            (None, true) => output::json(&description(&task)),
            (None, false) => output::bytes(for_people(&task).as_bytes()),
        }
    }
}

fn task_type(task: &Task) -> String {
    task.registration().map_or_else(|| RAW_CONTAINER.to_owned(), Registration::task_type)
}

fn as_task_file(task: &Task, format: &str, context: &Context) -> Result<u8> {
    let keys: Map = serde_json::from_value(json!(task)).map_err(output::failure)?;
    let plain_data = Type::Custom("any".to_owned());
    let entries = keys.iter().map(|(key, value)| (key, &plain_data, value));
    let plugins = Plugins::new(&context.config, Some(task.folder()))?;
    output::bytes(&plugins.format(format)?.encode(entries, Purpose::Results)?)
}

/// The task file's keys, after what only `show` says.
fn description(task: &Task) -> serde_json::Value {
    let required: Vec<_> =
        task.inputs.iter().filter(|(_, input)| input.is_required()).map(|(name, _)| name).collect();
    let defaulted = task.inputs.iter().filter(|(_, input)| !input.is_required());
    let amounts = Amounts::of(task);
    let mut description = json!({
        "name": task.name,
        "short_name": task.short_name.as_ref().unwrap_or(&task.name),
        "version": task.registration().map(Registration::version),
        "type": task_type(task),
        "requests": amounts.requests,
        "limits": amounts.limits,
        "not_shown": task.registration().map_or(&[][..], Registration::unread),
        "required_inputs": required,
        "default_inputs": defaulted.map(|(name, input)| (name.clone(), json!(input.default))).collect::<serde_json::Map<_, _>>(),
    });
    if let (Some(all), serde_json::Value::Object(keys)) = (description.as_object_mut(), json!(task)) {
        all.extend(keys);
    }
    description
}

fn for_people(task: &Task) -> String {
    let command = stevo::command_line(task.command.iter().chain(&task.arguments));
    let head = [
        ("name", Some(task.name.clone())),
        ("short name", task.short_name.clone()),
        ("description", task.description.clone()),
        ("version", task.registration().map(|registration| registration.version().to_owned())),
        ("type", Some(task_type(task))),
        ("image", Some(task.image.to_string()).filter(|image| !image.is_empty())),
        ("command", Some(command).filter(|command| !command.is_empty())),
    ];
    let head: Vec<_> = head.into_iter().filter_map(|(label, text)| Some([label.to_owned(), text?])).collect();
    let keys = json!(task);
    let settings =
        keys.as_object().into_iter().flatten().filter(|(key, _)| !NOT_SETTINGS.contains(&key.as_str()));
    let mut settings: Vec<_> = settings.map(|(key, value)| [key.clone(), setting(value)]).collect();
    if let Some(registration) = task.registration() {
        let is_raw = registration.task_type() == RAW_CONTAINER;
        settings.retain(|[key, _]| is_raw || !RAW_SETTINGS.contains(&key.as_str()));
        let Amounts { requests, limits, .. } = Amounts::of(task);
        let amounts = [("requests", requests), ("limits", limits)];
        settings.extend(amounts.map(|(key, amounts)| [key.to_owned(), setting(&json!(amounts))]));
        settings.extend(registration.unread().iter().map(|why| ["not shown".to_owned(), why.clone()]));
    }
    let script =
        task.script.as_ref().map(|script| format!("\nScript:\n  {}\n", script.trim().replace('\n', "\n  ")));
    let head = columns("", &head) + &script.unwrap_or_default();
    format!("{head}{}\nSettings:\n{}", interface(task), columns("  ", &settings))
}

/// `cpu=2, memory=4Gi`.
fn setting(value: &serde_json::Value) -> String {
    let parts: Vec<_> = match value {
        serde_json::Value::Object(map) => {
            map.iter().map(|(key, value)| format!("{key}={}", plain(value))).collect()
        }
        serde_json::Value::Array(items) => items
            .iter()
            .map(|item| if item.is_object() { format!("({})", setting(item)) } else { plain(item) })
            .collect(),
        scalar => return plain(scalar),
    };
    if parts.is_empty() { "none".to_owned() } else { parts.join(", ") }
}

fn interface(task: &Task) -> String {
    let inputs = task.inputs.iter().map(|(name, input)| {
        let need = match &input.default {
            Some(default) => format!("default {}", json!(default)),
            None if input.is_required() => "required".to_owned(),
            None => "optional".to_owned(),
        };
        let choices =
            (!input.choices.is_empty()).then(|| format!("(one of {})", setting(&json!(input.choices))));
        let help: Vec<_> = input.help.clone().into_iter().chain(choices).collect();
        [name.clone(), input.ty.to_string(), need, help.join(" ")]
    });
    let outputs = task
        .outputs
        .iter()
        .map(|(name, output)| [name.clone(), output.ty.to_string(), output.help.clone().unwrap_or_default()]);
    let section =
        |title, body: String| format!("\n{title}:\n{}", if body.is_empty() { "  none\n" } else { &body });
    section("Inputs", columns("  ", &Vec::from_iter(inputs)))
        + &section("Outputs", columns("  ", &Vec::from_iter(outputs)))
}

/// The help for `stevo COMMAND TASK --help`.
pub fn usage(task: &Task, command: &str, path: &Path) -> String {
    let arguments = task.inputs.iter().map(|(name, input)| match input.is_required() && command == "run" {
        true => format!(" {name}=<{}>", input.ty),
        false => format!(" [{name}=<{}>]", input.ty),
    });
    format!(
        "{}\n\nUsage: stevo {command} {}{}{}\n{}\n`stevo {command} --help` lists the options.",
        task.description.as_ref().unwrap_or(&task.name),
        path.display(),
        if command == "map" { " SHEET" } else { "" },
        arguments.collect::<String>(),
        interface(task),
    )
}
