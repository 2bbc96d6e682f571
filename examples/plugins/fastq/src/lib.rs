//! The type `fastq`: a file of sequencing reads, as summary figures.

use stevo_plugin::{Converter, NoOptions, Result, Source};

use summary::Summary;

mod summary;
#[cfg(test)]
mod tests;

struct Fastq;

impl Converter for Fastq {
    const NAME: &str = "fastq";
    type Options = NoOptions;
    type Output = Summary;

    fn read(output: Source, _: &NoOptions) -> Result<Summary> {
        Summary::of(output)
    }
}

stevo_plugin::export!(Fastq);
