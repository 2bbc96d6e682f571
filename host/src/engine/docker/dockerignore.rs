//! What a `.dockerignore` leaves out of a build's context.

use std::path::Path;

use globset::GlobSet;

use crate::error::{Error, OnPath, Result};
use crate::task::Output;

/// Each rule, with whether it leaves out or takes back. Unlike git's, every pattern starts at the root.
#[derive(Default)]
pub(super) struct DockerIgnore(Vec<(GlobSet, bool)>);

impl DockerIgnore {
    pub fn read(path: &Path) -> Result<Self> {
        let text = crate::document::decode(&std::fs::read(path).on_given_path("read", path)?)?;
        let lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
        let rules = lines.map(|line| {
            let pattern = line.trim_start_matches('!').trim().trim_start_matches("./").trim_matches('/');
            let matcher = Output::matcher(pattern);
            Ok((
                matcher.map_err(|error| Error::request(format!("`{}`: {error}", path.display())))?,
                !line.starts_with('!'),
            ))
        });
        rules.collect::<Result<_>>().map(Self)
    }

    pub fn excludes(&self, path: &Path) -> bool {
        let last =
            self.0.iter().rev().find(|(matcher, _)| path.ancestors().any(|part| matcher.is_match(part)));
        last.is_some_and(|(_, leaves_out)| *leaves_out)
    }

    pub fn has_exceptions(&self) -> bool {
        self.0.iter().any(|(_, leaves_out)| !leaves_out)
    }
}
