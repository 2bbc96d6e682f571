//! Makes a component of whatever kind of `.wasm` a compiler gave.

use std::borrow::Cow;

use wasi_preview1_component_adapter_provider as adapters;
use wasmparser::{Chunk, Parser, Payload};
use wit_component::ComponentEncoder;

use super::exit_code;

/// Raise this when the same file gives another component, so that code compiled before is not used.
pub(super) const VERSION: u32 = 2;

/// The error says what the file is instead.
pub(super) fn as_component(bytes: &[u8]) -> Result<Cow<'_, [u8]>, String> {
    if bytes.is_empty() || !b"\0asm".starts_with(&bytes[..bytes.len().min(4)]) {
        return Err("it is not a WebAssembly file".to_owned());
    }
    if is_truncated(bytes) {
        return Err("it is truncated: the file ends in the middle of a section".to_owned());
    }
    if Parser::is_component(bytes) {
        return Ok(bytes.into());
    }
    let (adapter, redirected) = match has_start(bytes) {
        true => (adapters::WASI_SNAPSHOT_PREVIEW1_COMMAND_ADAPTER, exit_code::redirect(bytes)),
        false => (adapters::WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER, None),
    };
    let module = redirected.as_deref().unwrap_or(bytes);
    let component = (ComponentEncoder::default().validate(true).module(module)).and_then(|encoder| {
        encoder.adapter(adapters::WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, adapter)?.encode()
    });
    component.map(Cow::Owned).map_err(|error| {
        format!("it is a WebAssembly module, but no stevo plugin or WASI command: {}", error.root_cause())
    })
}

fn is_truncated(mut bytes: &[u8]) -> bool {
    let mut parser = Parser::new(0);
    loop {
        let (consumed, skipped) = match parser.parse(bytes, false) {
            Ok(Chunk::NeedMoreData(_)) => return true,
            Ok(Chunk::Parsed { consumed, payload }) => match payload {
                Payload::ModuleSection { unchecked_range, .. }
                | Payload::ComponentSection { unchecked_range, .. } => (consumed, unchecked_range.len()),
                _ => (consumed, 0),
            },
            Err(_) => return false,
        };
        match bytes.get(consumed + skipped..) {
            Some([]) => return false,
            Some(rest) => bytes = rest,
            None => return true,
        }
    }
}

fn has_start(module: &[u8]) -> bool {
    Parser::new(0).parse_all(module).map_while(Result::ok).any(|payload| match payload {
        Payload::ExportSection(exports) => {
            exports.into_iter().flatten().any(|export| export.name == "_start")
        }
        _ => false,
    })
}
