//! `script`, and what counts as a task's failure.

pub mod engines;
mod failures;
mod from_flyte;
mod running;
