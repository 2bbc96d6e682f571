use super::*;

fn entry(name: &str, ty: &str, value: Value) -> Entry {
    Entry { name: name.to_owned(), ty: ty.parse().unwrap(), value }
}

#[test]
fn values_come_back_as_their_text() {
    let awkward = Value::Str("it's $HOME\n# two".to_owned());
    let list = Value::List(vec![Value::Int(1), Value::Int(2)]);
    let entries = [
        entry("s", "str", awkward.clone()),
        entry("absent", "Optional[int]", Value::Null),
        entry("ns", "list[int]", list.clone()),
        entry("own", "pair", list.clone()),
    ];
    let document = Dotenv::encode(&entries, Purpose::Results).unwrap();
    let fields = entries.map(|Entry { name, ty, .. }| Field { name, ty });
    let values: Vec<_> = Dotenv::decode(&document, &fields).unwrap().into_values().collect();
    assert_eq!(values, [awkward, Value::Str("[1,2]".to_owned()), list]);
}

#[test]
fn comments_and_export_are_passed_over() {
    let values = Dotenv::decode(b"# made by hand\nexport n=3 # three\n", &[]).unwrap();
    assert_eq!(values, Map::from([("n".to_owned(), Value::Str("3".to_owned()))]));
}

#[test]
fn what_a_shell_would_misread_is_refused() {
    assert!(Dotenv::encode(&[entry("a-b", "int", Value::Int(1))], Purpose::Metadata).is_err());
    for document in ["a=1\na=2", "a=two words", "a='open"] {
        assert!(Dotenv::decode(document.as_bytes(), &[]).is_err(), "{document}");
    }
}
