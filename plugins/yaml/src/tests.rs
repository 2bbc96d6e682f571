use samples::formats::*;
use samples::{data, entry};

use super::*;

#[test]
fn metadata_is_a_clusters_byte_for_byte() {
    assert_eq!(encode::<Yaml>(&cluster_inputs(), Purpose::Metadata), CLUSTER_YAML);
}

#[test]
fn results_are_safe_for_yaml_1_1() {
    let entries = [entry("z", "list[str]", r#"["no", "1:30", "1_0", "1.2.3"]"#), entry("a", "float", "1e-7")];
    assert_eq!(
        encode::<Yaml>(&entries, Purpose::Results),
        "z:\n- \"no\"\n- \"1:30\"\n- \"1_0\"\n- 1.2.3\na: 1.0e-07\n"
    );
    assert_results_read_back::<Yaml>();
}

#[test]
fn the_declared_type_decides_how_a_scalar_is_read() {
    assert_eq!(
        decode::<Yaml>(
            "x: &v 3.10\ns: *v\nss: [007, no, True, ~]\nf: 1\nz: [007, 0x1F, no, '1', !!str 2, nan]\n"
        ),
        Ok(data(
            r#"{"x": 3.1, "s": "3.10", "ss": ["007", "no", "True", null], "f": 1.0, "z": [7, 31, "no", "1", "2", "nan"]}"#
        ))
    );
}

#[test]
fn merged_keys_give_way_to_a_mappings_own() {
    assert_eq!(
        decode::<Yaml>("a: &a {s: 1.0, n: 1}\nb: {n: 2, <<: [*a, {s: 0, m: 3}]}\n<<: *a\n"),
        Ok(data(r#"{"a": {"s": 1.0, "n": 1}, "b": {"s": 1.0, "n": 2, "m": 3}, "s": "1.0", "n": 1}"#))
    );
}

#[test]
fn an_empty_document_is_an_empty_map() {
    for document in ["", "# nothing\n", "---\n", "{}"] {
        assert_eq!(decode::<Yaml>(document), Ok(data("{}")));
    }
}

#[test]
fn faults_are_refused_with_their_place() {
    assert_reads_any_encoding::<Yaml>("é: |\n  two\n  lines\n");
    let levels: String =
        (1..20).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9))).collect();
    let many_keys: String = (0..20).map(|n| format!("k{n}: 1\n")).collect();
    assert_refused::<Yaml>(&[
        (&format!("{many_keys}k3: 2"), "line 21, column 1: the key \"k3\" is repeated"),
        ("é: 1\né: 2\n", "line 2, column 1: the key \"é\" is repeated"),
        ("# é\né: 18446744073709551616", "line 2, column 4: an integer has 64 bits"),
        ("a: 1e999", "a float has 64 bits"),
        ("a: 1\n---\na: 2\n", "line 2, column 1: a second document"),
        ("a: [1\nb: 2", "line 2"),
        ("a: !!binary eA==", "the tag `!!binary`"),
        ("[a]: 1", "a key must be text"),
        ("- 1", "expected a mapping"),
        ("a: &a [*a]", "inside its own anchor"),
        ("a: &a {<<: *a}", "inside its own anchor"),
        (&format!("a: {}", too_deep()), "100 deep at most"),
        (&format!("a0: &a0 x\n{levels}"), "aliases expand past the limit"),
    ]);
}
