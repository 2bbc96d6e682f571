//! Words the library's events on stderr. Bars appear only on a terminal.

use std::collections::HashSet;
use std::io::{IsTerminal, Stderr, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anstyle::Style;
use indicatif::{ProgressBar, ProgressState, ProgressStyle};
use stevo::{Error, Event, Map, Observer, Task, command_line};

use super::report;
use super::terminal::{self, Guarded};

const DIM: Style = Style::new().dimmed();
/// Every row's error is in its result line. On stderr, thousands would bury the rest.
const MOST_ROW_ERRORS_SHOWN: u64 = 10;

#[derive(Default)]
struct Progress {
    /// The names of the task's inputs.
    inputs: Vec<String>,
    has_script: bool,
    bar: Option<ProgressBar>,
    is_pulling: bool,
    is_mapping: bool,
    named_columns: HashSet<String>,
    /// Those that were shown, since many rows may give the same.
    notices: HashSet<String>,
    failed_rows: u64,
    /// Whether the task's output so far ends in the middle of a line.
    is_mid_line: bool,
    logs: Option<Guarded<Stderr>>,
}

/// Shows events, and clears up after them when it is dropped.
pub struct Display(std::sync::Arc<Mutex<Progress>>);

impl Display {
    pub fn new(task: &Task) -> Self {
        let (inputs, has_script) = (task.inputs.keys().cloned().collect(), task.script.is_some());
        Self(Mutex::new(Progress { inputs, has_script, ..Progress::default() }).into())
    }

    pub fn observer(&self, quiet: bool) -> Observer {
        let progress = std::sync::Arc::clone(&self.0);
        if quiet { Observer::default() } else { Observer::new(move |event| lock(&progress).show(event)) }
    }

    /// Hides the bar while `print` writes to the same terminal.
    pub fn aside<T>(&self, print: impl FnOnce() -> T) -> T {
        let bar = lock(&self.0).bar.clone().filter(|_| std::io::stdout().is_terminal());
        match bar {
            Some(bar) => bar.suspend(print),
            None => print(),
        }
    }
}

impl Drop for Display {
    fn drop(&mut self) {
        // The lock may be held by a write to a stderr that no one reads.
        if let Ok(mut progress) = self.0.try_lock() {
            progress.bar.take().inspect(|bar| bar.finish_and_clear());
            progress.end_line();
        }
    }
}

fn lock(progress: &Mutex<Progress>) -> MutexGuard<'_, Progress> {
    progress.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Progress {
    fn show(&mut self, event: Event) {
        match event {
            Event::Command([.., script]) if self.has_script => {
                self.say_styled(DIM, format!("$ {}", script.trim().replace('\n', "\n  ")));
            }
            Event::Command(argv) if !argv.is_empty() => {
                self.say_styled(DIM, format!("$ {}", command_line(argv)));
            }
            Event::Notice(text) if self.notices.insert(text.to_owned()) => self.say(format!("note: {text}")),
            Event::Pulling { image, done, total } => self.pulling(image, done, total),
            Event::Pulled => drop(self.bar.take().inspect(|bar| bar.finish_and_clear())),
            Event::Building(text) => self.raw(text.as_bytes()),
            Event::Log(_, bytes) => self.raw(bytes),
            Event::Retrying { attempt, delay, error } if !self.is_mapping => {
                let when = if delay.is_zero() { String::new() } else { format!(" in {delay:?}") };
                self.say(format!("attempt {attempt} failed: {}; trying again{when}", error.message()));
            }
            Event::CacheHit { run } if !self.is_mapping => {
                self.say_styled(DIM, format!("cached result of run {run}"))
            }
            Event::Mapping { rows, extra_columns } => self.mapping(rows, extra_columns),
            Event::RowEnded { row, key, extra, error, .. } => {
                self.row_ended(key.unwrap_or(&row.to_string()), extra, error)
            }
            _ => {}
        }
    }

    fn pulling(&mut self, image: &str, done: u64, total: u64) {
        if !std::mem::replace(&mut self.is_pulling, true) {
            self.say(format!("pulling {image}"));
            self.bar = bar(Some(0), "{bar:30} {bytes}/{total_bytes}, {bytes_per_sec}");
        }
        if let Some(bar) = &self.bar {
            bar.set_length(total);
            bar.set_position(done);
        }
    }

    fn mapping(&mut self, rows: Option<u64>, extra_columns: &[String]) {
        self.is_mapping = true;
        self.name_columns(extra_columns.iter());
        self.bar = match rows {
            Some(_) => bar(rows, "{bar:30} {pos}/{len} rows, {msg} failed, {rate}, {eta} left"),
            None => bar(None, "{pos} rows, {msg} failed, {rate}"),
        };
        self.bar.as_ref().inspect(|bar| bar.set_message("0"));
    }

    fn row_ended(&mut self, row: &str, extra: &Map, error: Option<&Error>) {
        self.name_columns(extra.keys());
        if let Some(error) = error {
            self.failed_rows += 1;
            if self.failed_rows <= MOST_ROW_ERRORS_SHOWN {
                self.say(format!("row {row} failed: {}", error.message().lines().next().unwrap_or_default()));
            }
            self.bar.as_ref().inspect(|bar| bar.set_message(self.failed_rows.to_string()));
        }
        self.bar.as_ref().inspect(|bar| bar.inc(1));
    }

    /// Names each column that matches no input, once. A slip in a header would otherwise pass as a default.
    fn name_columns<'a>(&mut self, columns: impl Iterator<Item = &'a String>) {
        let mut names = Vec::new();
        for column in columns {
            if !self.named_columns.contains(column) {
                self.named_columns.insert(column.clone());
                let is_given = self.inputs.iter().any(|input| input.eq_ignore_ascii_case(column));
                names.push(format!("`{column}`{}", if is_given { " (given for every row)" } else { "" }));
            }
        }
        if !names.is_empty() {
            self.say(format!("note: carried through, and used for no input: {}", names.join(", ")));
        }
    }

    fn say(&mut self, text: String) {
        self.say_styled(Style::new(), text);
    }

    fn say_styled(&mut self, style: Style, text: String) {
        self.end_line();
        match &self.bar {
            Some(bar) => bar.suspend(|| report::styled_line(style, text)),
            None => report::styled_line(style, text),
        }
    }

    fn raw(&mut self, bytes: &[u8]) {
        self.is_mid_line = bytes.last().map_or(self.is_mid_line, |last| *last != b'\n');
        let _ = self.logs.get_or_insert_with(|| terminal::for_logs(std::io::stderr())).write_all(bytes);
    }

    fn end_line(&mut self) {
        if self.is_mid_line {
            self.raw(b"\n");
        }
    }
}

fn bar(length: Option<u64>, template: &str) -> Option<ProgressBar> {
    if !std::io::stderr().is_terminal() {
        return None;
    }
    let rate = |state: &ProgressState, text: &mut dyn std::fmt::Write| {
        let _ = write!(text, "{:.1} a second", state.per_sec());
    };
    let style = ProgressStyle::with_template(template).ok()?.with_key("rate", rate);
    let bar = length.map_or_else(ProgressBar::no_length, ProgressBar::new).with_style(style);
    // indicatif's own ticker panics if it is refused a thread. Without one, only the clock stands still.
    let weak = bar.downgrade();
    let _ = std::thread::Builder::new().spawn(move || {
        while weak.upgrade().filter(|bar| !bar.is_finished()).map(|bar| bar.tick()).is_some() {
            std::thread::sleep(std::time::Duration::from_millis(250));
        }
    });
    Some(bar)
}
