//! `stevo map`.

mod fresh;
mod hosts;
mod pipelines;
mod resume;
mod reusable;
mod rows;
mod sheets;
mod workbooks;

use serde_json::Value as Json;

use crate::support::{Project, Ran};

/// The lines that a `map` printed.
fn rows(ran: &Ran) -> Vec<Json> {
    ran.stdout
        .lines()
        .map(|line| serde_json::from_str(line).unwrap_or_else(|error| panic!("{error}\n{ran}")))
        .collect()
}

/// What is at a JSON pointer in each line, or null.
pub fn column(ran: &Ran, pointer: &str) -> Json {
    rows(ran).iter().map(|row| row.pointer(pointer).cloned().unwrap_or_default()).collect()
}

/// A project whose `sheet.csv` has the column `n`, with these cells.
fn with_numbers(numbers: impl IntoIterator<Item = u32>) -> Project {
    let project = Project::new();
    project
        .write("sheet.csv", numbers.into_iter().fold("n\n".to_owned(), |sheet, n| format!("{sheet}{n}\n")));
    project
}

fn map(project: &Project, options: &[&str]) -> Ran {
    project.run(&[&["map", "task.toml", "sheet.csv"], options].concat())
}
