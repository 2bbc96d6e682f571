//! `csv` and `tsv`.

use common::{names, python};
use indexmap::IndexSet;
use serde::{Deserialize, Serialize, Serializer};
use stevo_plugin::value::{Map, Origin, Type, Value};
use stevo_plugin::{Converter, Given, ListWriter, Result, Source, Staged};
use stevo_table::{Hints, Table};

use crate::columns::{Columns, parse_cell};
use crate::{objects, stage_file};

pub type Csv = Delimited<b','>;
pub type Tsv = Delimited<b'\t'>;

/// A table whose delimiter is `USUAL`, unless the options give another.
pub struct Delimited<const USUAL: u8>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    columns: Columns,
    delimiter: Option<String>,
    /// The names of the columns, for a file that has no header.
    header: Option<Vec<String>>,
    keep_blank_rows: Option<bool>,
}

impl<const USUAL: u8> Converter for Delimited<USUAL> {
    const NAME: &str = if USUAL == b'\t' { "tsv" } else { "csv" };
    type Options = Options;
    type Output = ListWriter;

    fn check(options: &Options) -> Result<()> {
        options.columns.check()?;
        if let Some(delimiter) = &options.delimiter
            && (delimiter.len() != 1 || delimiter.contains(['"', '\r', '\n']))
        {
            return Err(format!(
                "the delimiter is one ASCII character, and no quote or line end: found {delimiter:?}"
            )
            .into());
        }
        let Some(header) = &options.header else { return Ok(()) };
        let distinct: IndexSet<_> =
            header.iter().map(|name| name.trim()).filter(|name| !name.is_empty()).collect();
        if header.is_empty() || distinct.len() < header.len() {
            return Err("`header` lists the name of every column, each once".into());
        }
        options.types(header).map(drop)
    }

    fn read(mut output: Source, options: &Options) -> Result<ListWriter> {
        let mut rows = ListWriter::default();
        options.each_object(&mut options.open(&mut output, USUAL)?, Origin::Output, |object| {
            rows.push(object)
        })?;
        Ok(rows)
    }

    fn stage(input: Given, options: &Options) -> Result<Staged> {
        let mut source = match input {
            Given::Path(source) => source,
            Given::Value(value) => return options.write_objects(&objects(value)?, USUAL).map(Staged::file),
        };
        let mut table = options.open(&mut source, USUAL)?;
        options.each_object(&mut table, Origin::Input, |_| Ok(()))?;
        let is_tidy = table.is_tidy() && table.delimiter() == options.delimiter().unwrap_or(USUAL);
        stage_file(source, is_tidy, |source| {
            let table = options.open(source, USUAL)?;
            let mut writer = Writer::new(options, USUAL, table.columns());
            for row in table {
                writer.row(&row?.cells);
            }
            Ok(writer.text)
        })
    }
}

impl Options {
    fn delimiter(&self) -> Option<u8> {
        self.delimiter.as_ref().and_then(|delimiter| delimiter.bytes().next())
    }

    fn open<'a>(&self, source: &'a mut Source, usual: u8) -> Result<Table<&'a mut Source>> {
        // Spreadsheets save "CSV" with whichever delimiter the locale has, so only tabs are sure.
        let delimiter = self.delimiter().or(Some(usual).filter(|&usual| usual == b'\t'));
        let typed: Vec<_> = self.columns.0.keys().cloned().collect();
        let table = match &self.header {
            Some(columns) => Table::open_without_header(source, Hints { delimiter, columns })?,
            None => Table::open(source, Hints { delimiter, columns: &typed })?,
        };
        Ok(table.keep_blank_rows(self.keep_blank_rows == Some(true)))
    }

    /// The declared type, if any, of each of a table's columns.
    fn types(&self, names: &[String]) -> Result<Vec<Option<&Type>>> {
        match self.columns.0.keys().find(|&typed| !names.is_empty() && !names.contains(typed)) {
            Some(absent) => Err(names::unknown("column", absent, names.iter().map(String::as_str)).into()),
            None => Ok(names.iter().map(|name| self.columns.0.get(name)).collect()),
        }
    }

    fn each_object(
        &self,
        table: &mut Table<&mut Source>,
        origin: Origin,
        mut visit: impl FnMut(&Object) -> Result<()>,
    ) -> Result<()> {
        let names = table.columns().to_vec();
        let types = self.types(&names)?;
        let mut object = Object { names: &names, cells: Vec::new() };
        for row in &mut *table {
            let row = row?;
            object.cells.clear();
            for ((name, ty), text) in names.iter().zip(&types).zip(row.cells) {
                object.cells.push(match ty {
                    Some(ty) => parse_cell(name, ty, &text, origin)
                        .map_err(|cause| format!("line {}: {cause}", row.line))?,
                    None => Value::Str(text),
                });
            }
            visit(&object)?;
        }
        let may_all_be_null = types.iter().all(|ty| ty.is_some_and(Type::is_optional));
        match table.first_skipped_row().filter(|_| may_all_be_null && self.keep_blank_rows.is_none()) {
            Some(line) => Err(format!(
                "line {line}: this is a gap or a row of nulls, since every column is Optional; set the option \
                 `keep_blank_rows` to false or true"
            )
            .into()),
            None => Ok(()),
        }
    }

    /// The columns are the keys in the order first met. A key that a row lacks is an empty cell.
    fn write_objects(&self, rows: &[Map], usual: u8) -> Result<String> {
        let keys =
            self.header.iter().flatten().chain(rows.iter().flat_map(Map::keys)).chain(self.columns.0.keys());
        let names: Vec<String> = keys.collect::<IndexSet<_>>().into_iter().cloned().collect();
        if let Some(header) = &self.header
            && let Some(extra) = names.get(header.len())
        {
            return Err(names::unknown("column", extra, header.iter().map(String::as_str)).into());
        }
        let mut writer = Writer::new(self, usual, &names);
        for (number, row) in (1..).zip(rows) {
            let cells = names.iter().map(|name| self.cell_text(name, row.get(name).unwrap_or(&Value::Null)));
            writer.row(
                &cells.collect::<Result<Vec<_>, _>>().map_err(|cause| format!("row {number}: {cause}"))?,
            );
        }
        Ok(writer.text)
    }

    fn cell_text(&self, name: &str, value: &Value) -> Result<String, String> {
        let text = match value {
            Value::Null => String::new(),
            Value::List(_) | Value::Map(_) => {
                return Err(format!(
                    "column `{name}` holds a list or an object; the type `jsonl` can take those"
                ));
            }
            scalar => python::text(scalar),
        };
        if let Some(ty) = self.columns.0.get(name) {
            parse_cell(name, ty, &text, Origin::Input)?;
        }
        Ok(text)
    }
}

/// A row that borrows its keys.
struct Object<'a> {
    names: &'a [String],
    cells: Vec<Value>,
}

impl Serialize for Object<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.names.iter().zip(&self.cells))
    }
}

struct Writer {
    text: String,
    delimiter: char,
}

impl Writer {
    fn new(options: &Options, usual: u8, names: &[String]) -> Self {
        let mut writer = Self { text: String::new(), delimiter: options.delimiter().unwrap_or(usual).into() };
        if options.header.is_none() && !names.is_empty() {
            writer.row(names);
        }
        writer
    }

    fn row(&mut self, cells: &[String]) {
        for (index, cell) in cells.iter().enumerate() {
            if index > 0 {
                self.text.push(self.delimiter);
            }
            // Most tools that read tabs know no quoting, so there it is a last resort.
            let has_quote =
                if self.delimiter == '\t' { cell.trim_start().starts_with('"') } else { cell.contains('"') };
            let is_blank_line = cells.len() == 1 && cell.trim().is_empty();
            if has_quote || cell.contains([self.delimiter, '\r', '\n']) || is_blank_line {
                self.text += &format!("\"{}\"", cell.replace('"', "\"\""));
            } else {
                self.text += cell;
            }
        }
        self.text.push('\n');
    }
}
