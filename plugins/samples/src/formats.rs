//! What every format must do.

use stevo_plugin::value::{MAX_DEPTH, Map, Value};
use stevo_plugin::{Entry, Field, Format, Purpose};

use crate::{entry, fields};

/// What Flyte's own downloader made of [`cluster_inputs`].
pub const CLUSTER_JSON: &str = include_str!("../fixtures/inputs.json");
pub const CLUSTER_YAML: &str = include_str!("../fixtures/inputs.yaml");
/// Its entries are sorted by name.
pub const CLUSTER_PROTO: &[u8] = include_bytes!("../fixtures/inputs.pb");

pub fn cluster_inputs() -> Vec<Entry> {
    vec![
        entry("i", "int", "-42"),
        entry("i_big", "int", "9223372036854775807"),
        entry("f", "float", "1.5"),
        entry("f_whole", "float", "3.0"),
        entry("f_big", "float", "1e21"),
        entry("s", "str", r#""héllo <w> \"q\"\n""#),
        entry("s_empty", "str", r#""""#),
        entry("b", "bool", "false"),
        entry("when", "datetime", r#""2024-01-02T03:04:05.123456+02:00""#),
        entry("when_naive", "datetime", r#""2024-01-02T03:04:05""#),
        entry("span", "timedelta", r#""PT93784.5S""#),
        entry("one", "File", r#""/var/inputs/one""#),
        entry("tree", "Dir", r#""/var/inputs/tree""#),
        entry("many", "list[File]", r#"["/var/inputs/many/0", "/var/inputs/many/1", "/var/inputs/many/2"]"#),
        entry("ints", "list[int]", "[1, 2, 3]"),
        entry("empty", "list[int]", "[]"),
        entry("nested", "list[list[str]]", r#"[["a", "b"], ["c"]]"#),
        entry("counts", "dict[str,int]", r#"{"b": 2, "a": 1}"#),
        entry("untyped", "dict", r#"{"k": [1, "two"]}"#),
        entry("maybe", "Optional[int]", "7"),
        entry("nothing", "Optional[int]", "null"),
        entry("maybe_file", "Optional[File]", r#""/var/inputs/maybe_file""#),
    ]
}

/// Strings that some format gives a meaning to, alone or in pairs.
const AWKWARD: &[&str] = &[
    "",
    " ",
    "\n",
    "\r",
    "\t",
    "\0",
    "\u{7f}",
    "\u{85}",
    "\u{a0}",
    "\u{2028}",
    "\u{feff}",
    "🦀",
    "a",
    "no",
    "null",
    "~",
    "true",
    "007",
    "3.10",
    "1e3",
    "0x1F",
    "1:30",
    "2024-01-02",
    ".inf",
    "-",
    "---",
    "...",
    "?",
    ":",
    "#",
    "'",
    "'''",
    "\"",
    "\\",
    "[",
    "{",
    "*",
    "&",
    "!",
    "|",
    "%",
    "<<",
    "=",
];

fn awkward_results() -> Vec<Entry> {
    let pairs = AWKWARD.iter().flat_map(|first| AWKWARD.iter().map(move |second| format!("{first}{second}")));
    let lines = AWKWARD.iter().flat_map(|text| [format!("{text}\n{text}"), format!("a\n\n{text}\n")]);
    let strings: Map = (pairs.chain(lines).chain(["long ".repeat(300)]))
        .map(|text| (text.clone(), Value::List(vec![Value::Str(text)])))
        .collect();
    vec![
        Entry { value: Value::Map(strings), ..entry("strings", "dict", "{}") },
        entry("a.b-c", "list[float]", r#"["NaN", "Infinity", "-Infinity", -0.0, 5e-324, 1e-7, 1e16, 0.1]"#),
        entry("rows", "csv", r#"[{"z": 1.0, "a": {"b": {}}, "c": [[], [{"d": true}]]}, {}]"#),
        entry("least", "int", "-9223372036854775808"),
        entry("back", "list[timedelta]", r#"["-PT0.000001S", "-PT90.5S"]"#),
        entry("early", "datetime", r#""0001-01-02T00:00:00.000001+00:00""#),
        entry("last", "str", r#""two\nlines""#),
    ]
}

/// Asserts that results of every type decode to what was encoded, in the same order.
pub fn assert_results_read_back<F: Format>() {
    let entries = [cluster_inputs(), awkward_results()].concat();
    let document = F::encode(&entries, Purpose::Results).unwrap();
    let mut decoded = F::decode(&document, &fields(&entries)).unwrap();
    decoded.retain(|_, value| *value != Value::Null);
    let entries: Vec<_> = entries.into_iter().filter(|entry| entry.value != Value::Null).collect();
    assert!(decoded.keys().eq(entries.iter().map(|entry| &entry.name)));
    for (value, entry) in decoded.into_values().zip(entries) {
        // As text, so that NaN equals itself, -0.0 is not 0.0, and the order of keys counts.
        let (found, expected) = (format!("{:#?}", value.typed(&entry.ty)), format!("{:#?}", entry.value));
        let difference = found.lines().zip(expected.lines()).find(|(found, expected)| found != expected);
        assert_eq!(difference, None, "{}", entry.name);
    }
}

pub fn encode<F: Format>(entries: &[Entry], purpose: Purpose) -> String {
    String::from_utf8(F::encode(entries, purpose).unwrap()).unwrap()
}

/// Decodes a document in which `s`, `ss` and `f` are declared as `str`, `list[Optional[str]]` and `float`.
pub fn decode<F: Format>(document: impl AsRef<[u8]>) -> Result<Value, String> {
    let declared = [("s", "str"), ("ss", "list[Optional[str]]"), ("f", "float")];
    let fields = declared.map(|(name, ty)| Field { name: name.to_owned(), ty: ty.parse().unwrap() });
    F::decode(document.as_ref(), &fields).map(Value::Map).map_err(|error| error.to_string())
}

/// Asserts that each document is refused with a message that holds the text beside it.
pub fn assert_refused<F: Format>(cases: &[(&str, &str)]) {
    for (document, expected) in cases {
        let message = decode::<F>(document).expect_err(document);
        assert!(message.contains(expected), "{document:.80}: {message}");
    }
}

/// Asserts that a text format reads `document` alike however an editor saved it.
pub fn assert_reads_any_encoding<F: Format>(document: &str) {
    let expected = decode::<F>(document).unwrap();
    let windows = format!("\u{feff}{}", document.replace('\n', "\r\n"));
    let utf16 = |bytes: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(bytes).collect();
    for saved in [utf16(u16::to_le_bytes), utf16(u16::to_be_bytes), windows.clone().into_bytes()] {
        assert_eq!(decode::<F>(saved).as_ref(), Ok(&expected));
    }
    assert_eq!(
        decode::<F>(b"\n \xe9").unwrap_err(),
        "line 2, column 2: the text is not UTF-8; save it as UTF-8"
    );
}

/// Lists that nest one level deeper than a document allows, in the syntax that all text formats share.
pub fn too_deep() -> String {
    "[".repeat(MAX_DEPTH) + &"]".repeat(MAX_DEPTH)
}
