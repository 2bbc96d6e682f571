//! Runs a containerised tool as a typed function.
//!
//! ```no_run
//! use stevo::{Config, RunOptions, Runner, Task, Value};
//!
//! let runner = Runner::new(Task::load("count.toml")?, &Config::from_env()?)?;
//! let mut inputs = runner.inputs();
//! inputs.set("text", Value::File("book.txt".into()))?.set("word", Value::Str("it's".into()))?;
//! let outcome = runner.plan(&inputs)?.run(&RunOptions::default())?;
//! println!("{:?}", outcome.outputs["hits"]);
//! # Ok::<(), stevo::Error>(())
//! ```
//!
//! Every call blocks, which is safe on any thread. Async code uses `spawn_blocking` to keep its other
//! tasks running. The library prints nothing and never exits: it reports [`Event`]s, and its errors have an [`ErrorKind`] to match on.
//!
//! The cargo features `kubernetes`, `flyte` and `cli` are on by default. Turn them off to leave out those
//! engines, the command, and their dependencies. Asking for an engine that was left out is an error.
//! `examine` needs `flyte`, and `cli` needs both engines.

#![warn(missing_docs)]
#![deny(unsafe_code)]
// The shared modules keep the helpers that only a part which is left out would use.
#![cfg_attr(not(all(feature = "flyte", feature = "kubernetes")), allow(unused))]

mod config;
mod deliver;
#[cfg(feature = "flyte")]
mod doctor;
mod document;
mod engine;
mod error;
mod event;
mod execute;
mod files;
#[cfg(feature = "flyte")]
pub mod flyte;
mod http;
mod limits;
mod map;
mod mask;
mod outputs;
mod packed;
mod plan;
pub mod plugin;
mod quote;
mod remote;
mod runtime;
mod sandbox;
mod session;
mod sheet;
pub mod store;
pub mod task;
mod value;
mod wording;

pub use config::{Config, PluginLimits, parse_duration, parse_size};
#[cfg(feature = "flyte")]
pub use doctor::{Finding, examine};
pub use document::Syntax;
pub use engine::Mount;
#[cfg(feature = "kubernetes")]
pub use engine::kubernetes;
pub use error::{Error, ErrorKind, Failure, Location, Result};
pub use event::{CallId, Cancel, Event, Observer, Stream};
pub use execute::Secrets;
pub use map::{MapOptions, Row};
pub use outputs::Outputs;
pub use plan::{Inputs, Plan, Runner};
pub use quote::{command_line, shell_quote};
pub use session::{CallHandle, Forecast, Outcome, Preview, RunOptions, Session, Summary, clean_up_orphans};
pub use sheet::Sheet;
pub use stevo_plugin::value::{DateTime, Map, TimeDelta, Type, Value};
pub use store::Store;
pub use task::{EngineKind, Overrides, Task};
pub use wording::printable;
