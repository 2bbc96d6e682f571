//! Finishes the clean-up of commands that were killed.

use std::path::PathBuf;
use std::time::Duration;

use crate::deliver::draft_prefix;
use crate::engine::docker;
use crate::error::Result;
use crate::files::remove;
use crate::store::Leftover;
use crate::{Config, Store};

/// An engine that is gone must not hold up every later command.
const PATIENCE: Duration = Duration::from_secs(5);

/// Removes the containers, scratch folders and unfinished results of commands that died. It costs
/// one look at a folder when there are none. Gives the errors that kept it from finishing; it
/// tries those again next time.
pub fn clean_up_orphans(config: &Config) -> Vec<crate::Error> {
    let store = Store::new(config);
    let mut swept = std::collections::HashMap::new();
    let mut clean_up = |leftover: Leftover| {
        let containers = leftover.note::<docker::Address>("docker").map(|address| {
            swept
                .entry(address.clone())
                .or_insert_with(|| docker::remove_orphans(address, &store, PATIENCE))
                .clone()
        });
        remove_drafts(&leftover)?;
        // It may hold secrets, so it goes even while its engine is away.
        let folder = leftover.remove_folder();
        let had_engine = containers.transpose()?.is_some();
        folder?;
        tracing::debug!("cleaned up after the interrupted run {}", leftover.id);
        if had_engine && leftover.is_recent() { Ok(()) } else { leftover.forget() }
    };
    store.leftovers().into_iter().filter_map(|leftover| clean_up(leftover).err()).collect()
}

fn remove_drafts(leftover: &Leftover) -> Result<()> {
    let prefix = draft_prefix(&leftover.id);
    let entries =
        leftover.note::<PathBuf>("out").and_then(|out| out.read_dir().ok()).into_iter().flatten().flatten();
    let mut drafts = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(&prefix));
    drafts.try_for_each(|draft| remove(&draft.path()))
}
