//! Whether a script can succeed though one of its commands failed.

use super::{Scanner, Unit, Values};
use crate::task::has_short_option;

/// How a script can hide a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum HiddenFailure {
    /// It has a pipe, and no pipefail.
    InPipe,
    /// It has several commands, and no errexit.
    BeforeLastCommand,
}

/// Follows a script's commands as the scanner meets them.
#[derive(Default)]
pub(super) struct Strictness {
    errexit: bool,
    pipefail: bool,
    /// Whether the commands since the last `;` or newline can fail.
    may_have_failed: bool,
    /// Whether a failure of the commands before that has gone unchecked.
    is_unchecked: bool,
    found: Option<HiddenFailure>,
}

/// The first way in which `script` can hide a failure, in a shell that was started with `options`.
pub(crate) fn hidden_failure(options: &[String], script: &str) -> Option<HiddenFailure> {
    let units = Vec::from_iter(script.chars().map(Unit::Char));
    let mut values = Values::default();
    values.allow_reading(units.len());
    let mut scanner = Scanner::new(&units, &mut values, 0)?;
    scanner.strictness.set(options);
    scanner.commands(false);
    scanner.strictness.found
}

impl Strictness {
    fn set(&mut self, options: &[String]) {
        self.errexit |= options.iter().any(|option| option == "errexit" || has_short_option(option, 'e'));
        self.pipefail |= options.iter().any(|option| option == "pipefail");
    }

    pub fn command(&mut self, words: &[String]) {
        match words.first().map(String::as_str) {
            None | Some("}" | "fi" | "done" | "esac") => {}
            Some("set") => self.set(words),
            Some(_) if self.is_unchecked => {
                self.found = self.found.or(Some(HiddenFailure::BeforeLastCommand))
            }
            Some(_) => self.may_have_failed = true,
        }
    }

    pub fn pipe(&mut self) {
        if !self.pipefail {
            self.found = self.found.or(Some(HiddenFailure::InPipe));
        }
    }

    /// At a `;` or a newline.
    pub fn end_statement(&mut self) {
        self.is_unchecked |= std::mem::take(&mut self.may_have_failed) && !self.errexit;
    }
}

#[cfg(test)]
mod tests {
    use super::HiddenFailure::{BeforeLastCommand, InPipe};
    use super::hidden_failure;

    #[test]
    fn only_a_script_that_can_hide_a_failure_is_found() {
        for (options, script, found) in [
            ("-c", "zcat a | wc -l", Some(InPipe)),
            ("-ec", "n=$(zcat a | wc -l)", Some(InPipe)),
            ("-c", "a | b; set -o pipefail", Some(InPipe)),
            ("-c", "a; b", Some(BeforeLastCommand)),
            ("-o pipefail -c", "a | b\nc", Some(BeforeLastCommand)),
            ("-ec", "a; b", None),
            ("-euo pipefail -c", "a | b; c", None),
            ("-c", "set -o errexit -o pipefail\na | b\nc", None),
            ("-c", "a &&\n  b || c 2>&1\n", None),
            ("-c", "x=1; { awk 'a | b; c' \"|;\" \\| ; } # d | e", None),
            ("-c", "cat <<END\na | b\nc\nEND\n", None),
            ("-ec", "case $x in a|b) c;; esac", None),
        ] {
            let options = Vec::from_iter(options.split(' ').map(str::to_owned));
            assert_eq!(hidden_failure(&options, script), found, "{options:?} {script}");
        }
    }
}
