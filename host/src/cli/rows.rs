//! Writes the rows of a `map`, as JSON Lines or as a table.

use indexmap::IndexSet;
use stevo::{Map, Outputs, Result, Row, Task, Value};

use super::output;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum RowFormat {
    #[value(alias = "jsonl")]
    Json,
    Csv,
    Tsv,
}

pub struct RowWriter<'a> {
    format: RowFormat,
    task: &'a Task,
    /// The carried columns, once the header is written. They are the first row's.
    extra: Option<IndexSet<String>>,
    has_dropped_cells: bool,
}

impl<'a> RowWriter<'a> {
    pub fn new(format: RowFormat, task: &'a Task) -> Self {
        Self { format, task, extra: None, has_dropped_cells: false }
    }

    pub fn write(&mut self, row: &Row) -> Result<()> {
        if self.format == RowFormat::Json {
            return output::json(row).map(drop);
        }
        self.header(&row.extra)?;
        let no_columns = IndexSet::new();
        let extra = self.extra.as_ref().unwrap_or(&no_columns);
        self.has_dropped_cells |= row.extra.keys().any(|column| !extra.contains(column));
        let none = Outputs::default();
        let (status, outputs, error) = match &row.outputs {
            Ok(outputs) => ("succeeded", outputs, String::new()),
            Err(error) => ("failed", &none, as_text(error.message())),
        };
        let inputs = self.task.inputs.keys().map(|name| row.inputs.get(name));
        let outputs = self.task.outputs.keys().map(|name| outputs.get(name));
        let values = inputs.chain(extra.iter().map(|column| row.extra.get(column))).chain(outputs);
        let cells = values.map(|value| value.map(cell).unwrap_or_default());
        self.record([row.number.to_string(), status.to_owned()].into_iter().chain(cells).chain([error]))
    }

    pub fn finish(mut self) -> Result<()> {
        if self.has_dropped_cells {
            super::report::line(
                "note: carried columns that the first row lacks are only in the run's calls.jsonl",
            );
        }
        if self.format == RowFormat::Json { Ok(()) } else { self.header(&Map::new()) }
    }

    /// A name that two columns would have gets its part before it, as in `outputs.n`.
    fn header(&mut self, extra: &Map) -> Result<()> {
        if self.extra.is_some() {
            return Ok(());
        }
        self.extra = Some(extra.keys().cloned().collect());
        let inputs = self.task.inputs.keys().map(|name| ("inputs", name));
        let outputs = self.task.outputs.keys().map(|name| ("outputs", name));
        let columns: Vec<_> = inputs.chain(extra.keys().map(|name| ("extra", name))).chain(outputs).collect();
        let mut uses = std::collections::HashMap::from([("row", 1), ("status", 1), ("error", 1)]);
        columns.iter().for_each(|(_, name)| *uses.entry(name).or_default() += 1);
        let names = columns.iter().map(|(part, name)| {
            if uses[name.as_str()] > 1 { format!("{part}.{name}") } else { as_text(name) }
        });
        self.record(
            ["row".to_owned(), "status".to_owned()].into_iter().chain(names).chain(["error".to_owned()]),
        )
    }

    fn record(&self, cells: impl Iterator<Item = String>) -> Result<()> {
        let delimiter = if self.format == RowFormat::Tsv { b'\t' } else { b',' };
        let mut writer = csv::WriterBuilder::new().delimiter(delimiter).from_writer(Vec::new());
        writer.write_record(cells).map_err(output::failure)?;
        output::bytes(&writer.into_inner().map_err(output::failure)?).map(drop)
    }
}

fn cell(value: &Value) -> String {
    match value {
        Value::Int(_) | Value::UInt(_) | Value::Float(_) | Value::TimeDelta(_) => output::plain(value),
        _ => as_text(&output::plain(value)),
    }
}

/// A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
fn as_text(text: &str) -> String {
    let is_number = text.starts_with('-') && text.parse::<f64>().is_ok_and(f64::is_finite);
    let is_formula = text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula && !is_number && !matches!(text, "+" | "-") { format!("'{text}") } else { text.to_owned() }
}
