//! Where one call's outputs are in the output folder, and what its results are called.

use std::collections::HashMap;

use stevo_plugin::value::{Map, Type, Value};

use super::layout::file_name;
use super::{Plan, Runner};
use crate::error::{Error, Result};
use crate::event::Cancel;
use crate::files::is_file_name;
use crate::plugin::{Piece, Problem, Template};
use crate::task::Output;
use crate::wording::quoted;
use crate::{Outputs, Task};

/// Each `file` and `glob` that has placeholders, rendered, by its output's name.
#[derive(Clone, Default)]
pub(crate) struct OutputPaths(HashMap<String, String>);

/// A name that a call may give to something in its folder of results.
pub(crate) struct ResultName<'a> {
    pub output: &'a str,
    pub name: String,
    /// Whether every call that succeeds has it.
    pub is_required: bool,
}

impl OutputPaths {
    /// Refuses what no values could render, and two fixed names that are equal.
    pub(super) fn check(runner: &Runner) -> Result<()> {
        let task = runner.task();
        if let Some(template) = template(task) {
            runner.renderer().check(&template)?.map_err(|problem| template_error(task, problem))?;
        }
        let fixed = task.outputs.iter().filter(|(_, output)| output.template().is_none());
        check_distinct(task, &Self::default().result_names(fixed, None))
    }

    pub(super) fn render(runner: &Runner, values: &Map, cancel: &Cancel) -> Result<Self> {
        let task = runner.task();
        let Some(template) = template(task) else { return Ok(Self::default()) };
        let values =
            Vec::from_iter(values.iter().map(|(name, value)| match (&task.inputs[name].ty, value) {
                (ty, Value::Null) if is_shown_by_name(ty) => Value::Null,
                (ty, value) if is_shown_by_name(ty) => {
                    Value::Str(file_name(value).unwrap_or_else(|| name.clone()))
                }
                _ => value.clone(),
            }));
        let rendered = runner.renderer().render(&template, values.iter(), cancel)?;
        let rendered = rendered.map_err(|problem| template_error(task, problem))?;
        let mut paths = Self::default();
        for (index, (name, output)) in templated(task).enumerate() {
            let pieces = rendered.get(index).filter(|_| rendered.len() == templated(task).count());
            let path = pieces.ok_or_else(not_one_path).and_then(|pieces| join(pieces, output.glob.is_some()));
            paths.0.insert(name.clone(), path.map_err(|error| blame(task, name, error))?);
        }
        check_distinct(task, &paths.result_names(&task.outputs, None)).map(|()| paths)
    }

    /// The output's path in the output folder, or its pattern.
    pub fn of<'a>(&'a self, name: &'a str, output: &'a Output) -> &'a str {
        self.0.get(name).or(output.glob.as_ref()).map_or_else(|| output.path(name), String::as_str)
    }

    /// The name of an output's result, unless only its glob's match can tell.
    pub fn result_name<'a>(&'a self, name: &'a str, output: &'a Output) -> Option<&'a str> {
        match output.glob {
            Some(_) if output.is_one_file() => None,
            Some(_) => Some(name),
            None => Some(Output::result_name(name, self.of(name, output))),
        }
    }

    fn result_names<'a>(
        &self,
        outputs: impl IntoIterator<Item = (&'a String, &'a Output)>,
        values: Option<&Outputs>,
    ) -> Vec<ResultName<'a>> {
        let mut names = Vec::new();
        for (key, output) in outputs.into_iter().filter(|(_, output)| output.ty.holds_paths()) {
            let matched = || file_name(values?.get(key)?);
            let Some(name) = self.result_name(key, output).map(str::to_owned).or_else(matched) else {
                continue;
            };
            let is_required = matches!(output.ty, Type::File | Type::Dir);
            for side_file in output.beside.iter().filter(|_| output.is_one_file()) {
                let is_required = is_required && !side_file.is_optional();
                names.push(ResultName { output: key, name: side_file.path_for(&name), is_required });
            }
            names.push(ResultName { output: key, name, is_required });
        }
        names
    }
}

impl Plan<'_> {
    /// The names of the results and their side files. Those that a glob gives need the call's `values`.
    pub(crate) fn result_names(&self, values: Option<&Outputs>) -> Vec<ResultName<'_>> {
        self.output_paths.result_names(&self.runner.task().outputs, values)
    }

    /// What tells this call's results from those that have their outputs' names. A cache key needs it,
    /// since the values in it may be ignored otherwise.
    pub(crate) fn naming(&self) -> Vec<&str> {
        let outputs = self.runner.task().outputs.iter();
        let named = outputs.filter(|(_, output)| output.file.is_some() || output.template().is_some());
        named.map(|(name, output)| self.output_paths.of(name, output)).collect()
    }
}

/// Refuses two outputs whose results would replace each other.
pub(crate) fn check_distinct(task: &Task, names: &[ResultName]) -> Result<()> {
    let mut owners = HashMap::new();
    for ResultName { output, name, .. } in names {
        if !is_file_name(name) {
            return Err(blame(
                task,
                output,
                Error::request(format!("{} is too long for a file name", quoted(name))),
            ));
        }
        if let Some(first) = owners.insert(name, output).filter(|first| *first != output) {
            let message =
                format!("the outputs `{first}` and `{output}` both give a result named {}", quoted(name));
            return Err(Error::request(message)
                .hint("results share one folder, so have the task write them under different names")
                .at(task.locate(&["outputs", output])));
        }
    }
    Ok(())
}

fn templated(task: &Task) -> impl Iterator<Item = (&String, &Output)> {
    task.outputs.iter().filter(|(_, output)| output.template().is_some())
}

/// A path in the input folder means nothing in the output folder, but a file's name does.
fn is_shown_by_name(ty: &Type) -> bool {
    matches!(ty.required(), Type::File | Type::Dir)
}

/// One argument for each output that has placeholders, if any has.
fn template(task: &Task) -> Option<Template> {
    let arguments = Vec::from_iter(task.outputs.values().filter_map(Output::template).map(str::to_owned));
    if arguments.is_empty() {
        return None;
    }
    let text = Type::Optional(Type::Str.into());
    let inputs = task.inputs.iter();
    let inputs =
        inputs.map(|(name, input)| (name, if is_shown_by_name(&input.ty) { &text } else { &input.ty }));
    Some(Template::new(arguments, inputs, std::iter::empty(), task.input_data_dir.clone()))
}

fn template_error(task: &Task, Problem { message, argument }: Problem) -> Error {
    match templated(task).nth(argument.unwrap_or(0)) {
        Some((name, _)) => blame(task, name, Error::request(message)),
        None => Error::request(message),
    }
}

fn blame(task: &Task, output: &str, error: Error) -> Error {
    error.about(format_args!("output `{output}`")).at(task.locate(&["outputs", output]))
}

fn not_one_path() -> Error {
    Error::request("its placeholders do not give one path")
}

/// Gives a path within the output folder, or a pattern in which each value matches only itself.
fn join(pieces: &[Piece], is_pattern: bool) -> Result<String> {
    let (mut path, mut pattern) = (String::new(), String::new());
    for piece in pieces {
        match piece {
            Piece::Text(text) if !is_pattern && text.contains("{{") => {
                return Err(Error::request(format!("{} holds no valid placeholder", quoted(text)))
                    .hint("write one as `{{.inputs.name}}`"));
            }
            Piece::Text(text) => {
                path += text;
                pattern += text;
            }
            Piece::Value { text, .. } | Piece::Quoted { text, .. } => {
                path += text;
                for character in text.chars() {
                    pattern.extend(r"\*?[]{},".contains(character).then_some('\\'));
                    pattern.push(character);
                }
            }
            Piece::Words { .. } => return Err(not_one_path()),
        }
    }
    if !path.trim_end_matches('/').split('/').all(is_file_name) {
        return Err(Error::request(format!("{} is not a path within the output folder", quoted(&path)))
            .hint(
                "each part of it must be a plain file name: not empty, `.` or `..`, and at most 255 bytes",
            ));
    }
    if is_pattern {
        Output::matcher(&pattern).map_err(Error::request)?;
    }
    Ok(if is_pattern { pattern } else { path })
}
