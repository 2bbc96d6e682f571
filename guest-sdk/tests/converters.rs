//! What a converter's author is given.

use std::io::{self, Read, Seek, SeekFrom};

use stevo_plugin::value::Value;
use stevo_plugin::{Converter, Given, IntoData, ListWriter, NoOptions, Result, Source, Staged};

struct Number;

impl Converter for Number {
    const NAME: &str = "number";
    type Options = NoOptions;
    type Output = i64;

    fn read(output: Source, _: &NoOptions) -> Result<i64> {
        Ok(io::read_to_string(output)?.parse()?)
    }
}

stevo_plugin::export!(Number);

#[test]
fn by_default_an_input_is_checked_by_reading_and_staged_unchanged() {
    let stage = |input| Number::stage(input, &NoOptions {}).ok();
    assert_eq!(stage(Given::Path(Source::from_bytes("7"))), Some(Staged::default()));
    assert_eq!(stage(Given::Path(Source::from_bytes("seven"))), None);
    assert_eq!(stage(Given::Value(Value::Int(7))), None);
}

#[test]
fn a_source_reads_and_seeks_across_chunks() -> Result<()> {
    let bytes: Vec<u8> = (0..=250).cycle().take(1_000_000).collect();
    let mut source = Source::from_bytes(bytes.clone());
    source.read_exact(&mut [0; 3])?;
    assert_eq!(source.seek(SeekFrom::Current(2))?, 5);
    let mut rest = Vec::new();
    source.read_to_end(&mut rest)?;
    assert!(rest == bytes[5..]);
    assert_eq!(source.seek(SeekFrom::End(-1))?, 999_999);
    assert!(source.seek(SeekFrom::Current(-1_000_000)).is_err());
    Ok(())
}

#[test]
fn a_folder_opens_its_entries_and_nothing_else() -> Result<()> {
    let mut folder = Source::from_path(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures"))?;
    assert_eq!(folder.entries()?, ["outputs.jsonl"]);
    assert_eq!(io::read_to_string(folder.open("outputs.jsonl")?)?, include_str!("fixtures/outputs.jsonl"));
    assert!(folder.open("..").is_err() && folder.open("../values.rs").is_err());
    assert!(folder.read(&mut [0]).is_err());
    Ok(())
}

#[test]
fn a_list_writer_gives_its_items_in_order() -> Result<()> {
    let mut list = ListWriter::default();
    list.push(&1)?;
    list.push(&"two")?;
    let expected = Value::List(vec![Value::Int(1), Value::Str("two".to_owned())]);
    assert_eq!(Value::from_msgpack(&list.into_data()?)?, expected);
    Ok(())
}
