//! Keeps the exit code of a command for WASI 0.1. The adapter to WASI 0.2 would turn every failure
//! into 1, so the module's `proc_exit` is linked to the host directly.

use wasmparser::{Parser, Payload};
use wasmtime::component::Linker;
use wasmtime_wasi::I32Exit;
use wit_component::{StringEncoding, embed_component_metadata};

/// An import's two names as a module spells them, each after its length. Both imports have the same
/// size, so one can overwrite the other in place.
const WASI_IMPORT: &[u8; 33] = b"\x16wasi_snapshot_preview1\x09proc_exit";
const HOST_IMPORT: &[u8; 33] = b"\x16stevo:preview1/process\x09proc-exit";
const HOST_WIT: &str = "package stevo:preview1;
    interface process { proc-exit: func(code: s32); }
    world command { import process; }";

/// `module` with its `proc_exit` imported from the host, unless it has none.
pub(super) fn redirect(module: &[u8]) -> Option<Vec<u8>> {
    let imports =
        Parser::new(0).parse_all(module).map_while(Result::ok).find_map(|payload| match payload {
            Payload::ImportSection(imports) => Some(imports.range()),
            _ => None,
        })?;
    let start = imports.start + memchr::memmem::find(&module[imports], WASI_IMPORT)?;
    let mut module = module.to_vec();
    module[start..][..HOST_IMPORT.len()].copy_from_slice(HOST_IMPORT);

    let mut wit = wit_parser::Resolve::default();
    let package = wit.push_str("preview1.wit", HOST_WIT).expect("the text is fixed and valid");
    let world = wit.select_world(&[package], None).expect("it has one world");
    embed_component_metadata(&mut module, &wit, world, StringEncoding::UTF8).expect("the world is valid");
    Some(module)
}

pub(super) fn link<T>(linker: &mut Linker<T>) -> wasmtime::Result<()> {
    let mut process = linker.instance("stevo:preview1/process")?;
    process.func_wrap("proc-exit", |_, (code,): (i32,)| Err::<(), _>(I32Exit(code).into()))
}
