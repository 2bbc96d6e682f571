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

mod check;
mod client;
mod handle;
mod message;
mod render;
mod rpc;
mod run;
mod settings;
mod spec;

use std::path::PathBuf;

pub(crate) use check::check;
pub use client::{Client, Deployed, Listed};
pub use handle::{TaskHandle, Version};
pub(crate) use render::render;
pub(crate) use run::start;
pub(crate) use settings::describe;
pub use spec::{Amounts, RAW_CONTAINER, Registration, Spec};

use crate::Observer;

/// Which deployment to use. What is unset comes from Flyte's own config file and variables.
#[derive(Clone, Default)]
pub struct Options {
    /// Flyte's config file, in place of the one that its own tools would find.
    pub config: Option<PathBuf>,
    /// The organisation.
    pub org: Option<String>,
    /// The project.
    pub project: Option<String>,
    /// The domain.
    pub domain: Option<String>,
    /// Who is told where to log in, when that takes a person.
    pub login_prompts: Observer,
}
