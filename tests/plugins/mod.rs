//! Writing, finding, calling and confining plugins.

mod authoring;
mod call;
mod compiled;
mod discovery;
mod formats;
mod input_folder;
mod jinja;
mod sandbox;
mod tables;
mod yaml;

use crate::support::repo;

const RUN: [&str; 2] = ["run", "task.toml"];

fn read(path: &str) -> Vec<u8> {
    std::fs::read(repo(path)).unwrap()
}

/// A built plugin with `name` spelt anew throughout, in as many bytes.
fn renamed(path: &str, name: &str, new: &str) -> Vec<u8> {
    let mut bytes = read(path);
    for at in memchr::memmem::find_iter(&read(path), name) {
        bytes[at..at + name.len()].copy_from_slice(new.as_bytes());
    }
    bytes
}

/// An absolute path, as an argument.
fn in_repo(path: &str) -> String {
    repo(path).to_str().unwrap().to_owned()
}

/// A plugin for API version `api` that offers nothing. Its `describe` first runs `work`, which has
/// the spare memories `$a` and `$b`.
fn bare_plugin(api: &str, work: &str) -> Vec<u8> {
    wat::parse_str(include_str!("bare.wat").replace("API", api).replace(";; WORK", work)).unwrap()
}
