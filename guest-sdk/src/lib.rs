//! Write converters, formats and renderers for stevo.
//!
//! Implement [`Converter`], [`Format`] or [`Renderer`], and name your types in [`export!`]:
//!
//! ```
//! use std::io::BufRead;
//! use stevo_plugin::{Converter, NoOptions, Result, Source};
//!
//! struct Lines;
//!
//! impl Converter for Lines {
//!     const NAME: &str = "lines";
//!     type Options = NoOptions;
//!     type Output = Vec<String>;
//!
//!     fn read(output: Source, _: &NoOptions) -> Result<Vec<String>> {
//!         Ok(output.lines().collect::<Result<_, _>>()?)
//!     }
//! }
//!
//! stevo_plugin::export!(Lines);
//!
//! assert_eq!(Lines::read(Source::from_bytes("a\nb\n"), &NoOptions {}).unwrap(), ["a", "b"]);
//! ```
//!
//! Build the crate as a `cdylib` for `wasm32-unknown-unknown` or `wasm32-wasip2`. It also builds
//! natively, so `cargo test` needs neither target. Each call runs in a fresh instance, so the
//! traits have no `self`: nothing is kept from one call to the next.

#![warn(missing_docs)]

mod converter;
mod data;
mod format;
#[cfg(target_family = "wasm")]
mod guest;
#[doc(hidden)]
pub mod offer;
mod renderer;
mod source;
#[cfg(feature = "sources")]
mod sources;
pub mod value;

pub use converter::{Converter, Given, NoOptions, Staged};
pub use data::{IntoData, ListWriter};
pub use format::{Entry, Field, Format, Purpose};
pub use renderer::{Argument, Output, Piece, Problem, Renderer, Template};
pub use source::Source;
#[cfg(feature = "sources")]
pub use sources::SOURCES;

/// Any error: `?` makes one from another error, and `.into()` from a string. The user sees its
/// message, followed by those of its sources.
pub type Error = Box<dyn std::error::Error + Send + Sync>;

/// The result of a call to a plugin.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Writes a line for `stevo --verbose`, or natively to stderr. The last lines also follow the
/// message when the call fails.
pub fn log(message: impl std::fmt::Display) {
    #[cfg(target_family = "wasm")]
    guest::host::log(&message.to_string());
    #[cfg(not(target_family = "wasm"))]
    eprintln!("{message}");
}

/// An error's message, and after it those of its sources that it does not already tell.
fn explain(error: &Error) -> String {
    let causes = std::iter::successors(error.source(), |cause| cause.source());
    causes.map(ToString::to_string).fold(error.to_string(), |message, cause| {
        if message.contains(&cause) { message } else { format!("{message}: {cause}") }
    })
}
