//! New types for inputs and outputs.

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::value::Value;
use crate::{IntoData, Result, Source};

/// A new type. Only [`read`](Self::read) is required.
pub trait Converter {
    /// The type's name in task files.
    const NAME: &str;

    /// Whether text given for an input is a path. If not, it is the value, and
    /// [`stage`](Self::stage) must be written to take it.
    const TAKES_PATH: bool = true;

    /// The task file's `options` table, which is empty when there is none. [`NoOptions`] takes none.
    type Options: DeserializeOwned;

    /// An output's value: anything that serializes as JSON could, so map keys are strings.
    type Output: IntoData;

    /// Turns an output into a value.
    ///
    /// # Errors
    /// If the output is not of this type. stevo adds the output's name to the message.
    fn read(output: Source, options: &Self::Options) -> Result<Self::Output>;

    /// Looks further into options that deserialized, before anything runs.
    ///
    /// # Errors
    /// If they are wrong.
    fn check(_options: &Self::Options) -> Result<()> {
        Ok(())
    }

    /// Checks an input and says how to stage it. By default it must be a path that
    /// [`read`](Self::read) accepts, and is staged unchanged.
    ///
    /// # Errors
    /// If the input is not of this type.
    fn stage(input: Given, options: &Self::Options) -> Result<Staged> {
        match input {
            Given::Path(source) => Self::read(source, options).map(|_| Staged::default()),
            Given::Value(_) => Err(format!("an input of type `{}` is given as a path", Self::NAME).into()),
        }
    }
}

/// The options of a type that has none.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NoOptions {}

/// What the caller gave for an input.
#[derive(Debug)]
pub enum Given {
    /// A file or folder.
    Path(Source),
    /// Plain data.
    Value(Value),
}

/// How to stage an input. The default stages the given path as it is.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Staged {
    /// The file that the task sees, in place of the given path.
    pub content: Option<Vec<u8>>,
    /// What renderers and the metadata document see, in place of the staged file's path.
    pub value: Option<Value>,
}

impl Staged {
    /// Stages a file that holds `content`.
    pub fn file(content: impl Into<Vec<u8>>) -> Self {
        Self { content: Some(content.into()), value: None }
    }
}
