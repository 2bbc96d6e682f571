//! Sums up a FASTQ file chunk by chunk, so that not even a line is held in memory.

use std::io::BufRead;

use serde::Serialize;
use stevo_plugin::Result;
use wide::{u8x16, u16x8};

/// Qualities are Phred scores, written as the character this far into ASCII.
const PHRED_ZERO: u8 = b'!';

/// A line is summed in runs so short that no sum of scores passes 16 bits.
const RUN_BYTES: usize = 512;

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
            Line::Bases => text.chunks(RUN_BYTES).for_each(|run| self.add_bases(run)),
            Line::Qualities => text.chunks(RUN_BYTES).try_for_each(|run| self.add_qualities(run))?,
        }
        self.line_length += text.len() as u64;
        Ok(())
    }

    fn add_bases(&mut self, run: &[u8]) {
        let mut gc = u8x16::ZERO;
        for_each_vector(run, b'N', |bases| {
            // `C` and `G` differ in one bit, as do the two cases. A match is all ones, or -1.
            gc -= (bases | u8x16::splat(0x24)).simd_eq(u8x16::splat(b'g'));
        });
        self.gc_bases += total(widen(gc));
    }

    fn add_qualities(&mut self, run: &[u8]) -> Outcome {
        let (mut sum, mut q30, mut highest) = (u16x8::ZERO, u8x16::ZERO, u8x16::ZERO);
        for_each_vector(run, PHRED_ZERO, |codes| {
            // A code that is too low wraps round to a score that is too high.
            let scores = codes - u8x16::splat(PHRED_ZERO);
            sum += widen(scores);
            q30 -= scores.max(u8x16::splat(30)).simd_eq(scores);
            highest = highest.max(scores);
        });
        if highest.saturating_sub(u8x16::splat(b'~' - PHRED_ZERO)) != u8x16::ZERO {
            return Err("a quality is a character from `!` to `~`");
        }
        self.quality_sum += total(sum);
        self.q30_bases += total(widen(q30));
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

/// Visits all of `run` in vectors, which are filled up with `padding`.
///
/// The sandbox checks its deadline on every turn of a loop, so each turn takes several vectors, and
/// no loop goes byte by byte.
#[inline(always)]
fn for_each_vector(run: &[u8], padding: u8, mut visit: impl FnMut(u8x16)) {
    let (vectors, rest) = run.as_chunks::<16>();
    let (fours, others) = vectors.as_chunks::<4>();
    for four in fours {
        four.iter().for_each(|&vector| visit(vector.into()));
    }
    for index in 0..3 {
        if let Some(&vector) = others.get(index) {
            visit(vector.into());
        }
    }
    if let Some(&last) = run.last_chunk::<16>() {
        // The last 16 bytes, less those that were visited.
        let is_new = u8x16::from(std::array::from_fn(|lane| 16 - lane as u8));
        let is_new = is_new.min(u8x16::splat(rest.len() as u8)).simd_eq(is_new);
        visit((u8x16::from(last) & is_new) | (u8x16::splat(padding) & !is_new));
    } else {
        let mut short = [padding; 16];
        short[..run.len()].copy_from_slice(run);
        visit(short.into());
    }
}

/// Adds the lanes in pairs.
fn widen(bytes: u8x16) -> u16x8 {
    u16x8::from_u8x16_low(bytes) + u16x8::from_u8x16_high(bytes)
}

fn total(lanes: u16x8) -> u64 {
    lanes.to_array().into_iter().sum::<u16>().into()
}
