//! Drives the real `stevo` command. It is one binary, since each would link all of wasmtime.

#[macro_use]
mod support;

mod docker;
mod docs;
mod flyte;
mod kubernetes;
mod library;
mod limits;
mod map;
mod migration;
mod names;
mod plugins;
mod scripts;
mod store;
mod tasks;
mod terminal;
mod trust;
mod work;
