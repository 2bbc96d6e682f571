//! The copy of this crate that goes into a scaffold.

#![cfg(feature = "sources")]

use std::fs;
use std::path::Path;

use stevo_plugin::SOURCES;

fn files_under(relative: &str) -> Vec<String> {
    match fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(relative)) {
        Ok(entries) => entries
            .flat_map(|entry| files_under(&format!("{relative}/{}", entry.unwrap().file_name().display())))
            .collect(),
        Err(_) => vec![relative.to_owned()],
    }
}

#[test]
fn every_source_file_is_listed() {
    let mut files = ["Cargo.toml", "src", "wit"].map(files_under).concat();
    files.sort();
    assert_eq!(SOURCES.iter().map(|(path, _)| *path).collect::<Vec<_>>(), files);
}

#[test]
fn the_copys_manifest_has_the_same_dependencies() {
    fn dependencies(manifest: &str) -> &str {
        &manifest[manifest.find("[dependencies]").unwrap()..manifest.find("[features]").unwrap()]
    }
    assert_eq!(dependencies(SOURCES[0].1), dependencies(include_str!("../Cargo.toml")));
}
