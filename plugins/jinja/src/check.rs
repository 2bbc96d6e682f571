//! Finds unknown names before there are values, in branches that may seldom run too.

use common::names;
use minijinja::machinery::{Instruction, get_compiled_template};
use minijinja::{Environment, ErrorKind};
use stevo_plugin::{Problem, Template};

use crate::command::Command;

pub fn compile<'a>(
    environment: &'a Environment<'a>,
    command: &'a Command,
    template: &Template,
) -> Result<minijinja::Template<'a, 'a>, Problem> {
    let compiled = environment.template_from_str(&command.source).map_err(|error| command.problem(&error))?;
    let inputs: Vec<_> = template.inputs.iter().map(|input| input.name.as_str()).collect();
    let outputs: Vec<_> = template.outputs.iter().map(|output| output.name.as_str()).collect();
    let mut undeclared = compiled.undeclared_variables(false);
    undeclared.retain(|name| environment.globals().all(|(global, _)| global != name));
    let mut state = compiled.new_state();

    // Only the instructions tell where a name is used, and which filters are.
    let code = &get_compiled_template(&compiled).instructions;
    for (index, instruction) in (0..).map_while(|index| Some((index, code.get(index)?))) {
        let member = || match (code.get(index + 1)?, code.get(index + 2)) {
            (Instruction::GetAttr(name), _) => Some(*name),
            (Instruction::LoadConst(name), Some(Instruction::GetItem)) => name.as_str(),
            _ => None,
        };
        let message = match *instruction {
            Instruction::Lookup(name) | Instruction::CallFunction(name, _) if undeclared.contains(name) => {
                match name {
                    "inputs" => member().and_then(|name| unknown_member("input", name, &inputs)),
                    "outputs" => member().and_then(|name| unknown_member("output", name, &outputs)),
                    _ if inputs.contains(&name) => {
                        Some(format!("unknown variable `{name}`; write `inputs.{name}`"))
                    }
                    _ => Some(names::unknown("variable", name, ["inputs", "outputs"])),
                }
            }
            Instruction::ApplyFilter(name, ..) => (state.apply_filter(name, &[]).err())
                .filter(|error| error.kind() == ErrorKind::UnknownFilter)
                .map(|_| format!("unknown filter `{name}`")),
            Instruction::PerformTest(name, ..) => (state.perform_test(name, &[]).err())
                .filter(|error| error.kind() == ErrorKind::UnknownTest)
                .map(|_| format!("unknown test `{name}`")),
            _ => None,
        };
        if let Some(message) = message {
            return Err(
                command.problem_at(code.get_span(index).map(|span| span.start_offset as usize), message)
            );
        }
    }
    Ok(compiled)
}

fn unknown_member(kind: &str, name: &str, known: &[&str]) -> Option<String> {
    if known.contains(&name) {
        return None;
    }
    // Jinja reads `inputs.min-length` as a subtraction.
    let is_cut_short =
        |whole: &&&str| whole.strip_prefix(name).is_some_and(|rest| rest.starts_with(['-', '.']));
    Some(match known.iter().find(is_cut_short) {
        Some(whole) => format!("unknown {kind} `{name}`; write `{kind}s['{whole}']`"),
        None => names::unknown(kind, name, known.iter().copied()),
    })
}
