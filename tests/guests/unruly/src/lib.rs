//! A plugin for `wasm32-wasip2` whose offers each misbehave in one way, for tests of the sandbox.
//!
//! The types that reach for something outside fail with the reason when they are kept from it, and
//! succeed when they get it.

use std::hint::black_box;
use std::io::{self, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::time::Duration;
use std::{env, fs, thread};

use serde::Deserialize;
use stevo_plugin::value::{Map, Value};
use stevo_plugin::{
    Argument, Converter, Entry, Field, Format, IntoData, Problem, Purpose, Renderer, Result, Source,
    Template, log,
};

const MIB: usize = 1 << 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Options {
    path: Option<String>,
    port: Option<u16>,
    /// How much to allocate, print or return.
    mib: Option<usize>,
    depth: Option<usize>,
}

/// Bytes that go to the host as they are, MessagePack or not.
struct Unchecked(Vec<u8>);

impl IntoData for Unchecked {
    fn into_data(self) -> Result<Vec<u8>> {
        Ok(self.0)
    }
}

/// Defines a converter for each `read`, and exports them all.
macro_rules! plugin {
    ($($converter:ident $name:literal ($source:pat, $options:pat) -> $output:ty $read:block)*) => {
        $(
            struct $converter;

            impl Converter for $converter {
                const NAME: &str = $name;
                type Options = Options;
                type Output = $output;

                fn read($source: Source, $options: &Options) -> Result<$output> $read
            }
        )*
        stevo_plugin::export!($($converter,)* PanickingFormat, PanickingRenderer);
    };
}

plugin! {
    Behaved "behaved" (source, _) -> String {
        log("reading politely");
        Ok(io::read_to_string(source)?)
    }
    Tree "tree" (source, _) -> Value {
        tree(source)
    }
    Refuse "refuse" (_, _) -> () {
        log("about to refuse");
        Err("refused on purpose".into())
    }
    Spin "spin" (_, _) -> () {
        loop {
            black_box(());
        }
    }
    Sleep "sleep" (_, _) -> () {
        thread::sleep(Duration::from_secs(3600));
        Ok(())
    }
    Allocate "allocate" (_, options) -> usize {
        let mut blocks = Vec::new();
        while options.mib != Some(blocks.len()) {
            blocks.push(black_box(vec![1_u8; MIB]));
        }
        Ok(blocks.len())
    }
    Recurse "recurse" (_, _) -> u64 {
        Ok(recurse(0))
    }
    Panic "panic" (_, _) -> () {
        panic!("the converter panicked on purpose")
    }
    Flood "flood" (_, options) -> () {
        let line = "x".repeat(1024);
        for _ in 0..options.mib.map_or(u64::MAX, |mib| mib as u64 * 1024) {
            log(&line);
            // A stream that the host has closed must not end the flood.
            let _ = writeln!(io::stderr(), "{line}");
        }
        Ok(())
    }
    Huge "huge" (_, options) -> Unchecked {
        // A list of nulls takes a byte for each here, and dozens in the host.
        let length = options.mib.unwrap_or(100) * MIB;
        let mut data = vec![0xc0; 5 + length];
        data[0] = 0xdd;
        data[1..5].copy_from_slice(&u32::try_from(length)?.to_be_bytes());
        Ok(Unchecked(data))
    }
    Deep "deep" (_, options) -> Unchecked {
        // Lists of one item, around a null.
        Ok(Unchecked([vec![0x91; options.depth.unwrap_or(1_000_000)], vec![0xc0]].concat()))
    }
    Malformed "malformed" (_, _) -> Unchecked {
        // A list that announces four billion items and has none.
        Ok(Unchecked(vec![0xdd, 0xff, 0xff, 0xff, 0xff]))
    }
    ReadFile "read-file" (_, options) -> String {
        Ok(fs::read_to_string(options.path.as_ref().ok_or("give the option `path`")?)?)
    }
    WriteFile "write-file" (_, options) -> () {
        Ok(fs::write(options.path.as_ref().ok_or("give the option `path`")?, "written by a plugin")?)
    }
    OpenEntry "open-entry" (source, options) -> Value {
        tree(source.open(options.path.as_ref().ok_or("give the option `path`")?)?)
    }
    Connect "connect" (_, options) -> () {
        TcpStream::connect((Ipv4Addr::LOCALHOST, options.port.ok_or("give the option `port`")?))?;
        Ok(())
    }
    Environment "environment" (_, _) -> Vec<(String, String)> {
        Ok(env::vars().collect())
    }
}

/// A file as its text, and a folder as a map of its entries.
fn tree(source: Source) -> Result<Value> {
    if !source.is_folder() {
        return Ok(Value::Str(io::read_to_string(source)?));
    }
    let entries = source.entries()?.into_iter().map(|name| Ok((name.clone(), tree(source.open(&name)?)?)));
    entries.collect::<Result<_>>().map(Value::Map)
}

fn recurse(depth: u64) -> u64 {
    // Called through a pointer, so that the compiler cannot turn it into a loop.
    black_box(recurse as fn(u64) -> u64)(depth + 1) + 1
}

struct PanickingFormat;

impl Format for PanickingFormat {
    const NAME: &str = "panic";

    fn encode(_: &[Entry], _: Purpose) -> Result<Vec<u8>> {
        panic!("the format panicked on purpose")
    }

    fn decode(_: &[u8], _: &[Field]) -> Result<Map> {
        panic!("the format panicked on purpose")
    }
}

struct PanickingRenderer;

impl Renderer for PanickingRenderer {
    const NAME: &str = "panic";

    fn render(_: &Template, _: &[Value]) -> Result<Vec<Argument>, Problem> {
        panic!("the renderer panicked on purpose")
    }
}
