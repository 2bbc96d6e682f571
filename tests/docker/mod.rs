//! Running a task on Docker: its inputs, its outputs and its failures.
