//! The `stevo` command.

mod cli;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Ample for the widest `map`. Programs that stevo starts inherit it, and some close every possible file.
const WANTED_OPEN_FILES: u64 = 65_536;
/// Older versions of macOS refuse more than this, even with no hard limit.
const MACOS_OPEN_MAX: u64 = 10_240;

fn main() -> std::process::ExitCode {
    raise_open_file_limit();
    cli::main()
}

/// Each running row holds several files, and the soft limit is as low as 256 on macOS.
fn raise_open_file_limit() {
    let Rlimit { current: Some(current), maximum } = getrlimit(Resource::Nofile) else { return };
    for wanted in [WANTED_OPEN_FILES, MACOS_OPEN_MAX] {
        let wanted = wanted.min(maximum.unwrap_or(u64::MAX));
        if wanted <= current || setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum }).is_ok()
        {
            return;
        }
    }
}
