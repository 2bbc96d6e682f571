use samples::data;
use stevo_plugin::offer::{ConverterOffer, Exportable, Offer};
use stevo_plugin::{Converter, Given};

use super::delimited::{Csv, Tsv};
use super::jsonl::JsonLines;
use super::*;

/// Goes through the export, so that options are read and checked as for a task.
fn offer<C: Converter>() -> ConverterOffer {
    let Offer::Converter(offer) = C::OFFER else { unreachable!() };
    offer
}

fn read<C: Converter>(text: &str, options: &str) -> Result<Value, String> {
    let rows = (offer::<C>().read)(Source::from_bytes(text), &data(options).to_msgpack());
    rows.map(|rows| Value::from_msgpack(&rows).unwrap()).map_err(|error| error.to_string())
}

/// The rewritten file, if there is one.
fn stage<C: Converter>(input: Given, options: &str) -> Result<Option<String>, String> {
    let staged =
        (offer::<C>().stage)(input, &data(options).to_msgpack()).map_err(|error| error.to_string())?;
    assert_eq!(staged.value, None);
    Ok(staged.content.map(|content| String::from_utf8(content).unwrap()))
}

fn file(text: &str) -> Given {
    Given::Path(Source::from_bytes(text))
}

const TYPED: &str = r#"{"columns": {"n": "int", "x": "Optional[float]"}}"#;

#[test]
fn cells_stay_strings_unless_given_a_type() {
    assert_eq!(read::<Csv>("id,n\n007,1\n", "{}"), Ok(data(r#"[{"id": "007", "n": "1"}]"#)));
    let expected = Ok(data(r#"[{"id": "007", "n": 1, "x": 2.0}, {"id": "", "n": 2, "x": null}]"#));
    assert_eq!(read::<Csv>("id;n;x\n007; 1;2\n;2;\n", TYPED), expected);
    assert_eq!(read::<Tsv>("id\tn\tx\n007\t1\t2\n\t2\t\n", TYPED), expected);
    assert_eq!(
        read::<JsonLines>("{\"id\": \"007\", \"n\": \"1\", \"x\": 2}\n\n{\"id\": \"\", \"n\": 2}", TYPED),
        expected
    );
    assert_eq!(read::<Csv>("", TYPED), Ok(data("[]")));
}

#[test]
fn a_file_may_have_another_delimiter_and_no_header() {
    let options = r#"{"delimiter": "|", "header": ["id", "n"], "columns": {"n": "int"}}"#;
    assert_eq!(read::<Csv>("a,b|1\n", options), Ok(data(r#"[{"id": "a,b", "n": 1}]"#)));
    assert_eq!(stage::<Csv>(file("a|1\r\n"), options), Ok(Some("a|1\n".to_owned())));
}

#[test]
fn a_blank_row_that_may_be_a_row_of_nulls_is_neither_dropped_nor_kept_unasked() {
    for (text, columns, nulls, filled) in [
        ("n\n\n1\n", r#""n": "Optional[int]""#, r#"{"n": null}"#, r#"{"n": 1}"#),
        (
            "n,s\n,\n\n1,a\n",
            r#""n": "Optional[int]", "s": "Optional[str]""#,
            r#"{"n": null, "s": null}"#,
            r#"{"n": 1, "s": "a"}"#,
        ),
    ] {
        let with = |option: &str| read::<Csv>(text, &format!(r#"{{"columns": {{{columns}}}{option}}}"#));
        assert!(with("").unwrap_err().starts_with("line 2: this is a gap or a row of nulls"));
        assert_eq!(with(r#", "keep_blank_rows": true"#), Ok(data(&format!("[{nulls}, {filled}]"))));
        assert_eq!(with(r#", "keep_blank_rows": false"#), Ok(data(&format!("[{filled}]"))));
    }
    assert_eq!(read::<Csv>("n,x\n,\n1,\n", TYPED), Ok(data(r#"[{"n": 1, "x": null}]"#)));
}

#[test]
fn faults_name_the_line_and_the_column() {
    for (result, expected) in [
        (read::<Csv>("n,x\n1,\nn/a,\n", TYPED), "line 3: column `n` is of type int, but holds \"n/a\""),
        (read::<Csv>("n,x\n,1\n", TYPED), "line 2: column `n` has no value"),
        (read::<Csv>("N,x\n1,1\n", TYPED), "unknown column `n`; did you mean `N`?"),
        (read::<JsonLines>("{\"n\": 1}\n{\"n\": 1.5}\n", TYPED), "line 2: column `n` is of type int"),
        (read::<JsonLines>("{}\n\n[1]\n", "{}"), "line 3, column 1: expected an object"),
        (read::<Csv>("", r#"{"columns": {"n": "File"}}"#), "column `n` cannot be `File`"),
        (read::<Csv>("", r#"{"delimiter": "ab"}"#), "the delimiter is one ASCII character"),
        (read::<Csv>("", r#"{"header": ["a", "a"]}"#), "`header` lists"),
        (read::<JsonLines>("", r#"{"delimiter": ","}"#), "wrong options: unknown field `delimiter`"),
    ] {
        assert!(result.as_ref().is_err_and(|message| message.starts_with(expected)), "{result:?}");
    }
}

#[test]
fn an_input_is_rewritten_only_if_it_is_untidy() {
    assert_eq!(stage::<Csv>(file("a,b\n1,2\n"), "{}"), Ok(None));
    assert_eq!(stage::<JsonLines>(file("{\"a\":1}\n"), "{}"), Ok(None));
    assert_eq!(stage::<Csv>(file("a;b\n1,5;2\n"), "{}").unwrap().unwrap(), "a,b\n\"1,5\",2\n");
    assert_eq!(stage::<Tsv>(file("\u{feff}a\tb\r\n5\"\t2\r\n"), "{}").unwrap().unwrap(), "a\tb\n5\"\t2\n");
    assert_eq!(stage::<JsonLines>(file("{\"a\":1.10}\r\n\r\n"), "{}").unwrap().unwrap(), "{\"a\":1.10}\n");
    assert!(stage::<Csv>(file("n,x\nten,\n"), TYPED).is_err());
}

#[test]
fn a_list_of_objects_becomes_a_file() {
    let rows = || Given::Value(data(r#"[{"n": 1, "s": "a\"b"}, {"x": 0.5, "n": 2}]"#));
    assert_eq!(stage::<Csv>(rows(), TYPED).unwrap().unwrap(), "n,s,x\n1,\"a\"\"b\",\n2,,0.5\n");
    assert_eq!(
        stage::<JsonLines>(rows(), "{}").unwrap().unwrap(),
        "{\"n\": 1, \"s\": \"a\\\"b\"}\n{\"x\": 0.5, \"n\": 2}\n"
    );
    assert_eq!(stage::<Tsv>(Given::Value(data("[]")), TYPED).unwrap().unwrap(), "n\tx\n");
    for (json, expected) in
        [("[1]", "row 1 is not an object"), (r#"[{"n": 1}, {"n": []}]"#, "row 2: column `n`")]
    {
        assert!(stage::<Csv>(Given::Value(data(json)), TYPED).unwrap_err().starts_with(expected));
    }
}
