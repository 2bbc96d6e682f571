//! The component's exports, which translate each call and pass it to the plugin's offers.

use crate::offer::{ConverterOffer, FormatOffer, Offer, Plugin, RendererOffer};
use crate::value::{Type, Value};
use crate::{Entry, Field, Given, Output, Piece, Problem, Purpose, Source, Template, explain};

mod bindings {
    wit_bindgen::generate!({ world: "plugin", path: "wit" });

    use super::Exports;
    export!(Exports);
}

use bindings::exports::stevo::plugin::{converter, format, manifest, renderer};
pub(crate) use bindings::stevo::plugin::host;
use bindings::stevo::plugin::types;

unsafe extern "Rust" {
    // SAFETY: only `export!` defines this symbol, and with this type.
    safe static STEVO_PLUGIN: Plugin;
}

struct Exports;

impl manifest::Guest for Exports {
    fn describe() -> manifest::Description {
        let Plugin { package, version, offers } = STEVO_PLUGIN;
        let mut description = manifest::Description {
            name: package.strip_prefix("stevo-plugin-").unwrap_or(package).into(),
            version: version.into(),
            types: Vec::new(),
            formats: Vec::new(),
            renderers: Vec::new(),
        };
        for offer in offers {
            match *offer {
                Offer::Converter(ConverterOffer { name, takes_path, .. }) => {
                    description.types.push(manifest::TypeOffer { name: name.into(), takes_path });
                }
                Offer::Format(FormatOffer { name, extensions, .. }) => {
                    let extensions = extensions.iter().map(|&extension| extension.into()).collect();
                    description.formats.push(manifest::FormatOffer { name: name.into(), extensions });
                }
                Offer::Renderer(RendererOffer { name, .. }) => description.renderers.push(name.into()),
            }
        }
        description
    }
}

/// Finds the offer of one kind that a call names, and prepares to run its code.
macro_rules! enter {
    ($kind:ident, $name:expr) => {{
        report_panics();
        let found = STEVO_PLUGIN.offers.iter().find_map(|offer| match offer {
            Offer::$kind(offer) if offer.name.to_lowercase() == $name.to_lowercase() => Some(offer),
            _ => None,
        });
        found.ok_or_else(|| format!("this plugin does not offer `{}`", $name))?
    }};
}

fn report_panics() {
    std::panic::set_hook(Box::new(|panic| {
        let message = panic.payload_as_str().unwrap_or("no message");
        host::panicked(&match panic.location() {
            Some(at) => format!("{message} (at {}:{})", at.file(), at.line()),
            None => message.to_owned(),
        });
    }));
}

impl converter::Guest for Exports {
    fn check(name: String, options: Vec<u8>) -> Result<(), String> {
        (enter!(Converter, name).check)(&options).map_err(|error| explain(&error))
    }

    fn stage(name: String, input: converter::Given, options: Vec<u8>) -> Result<converter::Staged, String> {
        let offer = enter!(Converter, name);
        let input = match input {
            converter::Given::Path(handle) => Given::Path(Source::new(handle)),
            converter::Given::Value(data) => Given::Value(plain_value(&data)?),
        };
        let staged = (offer.stage)(input, &options).map_err(|error| explain(&error))?;
        Ok(converter::Staged { content: staged.content, value: staged.value.as_ref().map(Value::to_msgpack) })
    }

    fn read(name: String, output: host::Source, options: Vec<u8>) -> Result<Vec<u8>, String> {
        (enter!(Converter, name).read)(Source::new(output), &options).map_err(|error| explain(&error))
    }
}

impl format::Guest for Exports {
    fn encode(name: String, entries: Vec<types::Entry>, purpose: format::Purpose) -> Result<Vec<u8>, String> {
        let offer = enter!(Format, name);
        let entries = entries.into_iter().map(entry).collect::<Result<Vec<_>, _>>()?;
        let purpose = match purpose {
            format::Purpose::Metadata => Purpose::Metadata,
            format::Purpose::Results => Purpose::Results,
        };
        (offer.encode)(&entries, purpose).map_err(|error| explain(&error))
    }

    fn decode(name: String, document: Vec<u8>, declared: Vec<types::Field>) -> Result<Vec<u8>, String> {
        let offer = enter!(Format, name);
        let values = (offer.decode)(&document, &fields(declared)?).map_err(|error| explain(&error))?;
        Ok(Value::Map(values).to_msgpack())
    }
}

impl renderer::Guest for Exports {
    fn check(name: String, template: renderer::Template) -> Result<(), renderer::Problem> {
        Ok((enter!(Renderer, name).check)(&template.try_into()?)?)
    }

    fn render(
        name: String,
        template: renderer::Template,
        values: Vec<Vec<u8>>,
    ) -> Result<Vec<Vec<renderer::Piece>>, renderer::Problem> {
        let offer = enter!(Renderer, name);
        let template = Template::try_from(template)?;
        let values = (template.inputs.iter().zip(values))
            .map(|(input, data)| Ok(plain_value(&data)?.typed(&input.ty)))
            .collect::<Result<Vec<_>, String>>()?;
        let arguments = (offer.render)(&template, &values)?;
        Ok(arguments.into_iter().map(|pieces| pieces.into_iter().map(Into::into).collect()).collect())
    }
}

fn plain_value(data: &[u8]) -> Result<Value, String> {
    Value::from_msgpack(data).map_err(|error| error.to_string())
}

fn entry(entry: types::Entry) -> Result<Entry, String> {
    let ty: Type = entry.type_.parse()?;
    Ok(Entry { name: entry.name, value: plain_value(&entry.value)?.typed(&ty), ty })
}

fn fields(declared: Vec<types::Field>) -> Result<Vec<Field>, String> {
    declared.into_iter().map(|field| Ok(Field { name: field.name, ty: field.type_.parse()? })).collect()
}

impl TryFrom<renderer::Template> for Template {
    type Error = String;

    fn try_from(template: renderer::Template) -> Result<Self, String> {
        let outputs = template.outputs.into_iter();
        Ok(Self {
            arguments: template.arguments,
            inputs: fields(template.inputs)?,
            outputs: outputs.map(|renderer::Output { name, path }| Output { name, path }).collect(),
            input_dir: template.input_dir,
        })
    }
}

impl From<Piece> for renderer::Piece {
    fn from(piece: Piece) -> Self {
        match piece {
            Piece::Text(text) => Self::Text(text),
            Piece::Value { name, text } => Self::Value(renderer::Substitution { name, text }),
            Piece::Quoted { name, text } => Self::Quoted(renderer::Substitution { name, text }),
            Piece::Words { name, items } => Self::Words(renderer::WordList { name, items }),
        }
    }
}

impl From<Problem> for renderer::Problem {
    fn from(Problem { message, argument }: Problem) -> Self {
        Self { message, argument: argument.and_then(|index| index.try_into().ok()) }
    }
}

impl From<String> for renderer::Problem {
    fn from(message: String) -> Self {
        Self { message, argument: None }
    }
}
