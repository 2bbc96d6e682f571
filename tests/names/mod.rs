//! A file keeps its name and its side files, on its way into a task and out of it.

mod inputs;
mod out;
mod outputs;
