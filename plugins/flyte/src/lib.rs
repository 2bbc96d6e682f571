//! The `flyte` renderer: `{{.inputs.x}}` and `{{.outputs.x}}`, with the filters `path`, `quote`
//! and `raw`.

use std::collections::HashMap;

use common::{names, python};
use stevo_plugin::value::Value;
use stevo_plugin::{Argument, Piece, Problem, Renderer, Template};

use placeholder::{Placeholder, Segment, Side, Splice, segments};

mod placeholder;
#[cfg(test)]
mod tests;

struct Flyte;

impl Renderer for Flyte {
    const NAME: &str = "flyte";

    fn check(template: &Template) -> Result<(), Problem> {
        expand(template, |_, _| Ok(Vec::new())).map(drop)
    }

    fn render(template: &Template, values: &[Value]) -> Result<Vec<Argument>, Problem> {
        expand(template, |placeholder, index| match placeholder.side {
            Side::Inputs => input(template, placeholder, index, &values[index]),
            Side::Outputs => Ok(vec![piece(placeholder, template.outputs[index].path.clone())]),
        })
    }
}

stevo_plugin::export!(Flyte);

/// Checks each placeholder, and replaces it with what `fill` makes of it and its field's index.
fn expand(
    template: &Template,
    fill: impl Fn(&Placeholder, usize) -> Result<Vec<Piece>, String>,
) -> Result<Vec<Argument>, Problem> {
    let inputs = Names::new("input", template.inputs.iter().map(|input| input.name.as_str()));
    let outputs = Names::new("output", template.outputs.iter().map(|output| output.name.as_str()));
    let resolve = |&Placeholder { side, name, path, .. }: &Placeholder| match side {
        Side::Outputs => outputs.index_of(name),
        Side::Inputs => {
            let index = inputs.index_of(name)?;
            let ty = &template.inputs[index].ty;
            if path || !ty.holds_paths() {
                return Ok(index);
            }
            Err(format!(
                "input `{name}` is a {ty}, so it has no text; write `{}` or `{{{{.inputs.{name} | path}}}}`",
                template.input_path(name)
            ))
        }
    };
    let expand_one = |argument: &str| {
        let mut pieces = Vec::new();
        for segment in segments(argument)? {
            match segment {
                Segment::Text(text) => pieces.push(Piece::Text(text.to_owned())),
                Segment::Placeholder(placeholder) => {
                    pieces.extend(fill(&placeholder, resolve(&placeholder)?)?)
                }
            }
        }
        Ok::<_, String>(pieces)
    };
    (template.arguments.iter().enumerate())
        .map(|(index, argument)| expand_one(argument).map_err(|message| Problem::at(index, message)))
        .collect()
}

struct Names<'a> {
    kind: &'static str,
    indices: HashMap<&'a str, usize>,
}

impl<'a> Names<'a> {
    fn new(kind: &'static str, names: impl Iterator<Item = &'a str>) -> Self {
        Self { kind, indices: names.zip(0..).collect() }
    }

    fn index_of(&self, name: &str) -> Result<usize, String> {
        self.indices.get(name).copied().ok_or_else(|| {
            let mut known: Vec<_> = self.indices.keys().copied().collect();
            known.sort_unstable();
            names::unknown(self.kind, name, known)
        })
    }
}

fn input(
    template: &Template,
    placeholder: &Placeholder,
    index: usize,
    value: &Value,
) -> Result<Vec<Piece>, String> {
    let name = placeholder.name;
    let text = match value {
        Value::Null => return Err(null(name)),
        _ if !placeholder.path => python::text(value),
        Value::File(path) | Value::Dir(path) => path.clone(),
        _ if template.inputs[index].ty.holds_paths() => {
            let mut paths = Vec::new();
            collect_paths(value, &mut paths).ok_or_else(|| null(name))?;
            return Ok(words(placeholder, paths));
        }
        _ => template.input_path(name),
    };
    Ok(vec![piece(placeholder, text)])
}

fn null(name: &str) -> String {
    format!(
        "input `{name}` holds a null, which has no text; give it a value, or test for it with `renderer = \"jinja\"`"
    )
}

/// Gives nothing if a path is missing.
fn collect_paths(value: &Value, paths: &mut Vec<String>) -> Option<()> {
    match value {
        Value::File(path) | Value::Dir(path) => paths.push(path.clone()),
        Value::List(items) => items.iter().try_for_each(|item| collect_paths(item, paths))?,
        Value::Map(map) => map.values().try_for_each(|item| collect_paths(item, paths))?,
        _ => return None,
    }
    Some(())
}

fn piece(placeholder: &Placeholder, text: String) -> Piece {
    let name = placeholder.name.to_owned();
    match placeholder.splice {
        Splice::Value => Piece::Value { name, text },
        Splice::Quote => Piece::Quoted { name, text },
        Splice::Raw => Piece::Text(text),
    }
}

/// With `quote` or `raw` the author is writing shell code, where a space parts the words.
fn words(placeholder: &Placeholder, items: Vec<String>) -> Vec<Piece> {
    if placeholder.splice == Splice::Value {
        return vec![Piece::Words { name: placeholder.name.to_owned(), items }];
    }
    items
        .into_iter()
        .flat_map(|item| [Piece::Text(" ".to_owned()), piece(placeholder, item)])
        .skip(1)
        .collect()
}
