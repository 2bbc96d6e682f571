//! `script`, and what counts as a task's failure.

mod failures;
mod from_flyte;
mod running;
