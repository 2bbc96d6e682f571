//! `stevo show`, and the help for one task.

use std::path::{Path, PathBuf};

use serde_json::json;
use stevo::plugin::Purpose;
use stevo::{Map, Result, Runner, Task, Type};

use super::Context;
use super::output::{self, columns, plain};
use super::shared::OverrideArgs;

/// What Flyte calls this kind of task.
const TASK_TYPE: &str = "raw-container";
/// The keys of a task file that `show` words in its own way, or leaves to `--json`.
const NOT_SETTINGS: [&str; 7] = ["name", "description", "image", "command", "arguments", "inputs", "outputs"];

/// Describe a task: its inputs, outputs and settings
#[derive(clap::Args)]
#[command(after_help = "Example:\n  stevo show count.toml --json")]
pub struct Args {
    /// The task file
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
        let runner = self.overrides.load(&self.task, context)?;
        match (self.format, self.json) {
            (Some(format), _) => as_task_file(&runner, &format),
            (None, true) => output::json(&description(runner.task())),
            (None, false) => output::bytes(for_people(runner.task()).as_bytes()),
        }
    }
}

fn as_task_file(runner: &Runner, format: &str) -> Result<u8> {
    let keys: Map = serde_json::from_value(json!(runner.task())).map_err(output::failure)?;
    let plain_data = Type::Custom("any".to_owned());
    let entries = keys.iter().map(|(key, value)| (key, &plain_data, value));
    output::bytes(&runner.plugins().format(format)?.encode(entries, Purpose::Results)?)
}

/// The task file's keys, after what only `show` says.
fn description(task: &Task) -> serde_json::Value {
    let required: Vec<_> =
        task.inputs.iter().filter(|(_, input)| input.is_required()).map(|(name, _)| name).collect();
    let defaulted = task.inputs.iter().filter(|(_, input)| !input.is_required());
    let mut description = json!({
        "name": task.name,
        "short_name": task.short_name.as_ref().unwrap_or(&task.name),
        "version": null,
        "type": TASK_TYPE,
        "required_inputs": required,
        "default_inputs": defaulted.map(|(name, input)| (name.clone(), json!(input.default))).collect::<serde_json::Map<_, _>>(),
    });
    if let (Some(all), serde_json::Value::Object(keys)) = (description.as_object_mut(), json!(task)) {
        all.extend(keys);
    }
    description
}

fn for_people(task: &Task) -> String {
    let command: Vec<_> =
        task.command.iter().chain(&task.arguments).map(|word| super::progress::readable(word)).collect();
    let head = [
        ("name", Some(task.name.clone())),
        ("short name", task.short_name.clone()),
        ("description", task.description.clone()),
        ("type", Some(TASK_TYPE.to_owned())),
        ("image", Some(task.image.to_string())),
        ("command", Some(command.join(" ")).filter(|command| !command.is_empty())),
    ];
    let head: Vec<_> = head.into_iter().filter_map(|(label, text)| Some([label.to_owned(), text?])).collect();
    let keys = json!(task);
    let settings =
        keys.as_object().into_iter().flatten().filter(|(key, _)| !NOT_SETTINGS.contains(&key.as_str()));
    let settings: Vec<_> = settings.map(|(key, value)| [key.clone(), setting(value)]).collect();
    format!("{}{}\nSettings:\n{}", columns("", &head), interface(task), columns("  ", &settings))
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
