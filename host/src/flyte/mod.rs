//! Flyte, both ways: tasks go to a deployment, and registered tasks come back as [`Task`]s.
//!
//! ```no_run
//! use stevo::flyte::{Client, Options, Version};
//! use stevo::{Config, Overrides, RunOptions, Runner, Value};
//!
//! let config = Config::from_env()?;
//! let handle = Client::new(&Options::default(), &config)?.task("count", Version::Latest);
//! let task = handle.get()?.overridden(&Overrides { cpu: Some("2".into()), ..Overrides::default() })?;
//! let runner = Runner::new(task, &config)?;
//! let mut inputs = runner.inputs();
//! inputs.set("text", Value::File("book.txt".into()))?;
//! println!("{:?}", runner.plan(&inputs)?.run(&RunOptions::default())?.outputs);
//! # Ok::<(), stevo::Error>(())
//! ```
//!
//! [`Task`]: crate::Task

mod client;
mod deploy;
mod driver;
mod handle;
mod message;
mod render;
mod rpc;
mod run;
mod script;
mod settings;
mod spec;

pub use client::{Client, Listed};
pub use deploy::Deployed;
pub(crate) use driver::FlyteDriver;
pub use handle::{TaskHandle, Version};
pub(crate) use render::render;
pub use settings::Options;
pub use spec::{Amounts, RAW_CONTAINER, Registration, Spec};
