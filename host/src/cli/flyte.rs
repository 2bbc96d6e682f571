//! The options that choose a Flyte deployment, and tasks named `flyte:NAME[@VERSION]`.

use std::path::{Path, PathBuf};

use stevo::flyte::{Client, Options, Version};
use stevo::{Error, Event, Observer, Result, Task};

use super::{Context, report};

#[derive(clap::Args)]
#[command(next_help_heading = "Options for Flyte")]
pub struct DeploymentArgs {
    /// Flyte's config file [default: the one that its own tools find]
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The organisation
    #[arg(long, global = true)]
    org: Option<String>,
    /// The project
    #[arg(long, global = true)]
    project: Option<String>,
    /// The domain, such as development
    #[arg(long, global = true)]
    domain: Option<String>,
}

impl DeploymentArgs {
    pub fn options(&self) -> Options {
        Options {
            config: self.config.clone(),
            org: self.org.clone(),
            project: self.project.clone(),
            domain: self.domain.clone(),
            // Even with --quiet, since the command cannot go on without the person.
            login_prompts: Observer::new(|event| {
                if let Event::Notice(text) = event {
                    report::line(text);
                }
            }),
        }
    }
}

pub fn client(context: &Context) -> Result<Client> {
    Client::new(&context.flyte, &context.config)
}

/// Reads a task file, or fetches a registered task.
pub fn load_task(name: &Path, context: &Context) -> Result<Task> {
    let Some(reference) = name.to_str().and_then(|name| name.strip_prefix("flyte:")) else {
        return Task::load(name);
    };
    let (name, version) = reference.split_once('@').unwrap_or((reference, "latest"));
    if name.is_empty() || version.is_empty() {
        return Err(Error::request(format!("`flyte:{reference}` names no task"))
            .hint("write `flyte:NAME` or `flyte:NAME@VERSION`"));
    }
    client(context)?.task(name, Version::from(version)).get().cloned()
}
