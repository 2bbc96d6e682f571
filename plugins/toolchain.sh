# shellcheck shell=bash
# Source this file, then call `wasm_toolchain TARGET…`. Afterwards cargo can build for each target.

# conda-forge's compiler and standard libraries must be of one version.
readonly CONDA_RUST_VERSION=1.96.0

has_wasm_target() {
    local libraries
    libraries=$("${RUSTC:-rustc}" --print target-libdir --target "$1" 2>/dev/null) &&
        compgen -G "$libraries/libstd-*.rlib" >/dev/null
}

# Installs a second compiler in the user's cache folder and points RUSTC at it.
wasm_toolchain_from_conda() {
    local prefix=${XDG_CACHE_HOME:-$HOME/.cache}/stevo-build/rust-$CONDA_RUST_VERSION
    local host target action=create packages=()
    host=$(rustc --print host-tuple)
    export RUSTC=$prefix/bin/rustc
    for target in "$host" "$@"; do
        has_wasm_target "$target" || packages+=("rust-std-$target=$CONDA_RUST_VERSION")
    done
    ((${#packages[@]})) || return 0
    [[ -d $prefix/conda-meta ]] && action=install
    command -v micromamba >/dev/null &&
        micromamba "$action" --quiet --yes --no-deps --prefix "$prefix" --override-channels \
            --channel conda-forge "rust=$CONDA_RUST_VERSION" "${packages[@]}" >&2
}

wasm_toolchain() {
    local target missing=()
    for target in "$@"; do
        has_wasm_target "$target" || missing+=("$target")
    done
    ((${#missing[@]})) || return 0
    if command -v rustup >/dev/null && rustup target add "${missing[@]}" >&2; then
        return 0
    fi
    # In a subshell first, so that a failure leaves RUSTC as it was.
    if (wasm_toolchain_from_conda "$@"); then
        wasm_toolchain_from_conda "$@"
    else
        echo "error: neither rustup nor conda-forge (micromamba) gave the Rust target ${missing[*]}" >&2
        echo "hint: install rustup, then run: rustup target add ${missing[*]}" >&2
        return 1
    fi
}
