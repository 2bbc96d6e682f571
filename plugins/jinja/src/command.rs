//! A command's arguments as the source of one template.

use std::ops::Range;

use stevo_plugin::Problem;

/// Parts the arguments. No argument can hold it, and `{%-` does not trim it.
pub const BOUNDARY: char = '\0';

pub struct Command {
    pub source: String,
}

impl Command {
    pub fn new(arguments: &[String]) -> Result<Self, Problem> {
        if let Some(index) = arguments.iter().position(|argument| argument.contains(BOUNDARY)) {
            return Err(Problem::at(index, "an argument cannot hold a NUL character"));
        }
        // An argument that prints nothing is dropped, so one written empty must print its emptiness.
        let sources: Vec<_> =
            arguments.iter().map(|text| if text.is_empty() { "{{ '' | raw }}" } else { text }).collect();
        Ok(Self { source: sources.join(&BOUNDARY.to_string()) })
    }

    /// Blames the argument that holds the byte at `offset`.
    pub fn problem_at(&self, offset: Option<usize>, message: String) -> Problem {
        let argument = offset
            .map(|offset| self.source[..self.source.floor_char_boundary(offset)].matches(BOUNDARY).count());
        Problem { message, argument }
    }

    pub fn problem(&self, error: &minijinja::Error) -> Problem {
        let mut message = error.detail().map_or_else(|| error.kind().to_string(), str::to_owned);
        if let Some(code) = error.range().and_then(|range| self.excerpt(range)) {
            message += &format!(", at `{code}`");
        }
        if error.kind() == minijinja::ErrorKind::SyntaxError && self.source.contains("${#") {
            message += "; to Jinja the shell's `${#` opens a comment, so put it in {% raw %}…{% endraw %}";
        }
        self.problem_at(error.range().map(|range| range.start), message)
    }

    /// The first line of some source.
    fn excerpt(&self, range: Range<usize>) -> Option<&str> {
        self.source.get(range)?.split([BOUNDARY, '\n']).next().filter(|code| !code.is_empty())
    }
}
