//! The renderer `PLUGIN_NAME`, for stevo. To begin with, it adds `--name=value` for each input.

use stevo_plugin::value::Value;
use stevo_plugin::{Argument, Piece, Problem, Renderer, Template};

struct Plugin;

impl Renderer for Plugin {
    const NAME: &str = "PLUGIN_NAME";

    fn render(template: &Template, values: &[Value]) -> Result<Vec<Argument>, Problem> {
        let mut arguments = Vec::new();
        for text in &template.arguments {
            arguments.push(vec![Piece::Text(text.clone())]);
        }
        for (input, value) in template.inputs.iter().zip(values) {
            let name = input.name.clone();
            let text = match value {
                Value::Null => continue,
                Value::Bool(flag) => flag.to_string(),
                Value::Int(number) => number.to_string(),
                Value::Float(number) => number.to_string(),
                Value::Str(text) | Value::File(text) | Value::Dir(text) => text.clone(),
                _ => template.input_path(&name),
            };
            // What comes from an input is a `Piece::Value`, which stevo keeps from becoming code.
            let flag = Piece::Text(format!("--{name}="));
            arguments.push(vec![flag, Piece::Value { name, text }]);
        }
        Ok(arguments)
    }
}

stevo_plugin::export!(Plugin);

#[cfg(test)]
mod tests {
    use stevo_plugin::Field;
    use stevo_plugin::value::Type;

    use super::*;

    #[test]
    fn an_input_becomes_a_flag() {
        let (name, ty, text) = ("n".to_owned(), Type::Int, "3".to_owned());
        let mut template = Template::default();
        template.inputs.push(Field {
            name: name.clone(),
            ty,
        });
        let arguments = Plugin::render(&template, &[Value::Int(3)]).unwrap();
        let flag = Piece::Text("--n=".to_owned());
        assert_eq!(arguments, [[flag, Piece::Value { name, text }]]);
    }
}
