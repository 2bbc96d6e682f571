//! Sizes past which input is refused. `docs/limits.md` states each.

pub(crate) const TASK_FILE_BYTES: u64 = 4 << 20;
/// An `--inputs` file, an `outputs.<ext>` document, one line of a sheet, or an output read as a value.
pub(crate) const VALUE_BYTES: u64 = 64 << 20;
/// Linux's limit for one argument, with its closing NUL.
pub(crate) const ARGUMENT_BYTES: usize = (128 << 10) - 1;
/// Linux's usual limit for all arguments and variables together.
pub(crate) const COMMAND_BYTES: usize = 2 << 20;
/// An output's `glob`, or a line of a `.dockerignore`. No path is longer.
pub(crate) const GLOB_BYTES: usize = 4096;
/// Files and folders in one input or output.
pub(crate) const TREE_ENTRIES: usize = 2_000_000;
pub(crate) const TREE_DEPTH: usize = 200;
pub(crate) const WASM_BYTES: u64 = 256 << 20;
/// Values in what a plugin returns, where one byte can stand for a value that takes seventy here.
pub(crate) const REPLY_VALUES: usize = 30_000_000;
pub(crate) const SECRET_BYTES: u64 = 1 << 20;
/// A sheet that is one JSON array, which cannot be read a row at a time.
pub(crate) const JSON_SHEET_BYTES: u64 = 256 << 20;
/// A sheet in YAML, which is held as a tree.
pub(crate) const YAML_SHEET_BYTES: u64 = 16 << 20;
/// An `.xlsx` or `.ods` sheet once it is unpacked.
pub(crate) const WORKBOOK_BYTES: u64 = 256 << 20;
