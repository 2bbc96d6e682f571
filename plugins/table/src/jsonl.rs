//! `jsonl`: one JSON object to a line.

use common::document::Readings;
use common::json::{self, Style};
use common::python;
use serde::Deserialize;
use stevo_plugin::value::{Map, Origin, Type, Value};
use stevo_plugin::{Converter, Field, Given, ListWriter, Result, Source, Staged};
use stevo_table::{Line, Lines};

use crate::columns::{Columns, missing, parse_cell};
use crate::{objects, stage_file};

pub struct JsonLines;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    columns: Columns,
}

impl Converter for JsonLines {
    const NAME: &str = "jsonl";
    type Options = Options;
    type Output = ListWriter;

    fn check(options: &Options) -> Result<()> {
        options.columns.check()
    }

    fn read(mut output: Source, options: &Options) -> Result<ListWriter> {
        let mut rows = ListWriter::default();
        options.each_object(&mut output, Origin::Output, |object| rows.push(object))?;
        Ok(rows)
    }

    fn stage(input: Given, options: &Options) -> Result<Staged> {
        let mut source = match input {
            Given::Path(source) => source,
            Given::Value(value) => return options.write_objects(objects(value)?).map(Staged::file),
        };
        let is_tidy = options.each_object(&mut source, Origin::Input, |_| Ok(()))?;
        stage_file(source, is_tidy, |source| {
            let mut text = String::new();
            for line in Lines::new(source) {
                match line?.text.trim() {
                    "" => {}
                    object => text.extend([object, "\n"]),
                }
            }
            Ok(text)
        })
    }
}

impl Options {
    /// Tells whether the file is tidy: plain text with no blank line.
    fn each_object(
        &self,
        source: &mut Source,
        origin: Origin,
        mut visit: impl FnMut(&Map) -> Result<()>,
    ) -> Result<bool> {
        // A typed column is read from its spelling, as a cell of a CSV file is.
        let spelt: Vec<_> =
            self.columns.0.keys().map(|name| Field { name: name.clone(), ty: Type::Str }).collect();
        let readings = Readings::new(&spelt);
        let (mut lines, mut has_blank_line) = (Lines::new(source), false);
        for line in &mut lines {
            let Line { number, text } = line?;
            let text = text.trim_end();
            if text.is_empty() {
                has_blank_line = true;
                continue;
            }
            let mut object =
                json::read_object(text, &readings).map_err(|fault| fault.locate(text, number))?;
            self.give_types(&mut object, origin).map_err(|cause| format!("line {number}: {cause}"))?;
            visit(&object)?;
        }
        Ok(lines.is_plain() && !has_blank_line)
    }

    fn give_types(&self, object: &mut Map, origin: Origin) -> Result<(), String> {
        for (name, ty) in &self.columns.0 {
            let cell = object.entry(name.clone()).or_default();
            match cell {
                Value::Null if ty.is_optional() => {}
                Value::Null => return Err(missing(name, ty)),
                Value::Str(_) if *ty.required() == Type::Str => {}
                Value::List(_) | Value::Map(_) => {
                    return Err(format!("column `{name}` is of type {ty}, but holds a list or an object"));
                }
                _ => *cell = parse_cell(name, ty, &python::text(cell), origin)?,
            }
        }
        Ok(())
    }

    fn write_objects(&self, rows: Vec<Map>) -> Result<String> {
        let mut text = String::new();
        for (number, mut row) in (1..).zip(rows) {
            self.give_types(&mut row, Origin::Input).map_err(|cause| format!("row {number}: {cause}"))?;
            json::write(&mut text, &Value::Map(row), Style::Spaced);
            text.push('\n');
        }
        Ok(text)
    }
}
