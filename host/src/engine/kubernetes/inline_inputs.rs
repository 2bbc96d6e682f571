//! Inputs that travel in the pod itself, which then starts without waiting for stevo.
//!
//! Whoever may list pods can read them there, so this is only for values that the command already shows.

use std::fmt::Write as _;
use std::path::Path;

use crate::files::{Folder, Tree};
use crate::plugin::Piece;
use crate::{Plan, Value, shell_quote};

/// Every event about a pod repeats the pod.
const MAX_SCRIPT_BYTES: usize = 8 << 10;

/// A script that makes the pod's two folders, if the pod may carry `inputs`.
pub(super) fn script(plan: &Plan, inputs: &Folder) -> Option<String> {
    if plan.runner.task().takes_files() {
        return None;
    }
    let mut script = "set -e\nmkdir -m 777 /stevo/outputs\ncd /stevo/inputs\numask 022\n".to_owned();
    write_entries(&mut script, Path::new("."), inputs)?;
    plan.inputs().iter().all(|(name, value)| is_shown(plan, name, value)).then_some(script)
}

/// A renderer may mark a part of a value with the input's name, or its length, so the text is what counts.
fn is_shown(plan: &Plan, input: &str, value: &Value) -> bool {
    plan.arguments.iter().flatten().any(|piece| match piece {
        Piece::Value { name, text } | Piece::Quoted { name, text } => {
            name == input && after(text, value).is_some()
        }
        Piece::Words { name, items } => name == input && after(&items.join(" "), value).is_some(),
        Piece::Text(_) => false,
    })
}

/// What follows `value` in `text`, if that spells all of it.
fn after<'a>(text: &'a str, value: &Value) -> Option<&'a str> {
    let spelling = match value {
        Value::Bool(flag) => flag.to_string(),
        Value::Int(number) => number.to_string(),
        Value::Float(number) => number.to_string(),
        Value::Str(own) => own.clone(),
        Value::List(items) => return items.iter().try_fold(text, after),
        _ => return None,
    };
    let start = match value {
        Value::Bool(_) => text.to_ascii_lowercase().find(&spelling),
        _ => text.find(&spelling),
    };
    Some(&text[start? + spelling.len()..])
}

fn write_entries(script: &mut String, place: &Path, folder: &Folder) -> Option<()> {
    for (name, tree) in &folder.entries {
        let path = place.join(name);
        let word = shell_quote(path.to_str()?);
        match tree {
            Tree::Bytes(bytes) if bytes.len() < MAX_SCRIPT_BYTES => {
                writeln!(script, "printf '{}' >{word}", as_format(bytes)).ok()?;
            }
            Tree::Folder(inner) => {
                writeln!(script, "mkdir {word}").ok()?;
                write_entries(script, &path, inner)?;
            }
            _ => return None,
        }
        if script.len() > MAX_SCRIPT_BYTES {
            return None;
        }
    }
    Some(())
}

/// What `printf` prints as `bytes`, and a shell leaves alone in single quotes.
fn as_format(bytes: &[u8]) -> String {
    let spelt = |byte: &u8| match byte {
        b'\'' | b'\\' | b'%' | b'-' | ..b' ' | 0x7f.. => format!("\\{byte:03o}"),
        _ => char::from(*byte).to_string(),
    };
    bytes.iter().map(spelt).collect()
}
