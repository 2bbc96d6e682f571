use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value as Json, json};

use super::{Document, Syntax};
use crate::value::plain;

const SYNTAXES: [Syntax; 3] = [Syntax::Toml, Syntax::Yaml, Syntax::Json];

fn read(text: &str, syntax: Syntax) -> crate::Result<Json> {
    let document = Document::parse(text.to_owned(), "file".to_owned(), syntax)?;
    Ok(json!(plain(&document.root).map_err(|mismatch| document.error(mismatch))?))
}

fn data() -> impl Strategy<Value = Json> {
    let text = "[ -~é日\n\t]{0,8}";
    let scalars = prop_oneof![
        any::<bool>().prop_map(Json::from),
        any::<i64>().prop_map(Json::from),
        prop::num::f64::NORMAL.prop_map(Json::from),
        text.prop_map(Json::from),
    ];
    let values = scalars.prop_recursive(3, 16, 4, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Json::from),
            prop::collection::btree_map(text, inner, 0..4).prop_map(|map| json!(map)),
        ]
    });
    values.prop_map(|value| json!({"key": value}))
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), cases: 500, failure_persistence: None, ..Config::default() })]

    #[test]
    fn data_reads_the_same_in_every_syntax(data in data()) {
        let pretty = serde_json::to_string_pretty(&data).unwrap();
        prop_assert_eq!(&read(&pretty, Syntax::Json).unwrap(), &data);
        prop_assert_eq!(&read(&pretty, Syntax::Yaml).unwrap(), &data);
        prop_assert_eq!(&read(&toml::to_string(&data).unwrap(), Syntax::Toml).unwrap(), &data);
    }

    #[test]
    fn any_text_is_read_or_refused_at_a_place_in_it(
        parts in prop::collection::vec(prop::sample::select(vec![
            "a", "é", "日", "1", "-", "- ", ": ", " = ", "\n", "\r\n", "\r", "\t", " ", "  ", "[", "]", "{", "}", ",", "\"", "'",
            "\\", "#", "//", "&a ", "*a", "<<", "!!str ", "|", ">", "? ", "---", ".", "\0", "\u{feff}", "null", "\"a\"",
        ]), 0..16),
    ) {
        let text = parts.concat();
        for error in SYNTAXES.into_iter().filter_map(|syntax| read(&text, syntax).err()) {
            let place = error.location().unwrap();
            prop_assert!(place.line <= text.matches('\n').count() + 1 && place.text.get(place.span.clone()).is_some());
        }
    }
}

#[test]
fn deep_nesting_is_refused_before_it_fills_the_stack() {
    let lists = "[".repeat(100_000) + &"]".repeat(100_000);
    for (syntax, text) in [
        (Syntax::Json, lists.clone()),
        (Syntax::Yaml, lists.clone()),
        (Syntax::Yaml, "- ".repeat(100_000)),
        (Syntax::Toml, format!("a = {lists}")),
        (Syntax::Toml, format!("{}a = 1", "a.".repeat(100_000))),
    ] {
        assert!(read(&text, syntax).is_err());
    }
}

#[test]
fn a_character_that_looks_like_another_is_named() {
    for (syntax, text, hint) in [
        (
            Syntax::Toml,
            "'é' = 1\na =\u{a0}1",
            "this line has a no-break space (U+00A0) in column 4: type a plain space",
        ),
        (
            Syntax::Toml,
            "a = \u{201c}b\u{201d}",
            "this line has a curly quote (U+201C) in column 5: type a straight one",
        ),
        (
            Syntax::Yaml,
            "a:\u{2003}1\nb: 2",
            "the line above has an unusual space (U+2003) in column 3: type a plain space",
        ),
        (Syntax::Json, "{\u{200b}}", "this line has an invisible character (U+200B) in column 2: delete it"),
    ] {
        assert_eq!(read(text, syntax).unwrap_err().hints(), [hint]);
    }
    assert!(read("a = '\u{a0}'\n\nb = ", Syntax::Toml).unwrap_err().hints().is_empty());
}

#[test]
fn aliases_cannot_multiply_without_end() {
    let levels = (1..40).map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}]\n", level - 1));
    let error = read(&format!("a0: &a0 x\n{}", levels.collect::<String>()), Syntax::Yaml).unwrap_err();
    assert!(error.message().contains("aliases expand past"), "{error}");
}

#[test]
fn an_unquoted_word_means_what_its_own_syntax_says() {
    let yaml = read("[nan, Infinity, --1, 1_0, no, .inf, 0x10, -2, 1e3, True]", Syntax::Yaml).unwrap();
    assert_eq!(yaml, json!(["nan", "Infinity", "--1", "1_0", "no", "Infinity", 16, -2, 1e3, true]));
    let toml = read("a = [1_000, 0xff_ff, 1_0.5, -inf, 2024-01-02]", Syntax::Toml).unwrap();
    assert_eq!(toml, json!({"a": [1000, 65535, 10.5, "-Infinity", "2024-01-02"]}));
}

#[test]
fn a_merge_takes_each_key_from_the_first_table_that_has_it() {
    let read = read("a: &a {x: 1}\nb: &b {x: 2, y: 2, z: 2}\nc: {<<: [*a, *b], z: 3}", Syntax::Yaml);
    assert_eq!(read.unwrap()["c"], json!({"x": 1, "y": 2, "z": 3}));
}
