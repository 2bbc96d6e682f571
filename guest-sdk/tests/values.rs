//! The rules that read values from text.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::Value as Json;
use stevo_plugin::value::{DateTime, MAX_DEPTH, Origin, TimeDelta, Type, Value, parse_scalar};

#[test]
fn every_recorded_output_gives_its_right_value() {
    for line in include_str!("fixtures/outputs.jsonl").lines() {
        let case: Json = serde_json::from_str(line).unwrap();
        let ty = case["type"].as_str().unwrap().parse().unwrap();
        let right = &case["right"];
        match parse_scalar(&ty, case["text"].as_str().unwrap(), Origin::Output) {
            Err(_) => assert_eq!(right["error"], true, "{line}"),
            Ok(Value::TimeDelta(span)) => assert_eq!(*right, span.micros, "{line}"),
            Ok(Value::Float(number)) => {
                let right = right.as_str().map(|repr| repr.parse::<f64>().unwrap().to_string());
                assert_eq!(right, Some(number.to_string()), "{line}");
            }
            Ok(value) => assert_eq!(*right, serde_json::to_value(value).unwrap(), "{line}"),
        }
    }
}

#[test]
fn data_may_nest_to_the_limit_and_no_further() {
    let lists = |depth| [vec![0x91; depth], vec![0xc0]].concat();
    assert!(Value::from_msgpack(&lists(MAX_DEPTH)).is_ok());
    assert!(Value::from_msgpack(&lists(MAX_DEPTH + 1)).is_err());
}

/// Texts made of the parts of times and numbers, which get further into a parser than noise does.
fn near_misses() -> impl Strategy<Value = String> {
    let parts = "0 1 9 00 59 2024 9999 9223372036854775807 2024-01-02T 9999-12-31T23 - + : . , _ T W Z P PT D H M S \
                 h m s µs e é";
    let parts: Vec<_> = parts.split(' ').chain([" ", " days, "]).collect();
    prop::collection::vec(prop::sample::select(parts), 0..10).prop_map(|parts| parts.concat())
}

fn datetimes() -> impl Strategy<Value = DateTime> {
    let years_1_to_9999 = -62_135_596_800_000_000_i64..253_402_300_800_000_000;
    (years_1_to_9999, prop::option::of(-86_399..86_400)).prop_map(|(micros, offset)| DateTime {
        local: chrono::DateTime::from_timestamp_micros(micros).unwrap().naive_utc(),
        offset: offset.and_then(chrono::FixedOffset::east_opt),
    })
}

fn types() -> impl Strategy<Value = Type> {
    prop::sample::select(Type::SIMPLE.to_vec()).prop_recursive(4, 8, 1, |inner| {
        prop_oneof![
            inner.clone().prop_map(|ty| Type::List(ty.into())),
            inner.clone().prop_map(|ty| Type::Map(ty.into())),
            inner.prop_map(|ty| Type::Optional(ty.required().clone().into())),
        ]
    })
}

fn plain_data() -> impl Strategy<Value = Value> {
    let scalars = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::Bool),
        any::<i64>().prop_map(Value::Int),
        (1_u64 << 63..).prop_map(Value::UInt),
        any::<f64>().prop_map(Value::Float),
        any::<String>().prop_map(Value::Str),
    ];
    scalars.prop_recursive(3, 16, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::List),
            prop::collection::vec((any::<String>(), inner), 0..4)
                .prop_map(|pairs| Value::Map(pairs.into_iter().collect())),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_text_is_refused_or_gives_a_result_that_reads_back(text in near_misses()) {
        for ty in [Type::Int, Type::Float, Type::Bool, Type::DateTime, Type::TimeDelta] {
            if let Ok(value) = parse_scalar(&ty, &text, Origin::Output) {
                let result = serde_json::to_string(&value).unwrap();
                prop_assert_eq!(parse_scalar(&ty, result.trim_matches('"'), Origin::Input), Ok(value));
            }
        }
    }

    #[test]
    fn a_timedelta_reads_back_from_each_spelling(micros: i64, shift in 0..64) {
        let span = TimeDelta { micros: micros >> shift };
        for text in [span.to_string(), span.to_go_string(), span.to_python_string()] {
            prop_assert_eq!(TimeDelta::parse(&text), Some(span), "{}", text);
        }
    }

    #[test]
    fn a_datetime_reads_back(time in datetimes()) {
        prop_assert_eq!(DateTime::parse(&time.to_string()), Some(time));
    }

    #[test]
    fn a_type_reads_back_in_any_case(ty in types()) {
        prop_assert_eq!(ty.to_string().to_uppercase().parse(), Ok(ty));
    }

    #[test]
    fn plain_data_crosses_the_wire_unchanged(value in plain_data()) {
        prop_assert_eq!(Value::from_msgpack(&value.to_msgpack()).unwrap(), value);
    }

    #[test]
    fn data_that_is_cut_short_is_refused(value in plain_data(), cut: prop::sample::Index) {
        let data = value.to_msgpack();
        prop_assert!(Value::from_msgpack(&data[..cut.index(data.len())]).is_err());
    }
}
