use super::*;

#[test]
fn occurrences_do_not_overlap() {
    assert_eq!(count(&b"aaaaa"[..], b"aa").unwrap(), 2);
}

#[test]
fn a_word_may_span_two_chunks() {
    assert_eq!(count("it's ".repeat(100_000).as_bytes(), b"it's").unwrap(), 100_000);
}
