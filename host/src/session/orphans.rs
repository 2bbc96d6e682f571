//! Finishes the clean-up of commands that were killed.

use std::path::PathBuf;

use super::Drivers;
use crate::deliver::draft_prefix;
use crate::error::Result;
use crate::files::remove;
use crate::store::Leftover;
use crate::{Config, Store};

/// Removes the containers, scratch folders and unfinished results of commands that died. It costs
/// one look at a folder when there are none. Gives the errors that kept it from finishing; it
/// tries those again next time.
pub fn clean_up_orphans(config: &Config) -> Vec<crate::Error> {
    let store = Store::new(config);
    let drivers = Drivers::default();
    let clean_up = |leftover: Leftover| {
        let sweeps = Vec::from_iter(drivers.0.iter().map(|(_, driver)| driver.sweep(&leftover, &store)));
        remove_drafts(&leftover)?;
        // It may hold secrets, so it goes even while its engine is away.
        let folder = leftover.remove_folder();
        let had_engine = sweeps.into_iter().collect::<Result<Vec<_>>>()?.contains(&true);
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
