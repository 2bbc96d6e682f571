//! `stevo plugin call`.

use std::path::{Path, PathBuf};

use stevo::plugin::{Format, Manifest, Plugins, Purpose};
use stevo::{Config, Error, Map, Result, Runner, Task, Type, Value};

use super::Kind;
use crate::cli::{Context, output};

/// Try a plugin on a file, with no container
#[derive(clap::Args)]
#[command(after_help = "Examples:
  stevo plugin call fastq.wasm reads.fq
  stevo plugin call table counts.csv --type csv --options '{\"columns\": {\"n\": \"int\"}}'
  stevo plugin call dotenv.wasm values.json --encode
  stevo plugin call jinja task.toml name=Ada")]
pub struct Args {
    /// A .wasm file, or a name from `stevo plugin list`
    plugin: PathBuf,
    /// For a type, a file or folder; for a format, a document; for a renderer, a task file
    file: PathBuf,
    /// For a renderer, the task's inputs
    #[arg(value_name = "NAME=VALUE")]
    values: Vec<String>,
    /// Read FILE as an output of this type [default: the plugin's only offer]
    #[arg(long = "type", value_name = "NAME", group = "offer")]
    ty: Option<String>,
    /// Read FILE as a document in this format
    #[arg(long, value_name = "NAME", group = "offer")]
    format: Option<String>,
    /// Render the command of the task in FILE with this renderer
    #[arg(long, value_name = "NAME", group = "offer")]
    renderer: Option<String>,
    /// For a type, its options as a JSON object
    #[arg(long, value_name = "JSON")]
    options: Option<String>,
    /// For a format, write the JSON object in FILE as a document
    #[arg(long)]
    encode: bool,
}

impl Args {
    pub fn execute(self, context: &Context) -> Result<u8> {
        let mut config = context.config.clone();
        let manifest = self.put_first(&mut config)?;
        let (kind, name) = self.offer(&manifest)?;
        let extras = [
            (Kind::Converter, "--options", self.options.is_some()),
            (Kind::Format, "--encode", self.encode),
            (Kind::Renderer, "NAME=VALUE", !self.values.is_empty()),
        ];
        if let Some((owner, extra, _)) =
            extras.iter().find(|(owner, _, is_given)| *is_given && *owner != kind)
        {
            let message = format!("{extra} is for a {}, and `{name}` is a {}", owner.noun(), kind.noun());
            return Err(Error::request(message));
        }

        let plugins = Plugins::new(&config, None)?;
        match kind {
            Kind::Converter => {
                let options = serde_json::from_str(self.options.as_deref().unwrap_or("{}"))
                    .map_err(|cause| Error::request(format!("--options is not a JSON object: {cause}")))?;
                output::json(&plugins.converter(name)?.read_path(&self.file, &options)?)
            }
            Kind::Format if self.encode => {
                encode(&plugins.format(name)?, &plugins.format("json")?.read_path(&self.file)?)
            }
            Kind::Format => output::json(&plugins.format(name)?.read_path(&self.file)?),
            Kind::Renderer => {
                let mut task = Task::load(&self.file)?;
                task.renderer.clone_from(name);
                let runner = Runner::new(task, &config)?;
                output::json(&runner.plan(runner.inputs().set_arguments(&self.values)?)?.argv())
            }
        }
    }

    /// Finds the plugin, and has it searched before any other.
    fn put_first(&self, config: &mut Config) -> Result<Manifest> {
        let plugins = Plugins::new(config, Some(Path::new(".")))?;
        let (manifest, file) = if self.plugin.is_file() {
            (plugins.describe(&self.plugin)?, Some(self.plugin.clone()))
        } else {
            let mut listed = plugins.list().plugins.into_iter();
            let found = listed.find(|plugin| self.plugin == Path::new(&plugin.manifest.name));
            found.map(|plugin| (plugin.manifest, plugin.file)).ok_or_else(|| {
                Error::request(format!("`{}` is neither a file nor a plugin's name", self.plugin.display()))
                    .hint("`stevo plugin build DIR` prints a crate's .wasm file, and `stevo plugin list` the names")
            })?
        };
        config.plugin_dirs = file.into_iter().chain(config.plugin_dirs.drain(..)).collect();
        Ok(manifest)
    }

    fn offer<'a>(&self, manifest: &'a Manifest) -> Result<(Kind, &'a String)> {
        let flags =
            [(Kind::Converter, &self.ty), (Kind::Format, &self.format), (Kind::Renderer, &self.renderer)];
        let offers: Vec<_> = flags
            .iter()
            .flat_map(|&(kind, _)| kind.offers(manifest).into_iter().map(move |name| (kind, name)))
            .collect();
        let chosen = flags.iter().find_map(|(kind, name)| Some((*kind, name.as_ref()?.to_lowercase())));
        let problem = match (chosen, &offers[..]) {
            (None, [only]) => return Ok(*only),
            (None, []) => return Err(Error::request(format!("plugin `{}` offers nothing", manifest.name))),
            (None, _) => "offers several things".to_owned(),
            (Some((kind, name)), _) => match offers.iter().find(|offer| **offer == (kind, &name)) {
                Some(offer) => return Ok(*offer),
                None => format!("offers no {} `{name}`", kind.noun()),
            },
        };
        let choices: Vec<_> =
            offers.iter().map(|(kind, name)| format!("`--{} {name}`", kind.noun())).collect();
        Err(Error::request(format!("plugin `{}` {problem}", manifest.name))
            .hint(format!("choose from {}", choices.join(", "))))
    }
}

fn encode(format: &Format, values: &Map) -> Result<u8> {
    let types: Vec<_> = values.values().map(type_of).collect();
    let entries = values.iter().zip(&types).map(|((name, value), ty)| (name, ty, value));
    output::bytes(&format.encode(entries, Purpose::Results)?)
}

/// With no task to declare it, the type is what JSON shows.
fn type_of(value: &Value) -> Type {
    match value {
        Value::Bool(_) => Type::Bool,
        Value::Int(_) => Type::Int,
        Value::Float(_) => Type::Float,
        Value::Str(_) => Type::Str,
        Value::Map(_) => Type::Dict,
        Value::Null => Type::Optional(Type::Str.into()),
        _ => Type::Custom("any".to_owned()),
    }
}
