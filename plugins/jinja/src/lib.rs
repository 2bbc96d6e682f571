//! The `jinja` renderer: conditions and loops over `inputs` and `outputs`.
//!
//! The whole command is one template, so a block may open in one argument and close in a later one.

use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, UndefinedBehavior};
use stevo_plugin::value::Value;
use stevo_plugin::{Argument, Problem, Renderer, Template};

use command::Command;
use recorder::Recorder;

mod check;
mod command;
mod context;
mod printing;
mod recorder;
#[cfg(test)]
mod tests;

/// Stops a macro that calls itself well before the stack ends.
const RECURSION_LIMIT: usize = 100;

struct Jinja;

impl Renderer for Jinja {
    const NAME: &str = "jinja";

    fn check(template: &Template) -> Result<(), Problem> {
        check::compile(&environment(), &Command::new(&template.arguments)?, template).map(drop)
    }

    fn render(template: &Template, values: &[Value]) -> Result<Vec<Argument>, Problem> {
        let command = Command::new(&template.arguments)?;
        let recorder = Recorder::default();
        let mut environment = environment();
        environment.set_formatter({
            let recorder = recorder.clone();
            move |output, _, value| recorder.print(output, value)
        });
        check::compile(&environment, &command, template)?
            .render_captured_to(context::new(template, values, &recorder), recorder.clone())
            .map_err(|error| command.problem(&error))?;
        Ok(recorder.finish())
    }
}

stevo_plugin::export!(Jinja);

fn environment() -> Environment<'static> {
    let syntax = SyntaxConfig::builder().keep_trailing_newline(true).build();
    let mut environment = Environment::new();
    environment.set_syntax(syntax.expect("the default delimiters are valid"));
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_recursion_limit(RECURSION_LIMIT);
    // Errors have no place in the source without this.
    environment.set_debug(true);
    printing::add_filters(&mut environment);
    environment
}
