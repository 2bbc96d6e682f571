//! `script`, and what counts as a task's failure.

mod running;
