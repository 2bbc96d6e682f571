# The compiler for plugins that tests build.
# shellcheck shell=bash
source plugins/toolchain.sh && wasm_toolchain wasm32-unknown-unknown
