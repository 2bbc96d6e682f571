//! The images that tests run in. They are made here, under `stevo-test/`, and never pulled.

use std::process::Command;
use std::sync::LazyLock;

use super::{Need, Ran, program, repo, stdout_of};

/// The status with which an image's script asks for a skip. Any other failure is the script's own.
const LACKS_PREREQUISITE: i32 = 77;

pub fn docker() -> Need<()> {
    static ANSWERS: LazyLock<bool> = LazyLock::new(|| {
        Command::new("docker").arg("version").output().is_ok_and(|output| output.status.success())
    });
    if *ANSWERS { Ok(()) } else { Err("no Docker engine answers".to_owned()) }
}

/// busybox alone, with the user `worker` (1234).
pub fn busybox() -> Need<String> {
    static IMAGE: LazyLock<Need<String>> = LazyLock::new(|| {
        program("busybox")?;
        made_by("tests/make-busybox-image", &[])
    });
    IMAGE.clone()
}

/// Python, samtools and SQLite, from Debian's packages.
pub fn debian() -> Need<String> {
    static IMAGE: LazyLock<Need<String>> = LazyLock::new(|| {
        program("apt-get")?;
        made_by("tests/make-debian-image", &["python3-minimal", "libpython3-stdlib", "samtools", "sqlite3"])
    });
    IMAGE.clone()
}

/// fastp, samtools and bcftools, from Debian's packages.
pub fn genomics() -> Need<String> {
    static IMAGE: LazyLock<Need<String>> = LazyLock::new(|| {
        program("apt-get")?;
        made_by("tests/make-debian-image", &["bash", "fastp", "bcftools", "samtools", "gzip", "grep"])
    });
    IMAGE.clone()
}

/// [`busybox`] with more Dockerfile lines, such as `USER worker`. `name` must be unique to them.
pub fn derived(name: &str, lines: &str) -> Need<String> {
    Ok(derived_on(None, &busybox()?, name, lines))
}

/// The same from any image, on any engine.
pub fn derived_on(host: Option<&str>, base: &str, name: &str, lines: &str) -> String {
    let (context, tag) = (tempfile::tempdir().unwrap(), format!("stevo-test/{name}"));
    std::fs::write(context.path().join("Dockerfile"), format!("FROM {base}\n{lines}\n")).unwrap();
    stdout_of(super::docker(host).args(["build", "-q", "-t", &tag]).arg(context.path()));
    tag
}

/// Runs a script that makes an image and prints its name.
fn made_by(script: &str, args: &[&str]) -> Need<String> {
    docker()?;
    let made = Ran::of(Command::new(repo(script)).args(args));
    if made.code == Some(LACKS_PREREQUISITE) {
        return Err(made.stderr.trim().to_owned());
    }
    Ok(made.ok().stdout.trim().to_owned())
}
