//! Where the logs of attempts are saved.

use std::path::PathBuf;

use super::{Store, names_in};
use crate::event::Stream;

impl Store {
    /// Where one stream of one attempt is saved. There is no file if nothing was printed.
    pub fn log_file(&self, id: &str, row: Option<u64>, attempt: u32, stream: Stream) -> PathBuf {
        let row = row.map(|row| format!("row-{row}.")).unwrap_or_default();
        self.log_folder(id).join(format!("{row}attempt-{attempt}.{}.log", stream.name()))
    }

    /// Each row and attempt of a run that has a log, in order.
    pub fn logged_attempts(&self, id: &str) -> Vec<(Option<u64>, u32)> {
        let parse = |name: &String| {
            let number = |label: &str| name.split('.').find_map(|part| part.strip_prefix(label));
            Some((number("row-").and_then(|row| row.parse().ok()), number("attempt-")?.parse().ok()?))
        };
        let attempts: std::collections::BTreeSet<_> =
            names_in(&self.log_folder(id)).iter().filter_map(parse).collect();
        attempts.into_iter().collect()
    }

    fn log_folder(&self, id: &str) -> PathBuf {
        self.run_folder(id).join("logs")
    }
}
