use std::io::BufReader;

use super::*;

const TWO_READS: &str = "@one\nGATTACAC\n+\nIIIIIII5\n@two\ngc\n+two\n@!\n";

#[test]
fn figures_do_not_depend_on_line_ends_or_on_where_chunks_end() {
    let expected = Summary {
        reads: 2,
        bases: 10,
        min_length: 2,
        max_length: 8,
        mean_length: Some(5.0),
        gc_fraction: Some(0.5),
        mean_quality: Some(33.1),
        q30_fraction: Some(0.8),
    };
    for text in [TWO_READS, TWO_READS.trim_end(), &TWO_READS.replace('\n', "\r\n"), &format!("{TWO_READS}\n")]
    {
        for capacity in 1..=text.len() {
            assert_eq!(Summary::of(BufReader::with_capacity(capacity, text.as_bytes())).unwrap(), expected);
        }
    }
}

#[test]
fn a_damaged_file_is_refused_by_line() {
    for (bytes, message) in [
        (&b">one\nGATC\n"[..], "line 1: a read starts with `@`"),
        (b"@one\nGATC\nGATC\n", "line 3: a line that starts with `+`"),
        (b"@one\nGATC\n+\nIII\n", "line 4: there must be one quality"),
        (b"@one\nGATC\n+\nII I\n", "line 4: a quality is"),
        (b"@one\nGATC\n", "line 3: the file ends"),
        (b"\x1f\x8b\x08", "this file is compressed"),
    ] {
        let error = Fastq::read(Source::from_bytes(bytes), &NoOptions {}).unwrap_err().to_string();
        assert!(error.starts_with(message), "{error}");
    }
}

#[test]
fn every_base_counts_once_whatever_the_reads_length() {
    for length in (1..200).chain([512, 513, 70_000]) {
        let text = format!("@read\n{}\n+\n{}\n", "G".repeat(length), "~".repeat(length));
        let summary = Summary::of(text.as_bytes()).unwrap();
        let figures = [summary.gc_fraction, summary.q30_fraction, summary.mean_quality];
        assert_eq!(figures, [Some(1.0), Some(1.0), Some(93.0)], "{length}");
    }
}
