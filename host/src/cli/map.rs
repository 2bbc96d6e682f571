//! `stevo map`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Instant;

use stevo::{Error, MapOptions, Preview, Result, Sheet, Summary};

use super::call::{CallArgs, is_stdin};
use super::progress::Display;
use super::rows::{RowFormat, RowWriter};
use super::{Context, output, report};

const MAX_ROWS_NAMED: usize = 50;

/// Run a task once for each row of a sheet
#[derive(clap::Args)]
#[command(
    disable_help_flag = true,
    after_help = "Examples:\n  stevo map count.toml samples.csv --out results\n  \
                  stevo map align.toml samples.csv | stevo map stats.toml -"
)]
pub struct Args {
    /// The task file
    #[arg(required_unless_present = "help")]
    task: Option<PathBuf>,
    /// CSV, TSV, .xlsx, .ods, JSON Lines, a JSON array or a YAML list; - is stdin
    #[arg(required_unless_present = "help")]
    sheet: Option<PathBuf>,
    /// How many rows run at once [default: from the cores and the task's resources]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Stop all rows when one fails
    #[arg(long)]
    fail_fast: bool,
    /// Name each row, and its folder in --out, by these columns
    #[arg(long, value_name = "COLUMN[,COLUMN…]", value_delimiter = ',')]
    key: Vec<String>,
    /// Drop the rows of a table that start with #
    #[arg(long)]
    skip_comments: bool,
    /// How rows are written
    #[arg(long, value_name = "NAME", default_value = "json", ignore_case = true)]
    format: RowFormat,
    #[command(flatten)]
    call: CallArgs,
}

#[derive(serde::Serialize)]
struct RowPreview<'a> {
    row: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<&'a str>,
    #[serde(flatten)]
    preview: Preview,
}

impl Args {
    pub fn execute(self, context: &Context) -> Result<u8> {
        let (Some(task), Some(sheet), false) = (&self.task, &self.sheet, self.call.help) else {
            return self.call.print_help("map", self.task.as_deref(), context);
        };
        if is_stdin(sheet) && self.call.inputs.iter().any(|file| is_stdin(file)) {
            return Err(Error::request("the sheet and --inputs cannot both be stdin"));
        }
        let runner = self.call.overrides.load(task, context)?;
        let common = self.call.inputs(&runner)?;
        let sheet = if is_stdin(sheet) {
            Sheet::Stream(Box::new(std::io::stdin()))
        } else {
            Sheet::File(sheet.clone())
        };
        let display = Display::new(runner.task());
        let options = MapOptions {
            run: self.call.options(runner.task(), &display, context)?,
            jobs: self.jobs.map(usize::from),
            fail_fast: self.fail_fast,
            key: self.key,
            skip_comments: self.skip_comments,
            ..MapOptions::default()
        };
        if self.call.dry_run {
            runner.preview_rows(sheet, &common, &options, |row, key, preview| {
                output::json(&RowPreview { row, key, preview }).map(drop)
            })?;
            return Ok(0);
        }

        let started = Instant::now();
        let mut writer = RowWriter::new(self.format, runner.task());
        let mut failed = Vec::new();
        let summary = runner.map(sheet, &common, &options, |row| {
            if row.outputs.is_err() && failed.len() < MAX_ROWS_NAMED {
                failed.push(row.name());
            }
            display.aside(|| writer.write(&row))
        })?;
        drop(display);
        writer.finish()?;
        if !context.quiet || summary.rows.failed > 0 {
            report::line(closing_words(&summary, &failed, started));
        }
        Ok(if summary.plugin_broke { 3 } else { u8::from(summary.rows.failed > 0) })
    }
}

fn closing_words(
    Summary { run, rows, failed_rows, stopped_early, .. }: &Summary,
    named: &[String],
    started: Instant,
) -> String {
    let reused = if rows.reused > 0 { format!(" ({} reused)", rows.reused) } else { String::new() };
    let (succeeded, failed, time) = (rows.succeeded, rows.failed, started.elapsed().as_secs_f64());
    let mut words = format!("{succeeded} succeeded{reused}, {failed} failed, in {time:.1}s (run {run})");
    if *stopped_early {
        words += "\nthe other rows were stopped by --fail-fast";
    }
    if let Some(first) = named.first().map(|name| stevo::shell_quote(name)) {
        let more = if failed_rows.len() > named.len() {
            format!(" and {} more", failed_rows.len() - named.len())
        } else {
            String::new()
        };
        words += &format!("\nfailed rows: {}{more}", named.join(", "));
        words += &format!(
            "\n`stevo logs {run} --row {first}` shows a row's logs, and --resume runs only what is left"
        );
    }
    words
}
