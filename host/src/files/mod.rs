//! Files and folders: reading them as trees, hashing them, and writing them safely.

pub(crate) mod archive;
mod changes;
mod copy;
mod digest;
mod disk_watch;
mod hard_links;
mod hollow;
mod manifest;
mod stamp;
mod tree;
mod write;

pub(crate) use changes::Changes;
pub(crate) use copy::{copy_file, copy_file_with_time};
pub(crate) use digest::{Digest, Digests, fingerprint};
pub(crate) use disk_watch::DiskWatch;
pub(crate) use hard_links::HardLinks;
pub(crate) use hollow::write_hollow;
pub(crate) use manifest::{Content, Entries, FileName, Manifest};
pub(crate) use stamp::{FileId, Stamp};
pub(crate) use tree::{Budget, DiskFile, Folder, Tree, is_file_name};
pub(crate) use write::{
    Access, append, clear_folder, free_bytes, make_folder, private_folder, read_json, remove, rename_new,
    replace, resolved, write_atomic, write_atomic_with, write_file, write_json, write_tree,
};
