//! The type `lines`: a text file as a list of its lines.

use std::io::BufRead;

use stevo_plugin::{Converter, NoOptions, Result, Source};

struct Lines;

impl Converter for Lines {
    const NAME: &str = "lines";
    type Options = NoOptions;
    type Output = Vec<String>;

    fn read(output: Source, _: &NoOptions) -> Result<Vec<String>> {
        Ok(output.lines().collect::<Result<_, _>>()?)
    }
}

stevo_plugin::export!(Lines);

#[cfg(test)]
mod tests;
