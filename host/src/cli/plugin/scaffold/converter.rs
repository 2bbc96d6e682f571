//! The type `PLUGIN_NAME`, for stevo. To begin with, it counts the lines and words in a file.

use std::io::BufRead;

use serde::Serialize;
use stevo_plugin::{Converter, NoOptions, Result, Source};

#[derive(Debug, Default, PartialEq, Serialize)]
struct Counts {
    lines: usize,
    words: usize,
}

struct Plugin;

impl Converter for Plugin {
    const NAME: &str = "PLUGIN_NAME";
    type Options = NoOptions;
    type Output = Counts;

    fn read(output: Source, _: &NoOptions) -> Result<Counts> {
        let mut counts = Counts::default();
        for line in output.lines() {
            counts.lines += 1;
            counts.words += line?.split_whitespace().count();
        }
        Ok(counts)
    }
}

stevo_plugin::export!(Plugin);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_and_words_are_counted() {
        let counts = Plugin::read(Source::from_bytes("one two\nthree\n"), &NoOptions {});
        assert_eq!(counts.unwrap(), Counts { lines: 2, words: 3 });
    }
}
