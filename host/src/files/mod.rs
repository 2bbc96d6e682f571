//! Files and folders: reading them as trees, hashing them, and writing them safely.

pub(crate) mod archive;
mod digest;
mod hollow;
mod stamp;
mod tree;
mod write;

pub(crate) use digest::{Digest, Digests, fingerprint};
pub(crate) use hollow::write_hollow;
pub(crate) use stamp::Stamp;
pub(crate) use tree::{Budget, DiskFile, Folder, Tree, is_file_name};
pub(crate) use write::{
    Access, clear_folder, copy_file, free_bytes, make_folder, private_folder, read_json, remove, rename_new,
    write_atomic, write_atomic_with, write_file, write_json, write_tree,
};
