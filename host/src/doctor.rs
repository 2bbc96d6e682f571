//! What is within reach on this machine, and how to mend what is not.

use crate::error::{Error, Result};
use crate::plugin::Plugins;
use crate::session::Drivers;
use crate::store::Workspace;
use crate::{Config, RunOptions, Store, clean_up_orphans, flyte};

/// Less free space than this is soon a full disk.
const MIN_FREE_BYTES: u64 = 100 << 20;

/// The state of one thing that runs depend on.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    /// What was looked at.
    pub subject: &'static str,
    /// What was found, or what is wrong with its remedy.
    pub state: Result<String>,
}

/// Looks at the home folder, the engines and the plugins.
pub fn examine(config: &Config, deployment: &flyte::Options) -> Vec<Finding> {
    let drivers = Drivers::new(&RunOptions { flyte: deployment.clone(), ..RunOptions::default() });
    let mut findings = vec![("home", home(config)), ("compile cache", compile_cache(config))];
    findings.extend(drivers.0.iter().filter_map(|(kind, driver)| Some((kind.names()[0], driver.doctor()?))));
    findings.extend([
        ("plugins", plugins(config)),
        ("orphans", clean_up_orphans(config).into_iter().next().map_or(Ok("none".to_owned()), Err)),
    ]);
    findings.into_iter().map(|(subject, state)| Finding { subject, state }).collect()
}

fn home(config: &Config) -> Result<String> {
    let store = Store::new(config);
    Workspace::open(&store)
        .map_err(|error| error.hint("set STEVO_HOME to a folder that you can write to"))?
        .close(true);
    let state = format!("{}, with {} runs", config.home.display(), store.run_ids().len());
    let Some(free) = crate::files::free_bytes(&config.home) else { return Ok(state) };
    let state = format!("{state} and {} MB free", free / 1_000_000);
    if free < MIN_FREE_BYTES {
        return Err(
            Error::new(crate::ErrorKind::System, state).hint("`stevo gc --older-than 30d` deletes old runs")
        );
    }
    Ok(state)
}

fn compile_cache(config: &Config) -> Result<String> {
    config.private_cache("compiled").map(|folder| folder.display().to_string()).ok_or_else(|| {
        Error::new(
            crate::ErrorKind::System,
            "there is none that is private, so plugins are compiled on every run",
        )
        .hint("set STEVO_CACHE_DIR to a folder that only you can write to")
    })
}

fn plugins(config: &Config) -> Result<String> {
    let plugins = Plugins::new(config, None)?;
    plugins.format("json")?.decode(b"{}", [])?;
    let listing = plugins.list();
    let state = format!("{} load, and the sandbox works", listing.plugins.len());
    if listing.broken.is_empty() {
        return Ok(state);
    }
    let error =
        Error::plugin(format!("{} of the files in the plugin folders do not load", listing.broken.len()));
    let error = listing
        .broken
        .iter()
        .fold(error, |error, (file, why)| error.note(format!("`{}`: {why}", file.display())));
    Err(error.hint("rebuild or remove them"))
}
