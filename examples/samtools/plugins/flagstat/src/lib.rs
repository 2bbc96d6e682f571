//! The type `flagstat`: the report of `samtools flagstat` as a record of counts.

use std::io::BufRead;

use stevo_plugin::value::{Map, Value};
use stevo_plugin::{Converter, NoOptions, Result, Source};

struct Flagstat;

impl Converter for Flagstat {
    const NAME: &str = "flagstat";
    type Options = NoOptions;
    type Output = Map;

    /// Each line is `PASSED + FAILED what (detail)`. The record holds the sum, and the reads that
    /// failed quality control once, as `qc_failed`.
    fn read(report: Source, _: &NoOptions) -> Result<Map> {
        let mut record = Map::new();
        for line in report.lines() {
            let line = line?;
            let [passed, "+", failed, what] = line.splitn(4, ' ').collect::<Vec<_>>()[..] else {
                return Err(format!("{line:?} is no line of samtools flagstat").into());
            };
            let (passed, failed): (i64, i64) = (passed.parse()?, failed.parse()?);
            record.insert(field_name(what), Value::Int(passed + failed));
            record.entry("qc_failed".into()).or_insert(Value::Int(failed));
        }
        if record.contains_key("total") { Ok(record) } else { Err("the report has no total".into()) }
    }
}

/// `in total (QC-passed reads + …)` is `total`, and `primary mapped (75.00% : N/A)` is `primary_mapped`.
fn field_name(what: &str) -> String {
    let what = what.replace("(mapQ>=5)", "mapq5");
    what.split(" (").next().unwrap_or_default().trim_start_matches("in ").replace(' ', "_")
}

stevo_plugin::export!(Flagstat);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_report_becomes_counts() {
        let report =
            "3 + 1 in total (QC-passed reads + QC-failed reads)\n2 + 0 primary mapped (66.67% : N/A)\n";
        let record = Flagstat::read(Source::from_bytes(report), &NoOptions {}).unwrap();
        let counts = [("total", 4), ("qc_failed", 1), ("primary_mapped", 2)];
        assert_eq!(record, Map::from(counts.map(|(name, count)| (name.to_owned(), Value::Int(count)))));
    }

    #[test]
    fn other_text_is_refused() {
        for text in ["", "samtools: no such file\n"] {
            assert!(Flagstat::read(Source::from_bytes(text), &NoOptions {}).is_err());
        }
    }
}
