use samples::formats::*;
use samples::{data, entry};

use super::*;

#[test]
fn metadata_is_a_clusters_byte_for_byte() {
    assert_eq!(encode::<Json>(&cluster_inputs(), Purpose::Metadata), CLUSTER_JSON);
    let floats = [entry("x", "list[float]", r#"["NaN", 1e-7, 0.000001]"#)];
    assert_eq!(encode::<Json>(&floats, Purpose::Metadata), r#"{"x":["NaN",1e-7,0.000001]}"#);
}

#[test]
fn a_timedelta_beyond_a_clusters_range_is_refused_by_name() {
    let error = Json::encode(&[entry("age", "timedelta", r#""P200000D""#)], Purpose::Metadata).unwrap_err();
    assert!(error.to_string().starts_with("`age` holds a timedelta"));
}

#[test]
fn results_are_one_line_in_declared_order() {
    let entries = [entry("hits", "int", "12"), entry("b", "list[float]", r#"[1.0, "-inf"]"#)];
    assert_eq!(encode::<Json>(&entries, Purpose::Results), "{\"hits\": 12, \"b\": [1.0, \"-Infinity\"]}\n");
    assert_results_read_back::<Json>();
}

#[test]
fn the_declared_type_decides_how_a_number_is_read() {
    assert_eq!(
        decode::<Json>(r#"{"s": 3.10, "ss": [true, null, 1E3], "f": 100000000000000000000, "x": 3.10}"#),
        Ok(data(r#"{"s": "3.10", "ss": ["true", null, "1E3"], "f": 1e20, "x": 3.1}"#))
    );
}

#[test]
fn pythons_bare_non_finite_floats_are_read() {
    let values = Json::decode(br#"{"x": [NaN, Infinity, -Infinity]}"#, &[]).unwrap();
    assert_eq!(format!("{:?}", values["x"]), "List([Float(NaN), Float(inf), Float(-inf)])");
}

#[test]
fn faults_are_refused_with_their_place() {
    assert_reads_any_encoding::<Json>("{\n\"é\": 1\n}\n");
    assert_refused::<Json>(&[
        ("{\"a\": 1,\n \"a\": 2}", "line 2, column 7: the key \"a\" is repeated"),
        (r#"{"é": 18446744073709551616}"#, "line 1, column 7: an integer has 64 bits"),
        (r#"{"a": 1e999}"#, "a float has 64 bits"),
        (r#"{"a": 1,}"#, "line 1, column 9: trailing comma"),
        (r#"{"a": x}"#, "line 1, column 7"),
        ("// batch 1\n{}", "line 1, column 1: JSON has no comments"),
        ("{\"a\": 1, /* b */}", "line 1, column 10: JSON has no comments"),
        ("{\"a\": 1 # b\n}", "line 1, column 9: JSON has no comments"),
        ("{\"a\":\u{a0}1}", "this line has a no-break space (U+00A0) in column 6"),
        ("{} {}", "trailing characters"),
        ("[1]", "expected an object"),
        ("", "expected an object"),
        (&format!(r#"{{"a": {}}}"#, too_deep()), "100 deep at most"),
    ]);
}
