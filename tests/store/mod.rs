//! What is kept between commands: results by their content, `--out` folders, and `gc`.

mod gc;
mod kills;
mod objects;
mod out;
mod tainted;

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::docker::site::Site;
use crate::support::Ran;

/// A task that writes its input `word` to the File `f`.
fn word_task(rest: &str) -> Site {
    let site = Site::without_engine();
    site.wasi("copy I/word O/f", &format!("inputs.word = 'str'\noutputs.f = 'File'\n{rest}"));
    site
}

/// Maps `task.toml` over a sheet whose lines are parted by spaces.
fn map(site: &Site, sheet: &str, options: &[&str]) -> Ran {
    site.write("sheet.csv", sheet.replace(' ', "\n") + "\n");
    site.run(&[&["map", "task.toml", "sheet.csv"], options].concat())
}

/// The disk space and the inodes of all that is under `folder`.
fn usage(folder: &Path) -> (u64, usize) {
    let files = walkdir::WalkDir::new(folder).into_iter().map(|entry| entry.unwrap().metadata().unwrap());
    let files =
        std::collections::HashMap::<_, _>::from_iter(files.map(|file| (file.ino(), file.blocks() * 512)));
    (files.values().sum(), files.len())
}

/// Edits a file as a careless tool might, leaving its size and its mtime as they were.
fn overwrite_unseen(path: &Path, byte: u8) {
    use std::os::unix::fs::{FileExt, PermissionsExt};
    let before = path.metadata().unwrap();
    // Where the file system's clock is coarse, the ctime must get a chance to move.
    std::thread::sleep(std::time::Duration::from_millis(30));
    std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o644)).unwrap();
    let file = std::fs::File::options().write(true).open(path).unwrap();
    file.write_all_at(&[byte], 0).and_then(|()| file.set_modified(before.modified().unwrap())).unwrap();
}
