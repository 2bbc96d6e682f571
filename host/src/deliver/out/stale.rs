//! Takes out of `--out` the results that earlier maps left there, and that this one does not give.

use std::collections::HashSet;
use std::path::Path;
use std::sync::LazyLock;

use super::{OutFolder, exists, latest, remove, task_id};
use crate::Task;
use crate::error::Result;
use crate::event::{Cancel, Observer};
use crate::files::{self, Access, FileId, Manifest, Stamp, Tree};
use crate::remote::uri_in;
use crate::runtime::lock;
use crate::store::Delivery;
use crate::wording::listed;

impl OutFolder {
    /// A result that the store lacks, as after `gc`, is copied to `rescued` first.
    pub fn remove_stale(
        &self,
        task: &Task,
        rescued: &Path,
        observer: &Observer,
        cancel: &Cancel,
    ) -> Result<()> {
        let (id, in_use) = (task_id(task), lock(&self.in_use));
        // One file can have two paths, by a link or where letter case is ignored.
        let own_results = LazyLock::new(|| HashSet::<_>::from_iter(in_use.results().filter_map(file_id)));
        let is_stale = |last: &&Delivery| {
            last.task == id
                && !in_use.contains(&last.path)
                && !file_id(&last.path).is_some_and(|file| own_results.contains(&file))
        };
        let (mut removed, mut edited) = (0, Vec::new());
        for (folder, deliveries) in self.earlier.iter().filter(|(folder, _)| **folder != self.real) {
            for Delivery { path, .. } in latest(deliveries).filter(is_stale) {
                let was_moved = uri_in(folder).is_none() && files::resolved(folder) != *folder;
                if !was_moved && self.untouched(path, cancel)?.is_some() {
                    self.rescue_only_copy(path, rescued, cancel)?;
                    remove(path)?;
                    removed += 1;
                    let mut above = folder.ancestors().take_while(|above| *above != self.real);
                    let _ = above.try_for_each(std::fs::remove_dir);
                } else if exists(path)? {
                    edited.push(path.display().to_string());
                }
            }
        }
        if removed > 0 {
            let results = if removed == 1 { "result" } else { "results" };
            observer
                .notice(format!("removed {removed} {results} from --out that this sheet no longer gives"));
        }
        if rescued.exists() {
            observer.notice(format!("those that were not in the store are kept in {}", rescued.display()));
        }
        if !edited.is_empty() {
            edited.sort();
            let edited = listed(edited);
            observer
                .notice(format!("this sheet no longer gives {edited}, which you have changed, so it stays"));
        }
        Ok(())
    }

    fn rescue_only_copy(&self, path: &Path, rescued: &Path, cancel: &Cancel) -> Result<()> {
        if uri_in(path).is_some() {
            return Ok(());
        }
        let (tree, mut is_stored) = (Tree::scan(path)?, true);
        Manifest::of(&tree, &mut |file| self.digests.of_input(file, cancel))?
            .for_each_file(&mut |content| is_stored &= self.store.object_file(content).exists());
        if is_stored {
            return Ok(());
        }
        let copy = rescued.join(path.strip_prefix(&self.real).unwrap_or(path));
        files::private_folder(copy.parent().unwrap_or(rescued))?;
        files::write_tree(&tree, &copy, Access::Caller, &mut |file, to| {
            std::fs::hard_link(&file.path, to).or_else(|_| files::copy_file(file, to, Access::Caller, cancel))
        })
    }
}

fn file_id(path: &Path) -> Option<FileId> {
    Some(Stamp::of(&path.symlink_metadata().ok()?).id())
}
