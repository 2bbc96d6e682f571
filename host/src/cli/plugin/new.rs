//! `stevo plugin new`.

use std::path::{Path, PathBuf};
use std::{fs, io};

use stevo::plugin::Plugins;
use stevo::{Error, ErrorKind, Result, Type, shell_quote};

use super::Kind;
use crate::cli::{Context, report};

/// Stands for the plugin's name in the files under `scaffold/`.
const PLACEHOLDER: &str = "PLUGIN_NAME";
const MOST_NAME_BYTES: usize = 64;

/// Start a plugin: a Rust crate that works as it is, with a test
#[derive(clap::Args)]
#[command(after_help = "Example:\n  stevo plugin new words --kind converter")]
pub struct Args {
    /// A new or empty folder, which also names what the plugin offers
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// What it offers
    #[arg(long, default_value = "converter")]
    kind: Kind,
}

impl Args {
    pub fn execute(self, context: &Context) -> Result<u8> {
        let folder = self.folder.to_string_lossy();
        let is_free = match self.folder.read_dir() {
            Ok(mut entries) => entries.all(|entry| entry.is_ok_and(|entry| entry.file_name() == ".git")),
            Err(error) => error.kind() == io::ErrorKind::NotFound,
        };
        if !is_free {
            return Err(Error::request(format!("`{folder}` already exists, and is not an empty folder"))
                .hint("choose another name"));
        }
        let name = self.name(context)?;
        let source = match self.kind {
            Kind::Converter => include_str!("scaffold/converter.rs"),
            Kind::Format => include_str!("scaffold/format.rs"),
            Kind::Renderer => include_str!("scaffold/renderer.rs"),
        };
        let manifest = include_str!("scaffold/manifest.toml");
        for (path, text) in [("Cargo.toml", manifest), ("src/lib.rs", source), (".gitignore", "/target\n")] {
            write(&self.folder.join(path), &text.replace(PLACEHOLDER, &name))?;
        }
        for (path, text) in stevo_plugin::SOURCES {
            write(&self.folder.join("sdk").join(path), text)?;
        }
        if !context.quiet {
            report::line(format_args!(
                "created the {} `{name}` in {}\nbuild it with `stevo plugin build {}`",
                self.kind.noun(),
                self.folder.join("src/lib.rs").display(),
                shell_quote(&folder),
            ));
        }
        Ok(0)
    }

    /// The folder's name, in the characters that a crate and a type may both have.
    fn name(&self, context: &Context) -> Result<String> {
        let folder = self.folder.canonicalize().unwrap_or_else(|_| self.folder.clone());
        let given = folder.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let name = given.replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-");
        let name = name.trim_matches('-').to_owned();
        let refuse = |why: &str| {
            Err(Error::request(format!("`{given}` cannot name a {}: {why}", self.kind.noun()))
                .hint("choose another name for the folder"))
        };
        let listing = Plugins::new(&context.config, None)?.list();
        let mut bundled = listing.plugins.iter().filter(|plugin| plugin.file.is_none());
        if name.is_empty() || name.len() > MOST_NAME_BYTES {
            refuse(&format!("a name has from 1 to {MOST_NAME_BYTES} ASCII letters, digits, `_` and `-`"))
        } else if matches!(self.kind, Kind::Converter) && !matches!(name.parse(), Ok(Type::Custom(_))) {
            refuse("that name is built in")
        } else {
            if bundled.any(|plugin| self.kind.offers(&plugin.manifest).contains(&&name)) {
                report::line(format_args!(
                    "note: `{name}` is bundled, so tasks get yours only with --plugin-dir"
                ));
            }
            Ok(name)
        }
    }
}

fn write(path: &Path, text: &str) -> Result<()> {
    let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, text));
    written
        .map_err(|cause| Error::new(ErrorKind::System, format!("cannot write `{}`: {cause}", path.display())))
}
