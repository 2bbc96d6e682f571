//! Sums up a FASTQ file chunk by chunk, so that not even a line is held in memory.

use std::io::BufRead;

use serde::Serialize;
use stevo_plugin::Result;

/// Qualities are Phred scores, written as the character this far into ASCII.
const PHRED_ZERO: u8 = b'!';

/// The means and fractions are null for a file with no reads or no bases.
#[derive(Debug, PartialEq, Serialize)]
pub struct Summary {
    pub reads: u64,
    pub bases: u64,
    pub min_length: u64,
    pub max_length: u64,
    pub mean_length: Option<f64>,
    pub gc_fraction: Option<f64>,
    pub mean_quality: Option<f64>,
    /// The bases with a quality of 30 or more.
    pub q30_fraction: Option<f64>,
}

impl Summary {
    pub fn of(mut reader: impl BufRead) -> Result<Self> {
        if reader.fill_buf()?.starts_with(&[0x1f, 0x8b]) {
            return Err("this file is compressed with gzip; have the task unpack it".into());
        }
        let mut tally = Tally::default();
        loop {
            let chunk = reader.fill_buf()?;
            let length = chunk.len();
            let outcome = if length == 0 { tally.end_file() } else { tally.add_chunk(chunk) };
            outcome.map_err(|cause| format!("line {}: {cause}", tally.lines + 1))?;
            if length == 0 {
                return Ok(tally.summary());
            }
            reader.consume(length);
        }
    }
}

/// The four lines of a read.
#[derive(Clone, Copy, Default, PartialEq)]
enum Line {
    #[default]
    Name,
    Bases,
    Plus,
    Qualities,
}

#[derive(Default)]
struct Tally {
    lines: u64,
    line: Line,
    line_length: u64,
    read_length: u64,
    reads: u64,
    bases: u64,
    min_length: Option<u64>,
    max_length: u64,
    gc_bases: u64,
    quality_sum: u64,
    q30_bases: u64,
}

type Outcome = Result<(), &'static str>;

impl Tally {
    fn add_chunk(&mut self, chunk: &[u8]) -> Outcome {
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', chunk) {
            self.add_to_line(&chunk[start..end])?;
            self.end_line()?;
            start = end + 1;
        }
        self.add_to_line(&chunk[start..])
    }

    fn add_to_line(&mut self, text: &[u8]) -> Outcome {
        let text = text.strip_suffix(b"\r").unwrap_or(text);
        let starts_without = |mark| self.line_length == 0 && text.first().is_some_and(|&first| first != mark);
        match self.line {
            Line::Name if starts_without(b'@') => return Err("a read starts with `@`"),
            Line::Plus if starts_without(b'+') => {
                return Err("a line that starts with `+` follows the bases");
            }
            Line::Name | Line::Plus => {}
            Line::Bases => self.gc_bases += sum(text, |base| u8::from(matches!(base | 0x20, b'g' | b'c'))),
            Line::Qualities => {
                if sum(text, |code| u8::from(!code.is_ascii_graphic())) > 0 {
                    return Err("a quality is a character from `!` to `~`");
                }
                self.quality_sum += sum(text, |code| code - PHRED_ZERO);
                self.q30_bases += sum(text, |code| u8::from(code >= PHRED_ZERO + 30));
            }
        }
        self.line_length += text.len() as u64;
        Ok(())
    }

    fn end_line(&mut self) -> Outcome {
        let length = std::mem::take(&mut self.line_length);
        self.line = match self.line {
            Line::Name if length == 0 => Line::Name,
            Line::Name => Line::Bases,
            Line::Bases => {
                self.read_length = length;
                Line::Plus
            }
            Line::Plus if length == 0 => return Err("a line that starts with `+` follows the bases"),
            Line::Plus => Line::Qualities,
            Line::Qualities if length != self.read_length => {
                return Err("there must be one quality for each base");
            }
            Line::Qualities => {
                self.reads += 1;
                self.bases += length;
                self.min_length = Some(self.min_length.unwrap_or(length).min(length));
                self.max_length = self.max_length.max(length);
                Line::Name
            }
        };
        self.lines += 1;
        Ok(())
    }

    fn end_file(&mut self) -> Outcome {
        if self.line_length > 0 {
            self.end_line()?;
        }
        if self.line == Line::Name { Ok(()) } else { Err("the file ends in the middle of a read") }
    }

    fn summary(&self) -> Summary {
        let ratio = |part: u64, whole: u64| (whole > 0).then(|| part as f64 / whole as f64);
        Summary {
            reads: self.reads,
            bases: self.bases,
            min_length: self.min_length.unwrap_or(0),
            max_length: self.max_length,
            mean_length: ratio(self.bases, self.reads),
            gc_fraction: ratio(self.gc_bases, self.bases),
            mean_quality: ratio(self.quality_sum, self.bases),
            q30_fraction: ratio(self.q30_bases, self.bases),
        }
    }
}

/// Sums blocks that are short enough for 16 bits, which lets the compiler use vector instructions.
fn sum(text: &[u8], score: impl Fn(u8) -> u8) -> u64 {
    let block_sum = |block: &[u8]| block.iter().map(|&byte| u16::from(score(byte))).sum::<u16>();
    text.chunks(256).map(|block| u64::from(block_sum(block))).sum()
}
