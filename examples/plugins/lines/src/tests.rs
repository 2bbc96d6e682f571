use super::*;

#[test]
fn line_ends_are_cut() {
    assert_eq!(Lines::read(Source::from_bytes("a\r\n\nb"), &NoOptions {}).unwrap(), ["a", "", "b"]);
}
