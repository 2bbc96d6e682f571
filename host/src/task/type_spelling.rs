//! A type as a task file spells it, where `T | None` is `Optional[T]`.

use stevo_plugin::value::{MAX_DEPTH, Type};

use super::flytekit;
use crate::document::{Mismatch, Node};

pub(super) fn read_type(node: &Node) -> Result<Type, Mismatch> {
    let text = node.text()?;
    let ty = without_unions(&text, 0).and_then(|text| text.parse());
    ty.map_err(|why| node.is_not("a type").hint(flytekit::type_hint(&text).unwrap_or(why)))
}

fn without_unions(text: &str, depth: usize) -> Result<String, String> {
    // The parser of types refuses what nests deeper.
    if !text.contains('|') || depth > MAX_DEPTH {
        return Ok(text.to_owned());
    }
    let members = split_outside_brackets(text, '|');
    let types = Vec::from_iter(members.iter().filter(|member| !member.eq_ignore_ascii_case("None")));
    let [only] = types[..] else { return Err("the only union is `T | None`".to_owned()) };
    let rewritten = match only.strip_suffix(']').and_then(|text| text.split_once('[')) {
        Some((outer, inner)) => {
            let arguments = split_outside_brackets(inner, ',').into_iter();
            let arguments = arguments.map(|argument| without_unions(argument, depth + 1));
            format!("{outer}[{}]", arguments.collect::<Result<Vec<_>, _>>()?.join(","))
        }
        None => (*only).to_owned(),
    };
    Ok(if members.len() > 1 { format!("Optional[{rewritten}]") } else { rewritten })
}

fn split_outside_brackets(text: &str, separator: char) -> Vec<&str> {
    let mut depth = 0;
    let parts = text.split(|c| {
        depth += i64::from(c == '[') - i64::from(c == ']');
        c == separator && depth == 0
    });
    parts.map(str::trim).collect()
}
