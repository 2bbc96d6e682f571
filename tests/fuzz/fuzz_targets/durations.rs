//! A duration or a time that is read is written in ways that all read back the same.

#![no_main]

use stevo_plugin::value::{DateTime, Origin, TimeDelta, Type, Value, parse_scalar};

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Some(span) = TimeDelta::parse(text) {
        for written in [span.to_string(), span.to_go_string(), span.to_python_string()] {
            assert_eq!(TimeDelta::parse(&written), Some(span), "{written}");
        }
        // After days, a sign is theirs alone.
        if !text.starts_with(['-', '+']) && !text.contains(' ') {
            assert_eq!(TimeDelta::parse(&format!("-{text}")), Some(TimeDelta { micros: -span.micros }));
        }
    }
    if let Some(time) = DateTime::parse(text) {
        assert_eq!(DateTime::parse(&time.to_string()), Some(time));
        // An offset can take the first or the last day out of the years that have four digits.
        let in_utc = time.to_go_string();
        if !in_utc.starts_with("0000") && !in_utc.starts_with('+') {
            assert_eq!(DateTime::parse(&in_utc).map(DateTime::to_utc), Some(time.to_utc()));
        }
    }
    if let Ok(Value::TimeDelta(span)) = parse_scalar(&Type::TimeDelta, text, Origin::Input) {
        assert_eq!(parse_scalar(&Type::TimeDelta, text, Origin::Output), Ok(Value::TimeDelta(span)));
    }
});
