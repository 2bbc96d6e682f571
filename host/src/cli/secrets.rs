//! The option that gives secrets their values.

use std::path::Path;

use stevo::{Error, Result, Secrets, Task};

#[derive(clap::Args)]
pub struct SecretArgs {
    /// Give a secret, from the variable KEY or from a file
    #[arg(long, value_name = "KEY[=@FILE]")]
    secret: Vec<String>,
}

impl SecretArgs {
    pub fn sources(&self) -> Result<Vec<(&str, Option<&Path>)>> {
        let sources = self.secret.iter().map(|text| match text.split_once('=') {
            None => Ok((text.as_str(), None)),
            Some((name, source)) => {
                source.strip_prefix('@').map(|file| (name, Some(Path::new(file)))).ok_or_else(|| {
                    Error::request(format!(
                        "--secret {name} takes no value on the command line, where others can read it"
                    ))
                    .hint(format!("write `--secret {name}=@FILE`, or `--secret {name}` to read a variable"))
                })
            }
        });
        sources.collect()
    }

    pub fn refuse_files(&self) -> Result<()> {
        match self.sources()?.into_iter().find(|(_, file)| file.is_some()) {
            Some((name, _)) => {
                Err(Error::request("a secret's value cannot be sent to Flyte, which has its own")
                    .hint(format!("store it there, and write `--secret {name}`")))
            }
            None => Ok(()),
        }
    }

    pub fn read(&self, task: &Task) -> Result<Secrets> {
        let mut secrets = Secrets::default();
        for (name, file) in self.sources()? {
            let secret = task
                .secret(name)
                .ok_or_else(|| Error::request(format!("the task has no secret `{name}`")))?;
            match file {
                Some(file) => secrets.set_from_file(secret, file)?,
                None => secrets.set_from_env(secret),
            }
        }
        Ok(secrets)
    }
}
