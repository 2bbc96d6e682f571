//! What a cluster makes of a command. It splices values in with no quoting, so a value that would
//! need some is refused before anything is sent.

use stevo_plugin::value::{Map, Type, Value};
use stevo_syntax::float;
use stevo_syntax::placeholder::{Meaning, Placeholder, placeholders};

use crate::Task;
use crate::error::{Error, Result};
use crate::plan::replace_placeholders;
use crate::plugin::Piece;
use crate::quote::{self, shell_quote};
use crate::value::is_uri;
use crate::wording::quoted;

/// `argument`, with the pieces that `fill` gives in place of placeholders.
fn substituted(argument: &str, fill: impl Fn(&Placeholder) -> Result<Option<Piece>>) -> Result<Vec<Piece>> {
    let (mut pieces, mut done) = (Vec::new(), 0);
    for placeholder in placeholders(argument) {
        if let Some(piece) = fill(&placeholder)? {
            pieces.extend([Piece::Text(argument[done..placeholder.start].to_owned()), piece]);
            done = placeholder.end();
        }
    }
    pieces.push(Piece::Text(argument[done..].to_owned()));
    Ok(pieces)
}

fn spliced(pieces: &[Piece]) -> String {
    let text = |piece: &Piece| match piece {
        Piece::Text(text) | Piece::Value { text, .. } | Piece::Quoted { text, .. } => text.clone(),
        Piece::Words { items, .. } => items.join(" "),
    };
    pieces.iter().map(text).collect()
}

/// Where `{{.outputs.name}}` leads, if that path is safe wherever it stands.
pub(super) fn output_path(task: &Task, name: &str) -> Option<String> {
    Some(format!("{}/{name}", task.output_data_dir)).filter(|path| shell_quote(path) == **path)
}

/// Arguments of `task` as they are sent, with each output's path written out.
pub(super) fn for_cluster<'a>(task: &Task, arguments: impl IntoIterator<Item = &'a String>) -> Vec<String> {
    let fill = |placeholder: &Placeholder| match placeholder.meaning {
        Meaning::Output(name) if !task.is_registered() => output_path(task, name),
        _ => None,
    };
    arguments.into_iter().map(|argument| replace_placeholders(argument, fill)).collect()
}

/// Kubernetes' `command` and `args`.
pub(super) fn command_and_args(task: &Task) -> (Vec<String>, Vec<String>) {
    let arguments = for_cluster(task, task.template());
    match &task.entrypoint {
        // An empty `command` would keep the image's ENTRYPOINT.
        Some(entrypoint) if entrypoint.is_empty() => (arguments, Vec::new()),
        entrypoint => (entrypoint.clone().unwrap_or_default(), arguments),
    }
}

/// The arguments as the cluster will render them.
pub(crate) fn render(task: &Task, values: &Map) -> Result<Vec<Vec<Piece>>> {
    let fill = |placeholder: &Placeholder| {
        let Meaning::Input(name) = placeholder.meaning else { return Ok(None) };
        // An input of a type that stevo lacks keeps its registered default.
        let Some((input, value)) = task.inputs.get(name).zip(values.get(name)) else { return Ok(None) };
        let text = text_of(value, &input.ty).ok_or_else(|| no_text(name, &input.ty))?;
        check_expansion(task, name, &text)?;
        Ok(Some(Piece::Value { name: name.to_owned(), text }))
    };
    let entrypoint = task.entrypoint.as_deref().unwrap_or_default();
    let words = [entrypoint.to_vec(), for_cluster(task, task.template())].concat();
    let words: Vec<_> = words.iter().map(|word| substituted(word, fill)).collect::<Result<_>>()?;
    let rendered: Vec<_> = words.iter().map(|pieces| spliced(pieces)).collect();

    let before = if task.entrypoint.is_none() { likely_entrypoint(task) } else { Vec::new() };
    for before in [Vec::new(), before] {
        let quoted =
            quote::join(&before, &words).map_err(|error| Error::request(error.message()).hint(WAY_OUT))?;
        if quoted != rendered {
            return Err(needs_quoting(&before, &words, &rendered).at(task.locate_command()));
        }
    }
    Ok(words[entrypoint.len()..].to_vec())
}

const WAY_OUT: &str = "pass the value as an argument of its own, or read its file in the input folder";

/// The image's ENTRYPOINT cannot be seen from here, so arguments that look like a shell's are
/// taken for one's.
fn likely_entrypoint(task: &Task) -> Vec<String> {
    let Some(first) = task.template().next() else { return Vec::new() };
    let is_option = first
        .strip_prefix('-')
        .is_some_and(|it| it.ends_with('c') && it.chars().all(|c| "ceuxl".contains(c)));
    let authors_text = substituted(first, |_| Ok(Some(Piece::Text(String::new())))).unwrap_or_default();
    let is_script = spliced(&authors_text).contains(|c: char| c.is_whitespace() || ";|&<>".contains(c));
    let words: &[&str] = match (is_option, is_script) {
        (true, _) => &["sh"],
        (_, true) => &["sh", "-c"],
        _ => &[],
    };
    words.iter().map(ToString::to_string).collect()
}

/// Names the first value that is changed by quoting.
fn needs_quoting(before: &[String], words: &[Vec<Piece>], rendered: &[String]) -> Error {
    let is_at_fault = |suspect: &str| {
        let alone = |piece: &Piece| match piece {
            Piece::Value { name, text } if name != suspect => Piece::Text(text.clone()),
            other => other.clone(),
        };
        let words: Vec<Vec<_>> = words.iter().map(|pieces| pieces.iter().map(alone).collect()).collect();
        !quote::join(before, &words).is_ok_and(|quoted| quoted == rendered)
    };
    let mut tried = std::collections::HashSet::new();
    let subject = words.iter().flatten().find_map(|piece| match piece {
        Piece::Value { name, text } if tried.insert(name) && is_at_fault(name) => {
            Some(format!("the value of `{name}`, {},", quoted(text)))
        }
        _ => None,
    });
    let subject = subject.as_deref().unwrap_or("a value");
    Error::request(format!("{subject} could become code in the script: a Flyte cluster does not quote it"))
        .hint(WAY_OUT)
}

/// In a pod's arguments Kubernetes turns `$$` into `$`, and `$(NAME)` into that variable, which may
/// be a secret. The variables that a cluster adds are in upper case.
fn check_expansion(task: &Task, name: &str, text: &str) -> Result<()> {
    let is_variable = |word: &str| {
        task.env_vars.contains_key(word)
            || task.secrets.iter().any(|secret| secret.variable().as_deref() == Some(word))
            || (!word.is_empty() && word.chars().all(|c| matches!(c, 'A'..='Z' | '0'..='9' | '_')))
    };
    let mut references = text.split("$(").skip(1).filter_map(|rest| rest.split_once(')'));
    if text.contains("$$") || references.any(|(word, _)| is_variable(word)) {
        let message = format!("the value of `{name}`, {}, would be changed on a cluster", quoted(text));
        return Err(Error::request(format!("{message}, which expands `$$` and `$(NAME)` in arguments"))
            .hint("read the value from its file in the input folder"));
    }
    Ok(())
}

pub(super) fn has_text(ty: &Type) -> bool {
    match ty {
        Type::Optional(_) | Type::Map(_) => false,
        Type::List(inner) => has_text(inner),
        _ => true,
    }
}

pub(super) fn no_text(name: &str, ty: &Type) -> Error {
    Error::request(format!("a cluster cannot put `{name}` in a command, since its type is {ty}"))
        .hint("read its file in the input folder")
}

fn text_of(value: &Value, ty: &Type) -> Option<String> {
    Some(match (ty, value) {
        _ if !has_text(ty) => return None,
        (Type::List(inner), Value::List(items)) => {
            format!(
                "[{}]",
                items.iter().map(|item| text_of(item, inner)).collect::<Option<Vec<_>>>()?.join(",")
            )
        }
        (_, Value::File(uri) | Value::Dir(uri)) if is_uri(uri) => uri.clone(),
        (Type::File | Type::Dir, _) => "upload://pending".to_owned(),
        _ => go_text(value),
    })
}

/// As Go's `%v` prints it.
fn go_text(value: &Value) -> String {
    match value {
        Value::Null => "<nil>".to_owned(),
        Value::Bool(flag) => flag.to_string(),
        Value::Int(number) => number.to_string(),
        Value::UInt(number) => number.to_string(),
        Value::Float(number) => float::go(*number),
        Value::Str(text) | Value::File(text) | Value::Dir(text) => text.clone(),
        Value::DateTime(time) => time.to_go_string(),
        Value::TimeDelta(span) => {
            let parts = [("seconds", span.micros / 1_000_000), ("nanos", span.micros % 1_000_000 * 1000)];
            let parts =
                parts.iter().filter(|(_, count)| *count != 0).map(|(unit, count)| format!("{unit}:{count}"));
            Vec::from_iter(parts).join(" ")
        }
        Value::List(items) => format!("[{}]", Vec::from_iter(items.iter().map(go_text)).join(" ")),
        Value::Map(map) => {
            let sorted = std::collections::BTreeMap::from_iter(map);
            let pairs = sorted.iter().map(|(key, item)| format!("{key}:{}", go_text(item)));
            format!("map[{}]", Vec::from_iter(pairs).join(" "))
        }
    }
}
