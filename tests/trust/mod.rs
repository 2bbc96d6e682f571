//! Settings, images, the cache, records, real hosts and faults.

mod cache;
mod containerd_store;
mod faults;
mod frozen;
mod hosts;
mod images;
mod logs;
mod open_files;
mod reach;
mod records;
mod registry;
mod secrets;
mod settings;
mod stderr;
