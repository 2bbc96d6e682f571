//! Flyte, against a server built on its official stubs.
