//! Running tasks on Flyte.

use crate::Task;
use crate::engine::{Engine, Setup};
use crate::error::{Error, Result};

/// Which deployment to use.
#[derive(Clone, Debug, Default)]
pub struct Options {}

pub(crate) fn check(_task: &Task) -> Result<Vec<String>> {
    Err(unsupported())
}

pub(crate) fn start<'a>(setup: Setup<'a>) -> Result<Box<dyn Engine + 'a>> {
    let _ = setup.options;
    Err(unsupported())
}

fn unsupported() -> Error {
    Error::request("this version of stevo cannot run tasks on Flyte")
}
