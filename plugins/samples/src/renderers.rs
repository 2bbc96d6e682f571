//! Renders a command the short way.

use serde_json::Value as Json;
use stevo_plugin::value::{TimeDelta, Value};
use stevo_plugin::{Entry, Output, Piece, Problem, Renderer, Template};

use crate::{entry, fields};

/// A template with one output, `o`.
pub fn template(arguments: &[&str], inputs: &[Entry]) -> Template {
    Template {
        arguments: arguments.iter().map(|&argument| argument.to_owned()).collect(),
        inputs: fields(inputs),
        outputs: vec![Output { name: "o".to_owned(), path: "/var/outputs/o".to_owned() }],
        input_dir: "/var/inputs".to_owned(),
    }
}

/// Each argument with its pieces marked: `text<name=value>«quoted»[one,two]`.
pub fn render<R: Renderer>(arguments: &[&str], inputs: &[Entry]) -> Result<Vec<String>, Problem> {
    render_with::<R>(arguments, inputs, |piece| match piece {
        Piece::Text(text) => text,
        Piece::Value { name, text } => format!("<{name}={text}>"),
        Piece::Quoted { text, .. } => format!("«{text}»"),
        Piece::Words { items, .. } => format!("[{}]", items.join(",")),
    })
}

fn render_with<R: Renderer>(
    arguments: &[&str],
    inputs: &[Entry],
    show: fn(Piece) -> String,
) -> Result<Vec<String>, Problem> {
    let values: Vec<_> = inputs.iter().map(|input| input.value.clone()).collect();
    let rendered = R::render(&template(arguments, inputs), &values)?;
    Ok(rendered.into_iter().map(|pieces| pieces.into_iter().map(show).collect()).collect())
}

/// Asserts that `check` refuses each argument, by its place, with a message that holds the text beside it.
pub fn assert_check_refuses<R: Renderer>(inputs: &[Entry], cases: &[(&str, &str)]) {
    for (argument, expected) in cases {
        let problem = R::check(&template(&["tool", argument], inputs)).expect_err(argument);
        assert!(problem.message.contains(expected) && problem.argument == Some(1), "{argument}: {problem:?}");
    }
}

/// Asserts the model-labelled result of each case whose command `translate` can put in `R`'s syntax.
/// Gives how many those were.
pub fn assert_cases<R: Renderer>(translate: fn(Vec<&str>) -> Option<Vec<&str>>) -> usize {
    let cases = include_str!("../fixtures/render.jsonl").lines().filter_map(|line| {
        let case: Json = serde_json::from_str(line).unwrap();
        let command = translate(strings(&case["command"])?)?;
        let inputs: Vec<_> =
            case["inputs"].as_object()?.iter().map(|(name, spec)| input(name, spec)).collect();
        let rendered = render_with::<R>(&command, &inputs, |piece| match piece {
            Piece::Text(text) | Piece::Value { text, .. } => text,
            other => panic!("{other:?}"),
        });
        let rendered: Option<Vec<&str>> =
            rendered.as_ref().ok().map(|all| all.iter().map(String::as_str).collect());
        assert_eq!(rendered, strings(&case["right"]), "{line}");
        Some(())
    });
    cases.count()
}

fn strings(list: &Json) -> Option<Vec<&str>> {
    list.as_array()?.iter().map(Json::as_str).collect()
}

fn input(name: &str, spec: &Json) -> Entry {
    let input = entry(name, spec["type"].as_str().unwrap(), &spec["value"].to_string());
    match input.value {
        Value::Int(micros) if spec["type"] == "duration" => {
            Entry { value: Value::TimeDelta(TimeDelta { micros }), ..input }
        }
        _ => input,
    }
}
