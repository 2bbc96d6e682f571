//! stevo's values and types as Flyte's protobuf messages.
//!
//! The messages hold only the fields that stevo uses. Others are dropped when one is decoded.

#![warn(missing_docs)]

mod messages;
mod types;
mod values;

pub use messages::*;
pub use values::Offsets;

/// Why a literal or a type of Flyte's has no counterpart in stevo.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(String);

impl Error {
    fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }
}

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}
