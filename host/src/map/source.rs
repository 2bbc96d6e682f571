//! A sheet before it is opened: a file that can be read twice, or a stream that cannot.

use std::path::{Path, PathBuf};

use super::sheet::{self, Sheet};
use crate::Runner;
use crate::error::{Error, OnPath, Result};

pub(super) struct Source {
    pub file: Option<PathBuf>,
    stream: Option<Box<dyn std::io::Read + Send>>,
    /// The names of the task's inputs, which tell a header from a title above it.
    pub inputs: Vec<String>,
}

impl Source {
    pub fn new(sheet: Sheet, runner: &Runner) -> Result<Self> {
        let (file, stream) = match sheet {
            Sheet::File(path)
                if path.metadata().on_given_path("read", &path)?.is_file() && !path.starts_with("/dev") =>
            {
                (Some(path), None)
            }
            Sheet::File(path) => {
                (None, Some(Box::new(std::fs::File::open(&path).on_given_path("read", &path)?) as _))
            }
            Sheet::Stream(stream) => (None, Some(stream)),
        };
        Ok(Self { file, stream, inputs: runner.task().inputs.keys().cloned().collect() })
    }

    pub fn name(&self) -> String {
        self.file.as_ref().map_or_else(|| "the sheet".to_owned(), |file| file.display().to_string())
    }

    pub fn folder(&self) -> PathBuf {
        self.file.as_deref().and_then(Path::parent).unwrap_or(Path::new(".")).to_owned()
    }

    pub fn open(self) -> Result<sheet::Rows> {
        match (self.file, self.stream) {
            (_, Some(stream)) => sheet::open(stream, false, &self.inputs),
            (file, None) => sheet::open_file(&file.unwrap_or_default(), &self.inputs),
        }
    }

    /// The same, with errors that name the sheet.
    pub fn rows(self) -> Result<sheet::Rows> {
        let name = self.name();
        let about = move |error: Error| error.about(&name);
        Ok(Box::new(self.open().map_err(&about)?.map(move |row| row.map_err(&about))))
    }
}
