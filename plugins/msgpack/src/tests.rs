use samples::formats::*;

use super::*;

#[test]
fn results_read_back() {
    assert_results_read_back::<MessagePack>();
}

#[test]
fn anything_but_one_map_is_refused() {
    for (document, expected) in [
        (&b"\x91\x01"[..], "expected a map"),
        (b"\x82\xa1a\x01\xa1a\x02", "repeated"),
        (b"\x80\x80", "bytes follow"),
        (b"\x81\xa1a", "wrong MessagePack"),
    ] {
        assert!(decode::<MessagePack>(document).unwrap_err().contains(expected), "{expected}");
    }
}
