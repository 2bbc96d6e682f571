//! A WASI command that stands in for a shell in tests of the embedded engine.
//!
//! Its arguments are steps, parted by `;` arguments: `mkdir d ; write d/f text ; exit 3`. The first
//! step that fails ends the run with status 1. [`step`] has them all.

use std::error::Error;
use std::fs::{self, File};
use std::hint::black_box;
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;
use std::{env, process, thread};

mod wasi;

const MIB: usize = 1 << 20;

fn main() {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    for words in arguments.split(|&word| word == ";") {
        if let Err(error) = step(words).and_then(|()| Ok(io::stdout().flush()?)) {
            eprintln!("toolbox: {}: {error}", words.join(" "));
            process::exit(1);
        }
    }
}

/// Wherever a step takes `out`, `-` is stdout and `-2` is stderr.
fn step(words: &[&str]) -> Result<(), Box<dyn Error>> {
    match *words {
        ["echo", ref words @ ..] => println!("{}", words.join(" ")),
        ["args", out, ref words @ ..] => write_lines(out, words)?,
        ["argv0", out] => write_lines(out, env::args().take(1))?,
        ["env", out] => write_lines(out, env::vars().map(|(name, value)| format!("{name}={value}")))?,
        ["getenv", name, out] => write!(create(out)?, "{}", env::var(name)?)?,
        ["print", text] => print!("{text}"),
        ["eprint", text] => eprint!("{text}"),
        ["write", out, text] => write!(create(out)?, "{text}")?,
        ["append", path, text] => write!(File::options().create(true).append(true).open(path)?, "{text}")?,
        ["copy", from, out] => drop(io::copy(&mut File::open(from)?, &mut create(out)?)?),
        ["stdin", out] => drop(io::copy(&mut io::stdin(), &mut create(out)?)?),
        ["mkdir", path] => fs::create_dir_all(path)?,
        ["list", folder, out] => write_lines(out, tree(Path::new(folder), "")?)?,
        ["symlink", target, link] => wasi::symlink(target, link)?,
        ["hardlink", target, link] => fs::hard_link(target, link)?,
        ["rename", from, to] => fs::rename(from, to)?,
        ["remove", path] if Path::new(path).is_dir() => fs::remove_dir_all(path)?,
        ["remove", path] => fs::remove_file(path)?,
        ["flood", out, mib] => {
            let (mut out, block) = (create(out)?, format!("{}\n", "x".repeat(63)).repeat(MIB / 64));
            (0..mib.parse()?).try_for_each(|_: u32| out.write_all(block.as_bytes()))?;
        }
        ["sleep", seconds] => thread::sleep(Duration::try_from_secs_f64(seconds.parse()?)?),
        ["spin"] => loop {
            black_box(());
        },
        ["allocate", mib] => {
            drop(black_box((0..mib.parse()?).map(|_: u32| vec![1_u8; MIB]).collect::<Vec<_>>()))
        }
        ["abort"] => process::abort(),
        ["exit", code] => wasi::exit(code.parse()?),
        _ => return Err("no such step, or the wrong number of arguments".into()),
    }
    Ok(())
}

fn create(out: &str) -> io::Result<Box<dyn Write>> {
    Ok(match out {
        "-" => Box::new(io::stdout()),
        "-2" => Box::new(io::stderr()),
        path => Box::new(File::create(path)?),
    })
}

fn write_lines(out: &str, lines: impl IntoIterator<Item = impl AsRef<str>>) -> io::Result<()> {
    let mut out = create(out)?;
    lines.into_iter().try_for_each(|line| writeln!(out, "{}", line.as_ref()))
}

/// The paths below `folder`, sorted, with a slash after each folder.
fn tree(folder: &Path, prefix: &str) -> io::Result<Vec<String>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let mut path = format!("{prefix}{}", entry.file_name().display());
        if entry.file_type()?.is_dir() {
            path.push('/');
            paths.extend(tree(&entry.path(), &path)?);
        }
        paths.push(path);
    }
    paths.sort();
    Ok(paths)
}
