use samples::entry;
use samples::renderers::{assert_cases, assert_check_refuses, render};
use stevo_plugin::Entry;

use super::*;

fn inputs() -> Vec<Entry> {
    vec![
        entry("word", "str", r#""it's""#),
        entry("text", "File", r#""/var/inputs/text/book.txt""#),
        entry("many", "list[File]", r#"["/a", "/b"]"#),
        entry("none", "Optional[File]", "null"),
        entry("rows", "csv", r#"[{"n": 1}]"#),
    ]
}

#[test]
fn every_recorded_case_renders_as_it_should() {
    assert_eq!(assert_cases::<Flyte>(|command| Some(command)), 55);
}

#[test]
fn filters_choose_the_kind_of_piece() {
    for (argument, expected) in [
        ("a{{{$inputs.word}}}", "a{<word=it's>}"),
        ("{{.inputs.word|quote}} {{ .inputs.word | raw }}", "«it's» it's"),
        ("{{.inputs.word | path}}", "<word=/var/inputs/word>"),
        ("{{.inputs.text | path}}", "<text=/var/inputs/text/book.txt>"),
        ("-i={{.inputs.many | path}}", "-i=[/a,/b]"),
        ("{{.inputs.many | path | quote}}", "«/a» «/b»"),
        ("{{.inputs.rows}} {{.inputs.rows | path}}", "<rows=[{'n': 1}]> <rows=/var/inputs/rows>"),
        ("{{.Outputs.o}} {{.OutputPrefix}}", "<o=/var/outputs/o> {{.OutputPrefix}}"),
    ] {
        assert_eq!(render::<Flyte>(&[argument], &inputs()).unwrap(), [expected]);
    }
}

#[test]
fn lists_and_dicts_are_written_as_python_does() {
    for (ty, json, expected) in [
        ("dict", r#"{"a": [true, null, 1e16, 2.0]}"#, "{'a': [True, None, 1e+16, 2.0]}"),
        (
            "list[str]",
            r#"["it's", "'\"\\", "e\u0301\n\u00a0\u200b"]"#,
            "[\"it's\", '\\'\"\\\\', 'e\u{301}\\n\\xa0\\u200b']",
        ),
        (
            "list[timedelta]",
            r#"["0s", "-1s"]"#,
            "[datetime.timedelta(0), datetime.timedelta(days=-1, seconds=86399)]",
        ),
        (
            "list[datetime]",
            r#"["2024-01-02", "2024-01-02T03:04:00.5Z"]"#,
            "[datetime.datetime(2024, 1, 2, 0, 0), \
             datetime.datetime(2024, 1, 2, 3, 4, 0, 500000, tzinfo=datetime.timezone.utc)]",
        ),
    ] {
        let rendered = render::<Flyte>(&["{{.inputs.x | raw}}"], &[entry("x", ty, json)]);
        assert_eq!(rendered.unwrap(), [expected]);
    }
}

#[test]
fn check_names_the_argument_and_the_way_out() {
    assert_check_refuses::<Flyte>(
        &inputs(),
        &[
            ("{{.inputs.wrod}}", "unknown input `wrod`; did you mean `word`?"),
            ("{{.outputs.x}}", "the outputs are `o`"),
            ("{{.inputs.word | qoute}}", "did you mean `quote`?"),
            ("{{.inputs.word | raw | quote}}", "is the last filter"),
            ("{{.inputs.text}}", "`/var/inputs/text` or `{{.inputs.text | path}}`"),
            ("{{.inputs.many | quote}}", "`/var/inputs/many`"),
        ],
    );
}

#[test]
fn a_null_is_refused() {
    let problem = render::<Flyte>(&["{{.inputs.none | path}}"], &inputs()).unwrap_err();
    assert!(problem.message.starts_with("input `none` holds a null"), "{problem:?}");
}
