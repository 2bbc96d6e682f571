use samples::formats::*;
use samples::{data, entry};

use super::*;

#[test]
fn results_keep_their_order_and_leave_out_a_null() {
    let entries =
        [entry("z", "dict", r#"{"k": 1}"#), entry("gone", "Optional[int]", "null"), entry("a.b", "int", "2")];
    assert_eq!(encode::<Toml>(&entries, Purpose::Results), "z = { k = 1 }\n\"a.b\" = 2\n");
    assert_results_read_back::<Toml>();
}

#[test]
fn what_toml_cannot_hold_is_refused_by_name() {
    for json in ["[null]", "18446744073709551615", &("[".repeat(90) + &"]".repeat(90))] {
        let error = Toml::encode(&[entry("x", "custom", json)], Purpose::Results).unwrap_err();
        assert!(error.to_string().starts_with("TOML cannot hold `x`"), "{error}");
    }
}

#[test]
fn the_declared_type_decides_how_a_scalar_is_read() {
    assert_eq!(
        decode::<Toml>(
            "s = 3.10\nss = [true, 0x1F]\nf = 1_000\n[t]\nn = [0x1F, +1_0, 1e1]\nd = 2024-01-02 03:04:05Z"
        ),
        Ok(data(
            r#"{"s": "3.10", "ss": ["true", "0x1F"], "f": 1000.0, "t": {"n": [31, 10, 10.0], "d": "2024-01-02 03:04:05Z"}}"#
        ))
    );
    assert_eq!(decode::<Toml>("s = '''a\r\nb'''\r\n"), Ok(data(r#"{"s": "a\nb"}"#)));
    assert_eq!(decode::<Toml>(""), Ok(data("{}")));
}

#[test]
fn faults_are_refused_with_their_place() {
    assert_reads_any_encoding::<Toml>("a = 'é'\nb = 2\n");
    assert_refused::<Toml>(&[
        ("a = 1\na = 2", "line 2, column 1: duplicate key"),
        ("a = 18446744073709551616", "line 1, column 5: an integer has 64 bits"),
        ("a = 1e999", "a float has 64 bits"),
        ("a = word", "line 1, column 5"),
        (&format!("a = {}", too_deep()), "line 1"),
    ]);
}
