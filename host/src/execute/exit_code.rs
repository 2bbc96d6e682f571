//! The words for an exit code. A shell gives 128 plus the number of the signal that ended a command.

use crate::error::{Error, Failure};

pub(super) fn failure(code: i64) -> Error {
    let cause = signal(code).map(|(name, cause)| format!(" ({name}: usually {cause})")).unwrap_or_default();
    let error = Error::failed(Failure::Exit(code), format!("the task exited with code {code}{cause}"));
    error.maybe_hint(match code {
        0 => Some("`success_codes` does not list 0".to_owned()),
        141 => Some(
            "if that is intended, let the first command stop: `{ tool || [ $? = 141 ]; } | head`".to_owned(),
        ),
        _ => None,
    })
}

/// Linux's name for it, and its usual cause.
fn signal(code: i64) -> Option<(&'static str, &'static str)> {
    Some(match code.checked_sub(128)? {
        1 => ("SIGHUP", "its terminal or session was closed"),
        2 => ("SIGINT", "it was interrupted"),
        3 => ("SIGQUIT", "it was told to quit"),
        4 => ("SIGILL", "the tool was built for a newer or another processor"),
        5 => ("SIGTRAP", "the tool failed a check of its own"),
        6 => ("SIGABRT", "the tool failed an assertion, or could not allocate memory"),
        7 => ("SIGBUS", "/dev/shm is full, or a mapped file was cut short"),
        8 => ("SIGFPE", "the tool divided by zero"),
        9 => ("SIGKILL", "it ran out of memory, or was killed from outside"),
        11 => ("SIGSEGV", "the tool crashed, on a bug or on input that it did not expect"),
        13 => ("SIGPIPE", "a later command in a pipe, such as `head`, stopped reading"),
        14 => ("SIGALRM", "a timer of the tool's own ran out"),
        15 => ("SIGTERM", "it was stopped from outside, or by `timeout`"),
        24 => ("SIGXCPU", "it passed a limit on CPU time"),
        25 => ("SIGXFSZ", "it passed a limit on the size of a file"),
        31 => ("SIGSYS", "it made a system call that the engine forbids"),
        _ => return None,
    })
}
