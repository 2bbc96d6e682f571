//! `stevo runs`.

use stevo::store::Record;
use stevo::{Result, Store};

use super::output::{self, columns, plain};
use super::{Context, report};

/// List past runs, newest first, or show one
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  stevo runs\n  stevo runs last --json")]
pub struct Args {
    /// A run's id, its start or its end, or `last`
    run: Option<String>,
    /// How many to list
    #[arg(short = 'n', long, value_name = "COUNT", default_value_t = 20)]
    limit: usize,
    /// List them all
    #[arg(long, conflicts_with = "limit")]
    all: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn execute(self, context: &Context) -> Result<u8> {
        let store = Store::new(&context.config);
        if let Some(name) = &self.run {
            let record = store.record(&store.find(name)?)?;
            return if self.json {
                output::json(&record)
            } else {
                output::bytes(details(&store, &record).as_bytes())
            };
        }
        let ids = store.run_ids();
        let shown = &ids[..if self.all { ids.len() } else { ids.len().min(self.limit) }];
        // One that `gc` has just removed is no fault.
        let records = shown.iter().filter_map(|id| {
            store
                .record(id)
                .inspect_err(|error| {
                    if store.run_folder(id).exists() {
                        report::line(format_args!("note: {}", error.message()))
                    }
                })
                .ok()
        });
        let status = if self.json {
            output::json_array(records)
        } else {
            let header = ["RUN", "TASK", "STATUS", "STARTED (UTC)", "TOOK"].map(str::to_owned);
            output::bytes(
                columns(
                    "",
                    &std::iter::once(header).chain(records.map(|record| line(&record))).collect::<Vec<_>>(),
                )
                .as_bytes(),
            )
        };
        if shown.len() < ids.len() && !context.quiet {
            report::line(format_args!(
                "{} older runs are not shown: --all lists them",
                ids.len() - shown.len()
            ));
        }
        status
    }
}

fn line(record: &Record) -> [String; 5] {
    let detail = match (record.rows, &record.cached_from) {
        (Some(rows), _) => {
            format!(" ({} of {} rows succeeded)", rows.succeeded, rows.succeeded + rows.failed)
        }
        (None, Some(_)) => " (cached)".to_owned(),
        (None, None) => String::new(),
    };
    let took =
        record.finished.map(|finished| format!("{:.2}s", (finished - record.started).as_seconds_f64()));
    let started = record.started.format("%Y-%m-%d %H:%M:%S").to_string();
    [
        record.id.clone(),
        record.short_name.clone().unwrap_or_else(|| plain(&record.task["name"])).replace(['\n', '\t'], " "),
        plain(&record.status) + &detail,
        started,
        took.unwrap_or_default(),
    ]
}

fn details(store: &Store, record: &Record) -> String {
    let [id, task, status, started, took] = line(record);
    let rows = [
        ("run", id),
        ("task", task),
        ("file", plain(&record.task_file)),
        ("status", status),
        ("started", started + " UTC"),
        ("took", took),
        ("image", format!("{} ({})", plain(&record.task["image"]), record.image_id)),
        (
            "attempts",
            Some(record.attempts.len())
                .filter(|count| *count > 0)
                .map(|count| count.to_string())
                .unwrap_or_default(),
        ),
        ("inputs", plain(&record.inputs)),
        ("outputs", Some(record.outputs.get()).filter(|text| *text != "null").unwrap_or_default().to_owned()),
        ("folder", store.run_folder(&record.id).display().to_string()),
        ("error", plain(&record.error)),
    ];
    let rows =
        rows.into_iter().filter(|(_, text)| !text.is_empty()).map(|(label, text)| [label.to_owned(), text]);
    columns("", &rows.collect::<Vec<_>>())
}
