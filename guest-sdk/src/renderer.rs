//! New ways from inputs to the argument list.

use crate::value::Value;
use crate::{Error, Field, explain};

/// A template language. It quotes nothing: it marks which pieces of each argument are values, and
/// stevo quotes them for where they stand.
pub trait Renderer {
    /// The renderer's name in task files.
    const NAME: &str;

    /// Gives the command's arguments. `values` has one item for each of the template's inputs.
    ///
    /// # Errors
    /// If the template cannot be rendered with these values.
    fn render(template: &Template, values: &[Value]) -> Result<Vec<Argument>, Problem>;

    /// Looks at a template before there are any values.
    ///
    /// # Errors
    /// If no values could render it.
    fn check(_template: &Template) -> Result<(), Problem> {
        Ok(())
    }
}

/// The part of a task that a renderer sees.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Template {
    /// The task's `command` and `arguments`, joined.
    pub arguments: Vec<String>,
    /// The declared inputs.
    pub inputs: Vec<Field>,
    /// The declared outputs.
    pub outputs: Vec<Output>,
    /// The input folder in the container.
    pub input_dir: String,
}

impl Template {
    /// Where the task finds the input called `name`.
    pub fn input_path(&self, name: &str) -> String {
        format!("{}/{name}", self.input_dir.trim_end_matches('/'))
    }
}

/// A declared output.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Output {
    /// Its name in the task file.
    pub name: String,
    /// Where the task must write it.
    pub path: String,
}

/// One argument of the command.
pub type Argument = Vec<Piece>;

/// Part of an argument.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Piece {
    /// Written by the task's author, or spliced in as code on purpose.
    Text(String),
    /// Must reach the tool as text.
    Value {
        /// The input or output that this came from, for messages.
        name: String,
        /// What the tool must receive.
        text: String,
    },
    /// Must be shell-quoted, wherever it stands.
    Quoted {
        /// The input or output that this came from, for messages.
        name: String,
        /// What to quote.
        text: String,
    },
    /// Values that must reach the tool one by one: as words in a script, and elsewhere by
    /// repeating the argument for each.
    Words {
        /// The input that these came from, for messages.
        name: String,
        /// What the tool must receive.
        items: Vec<String>,
    },
}

/// Why a template was refused. `?` makes one from any error or string.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// What is wrong, and the way out.
    pub message: String,
    /// The index of the argument at fault, so that stevo can show its line.
    pub argument: Option<usize>,
}

impl Problem {
    /// A fault in one of the template's arguments.
    pub fn at(argument: usize, error: impl Into<Error>) -> Self {
        Self { argument: Some(argument), ..error.into().into() }
    }
}

impl<E: Into<Error>> From<E> for Problem {
    fn from(error: E) -> Self {
        Self { message: explain(&error.into()), argument: None }
    }
}
