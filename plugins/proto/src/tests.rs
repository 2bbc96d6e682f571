use samples::entry;
use samples::formats::*;
use stevo_plugin::value::Value;

use super::*;

#[test]
fn metadata_is_a_clusters() {
    // The order of a protobuf map means nothing, and the fixture's is sorted.
    let mut entries = cluster_inputs();
    entries.sort_by(|a, b| a.name.cmp(&b.name));
    for entry in &mut entries {
        if let Value::Map(map) = &mut entry.value {
            map.sort_keys();
        }
    }
    let document = Proto::encode(&entries, Purpose::Metadata).unwrap();
    assert_eq!(document.escape_ascii().to_string(), CLUSTER_PROTO.escape_ascii().to_string());
}

#[test]
fn results_read_back() {
    assert_results_read_back::<Proto>();
}

#[test]
fn a_result_too_deep_to_read_back_is_refused_by_name() {
    let ty = "list[".repeat(60) + "int" + &"]".repeat(60);
    let deep = entry("x", &ty, &("[".repeat(60) + &"]".repeat(60)));
    assert!(Proto::encode(&[deep], Purpose::Results).unwrap_err().to_string().starts_with("`x` nests"));
}

#[test]
fn a_wrong_document_is_refused() {
    assert!(decode::<Proto>(CLUSTER_PROTO.repeat(2)).unwrap_err().contains("\"b\" is repeated"));
    assert!(decode::<Proto>(&CLUSTER_PROTO[..20]).unwrap_err().contains("not Flyte's LiteralMap"));
}
