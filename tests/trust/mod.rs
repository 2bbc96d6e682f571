//! Settings, images, the cache, records, real hosts and faults.

mod cache;
mod faults;
mod frozen;
mod hosts;
mod images;
mod logs;
mod records;
mod registry;
mod secrets;
mod settings;
mod stderr;
