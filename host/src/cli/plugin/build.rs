//! `stevo plugin build`.

use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use serde::Deserialize;
use stevo::plugin::Plugins;
use stevo::{Error, ErrorKind, Result};

use crate::cli::{Context, output};

/// Build a plugin's crate with cargo, and print the path of its .wasm
#[derive(clap::Args)]
#[command(after_help = "Example:\n  stevo plugin add $(stevo plugin build words)")]
pub struct Args {
    /// The crate's folder
    #[arg(value_name = "DIR", default_value = ".")]
    folder: PathBuf,
    /// The Rust target; wasm32-wasip2 suits a crate that needs a clock or random numbers
    #[arg(long, default_value = "wasm32-unknown-unknown")]
    target: String,
}

/// The part of cargo's JSON messages that tells what it built.
#[derive(Deserialize)]
struct Artifact {
    manifest_path: PathBuf,
    filenames: Vec<PathBuf>,
}

impl Args {
    pub fn execute(self, context: &Context) -> Result<u8> {
        let folder = self.folder.display();
        let manifest = self.folder.join("Cargo.toml").canonicalize().map_err(|_| {
            Error::request(format!("`{folder}` holds no Cargo.toml"))
                .hint(format!("start a plugin with `stevo plugin new {folder}`"))
        })?;
        self.check_target()?;

        let mut arguments = vec!["build", "--release", "--lib", "--message-format=json-render-diagnostics"];
        arguments.extend(["--target", &self.target].into_iter().chain(context.quiet.then_some("--quiet")));
        let built = self.run("cargo", &arguments)?;
        if !built.status.success() {
            return Err(Error::new(ErrorKind::Task, format!("cargo could not build `{folder}`")));
        }
        let plugin = plugin_among(&built.stdout, &manifest).ok_or_else(|| {
            Error::request(format!("`{folder}` builds no .wasm file"))
                .hint(r#"put `crate-type = ["cdylib"]` under [lib] in its Cargo.toml"#)
        })?;
        Plugins::new(&context.config, None)?.describe(&plugin)?;
        output::path(&plugin)
    }

    /// Without the target, cargo fails late, and with an error for each dependency.
    fn check_target(&self) -> Result<()> {
        let target = &self.target;
        let answer = self.run("rustc", &["--print", "target-libdir", "--target", target])?;
        if Path::new(String::from_utf8_lossy(&answer.stdout).trim_end()).is_dir() {
            return Ok(());
        }
        Err(Error::request(format!("the Rust target `{target}` is not installed"))
            .hint(format!("add it with `rustup target add {target}`")))
    }

    /// Runs in the crate's folder, where its own toolchain file and cargo settings apply.
    fn run(&self, tool: &str, arguments: &[&str]) -> Result<Output> {
        let program = std::env::var_os(tool.to_uppercase()).unwrap_or_else(|| tool.into());
        let mut command = Command::new(program);
        command.args(arguments).current_dir(&self.folder).stderr(Stdio::inherit()).output().map_err(|cause| {
            Error::request(format!("cannot run `{tool}`: {cause}"))
                .hint(format!("install Rust with rustup, and then run `rustup target add {}`", self.target))
        })
    }
}

fn plugin_among(messages: &[u8], manifest: &Path) -> Option<PathBuf> {
    let lines = messages.split(|&byte| byte == b'\n');
    lines
        .filter_map(|line| serde_json::from_slice::<Artifact>(line).ok())
        .filter(|artifact| artifact.manifest_path.canonicalize().is_ok_and(|path| path == manifest))
        .flat_map(|artifact| artifact.filenames)
        .find(|file| file.extension().is_some_and(|extension| extension == "wasm"))
}
