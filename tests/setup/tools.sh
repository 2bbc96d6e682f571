# Functions that install what tests and benchmarks need, under $STEVO_TEST_TOOLS where they can.
# shellcheck shell=bash

export STEVO_TEST_TOOLS=${STEVO_TEST_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/stevo-test}
mkdir -p "$STEVO_TEST_TOOLS/bin"
export PATH=$STEVO_TEST_TOOLS/bin:$PATH
# Flyte's SDK otherwise reports its use.
export DO_NOT_TRACK=1

# debian_packages NAME…: installs those that are missing. It needs root.
debian_packages() {
  local name missing=()
  for name; do
    dpkg-query -W -f '${Status}' "$name" 2>/dev/null | grep -q 'ok installed' || missing+=("$name")
  done
  [ ${#missing[@]} = 0 ] && return
  [ "$(id -u)" = 0 ] && apt-get update -qq &&
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# debian_program PACKAGE PROGRAM: puts one self-contained program on the PATH, without root and
# without starting the package's service.
debian_program() {
  [ -x "$STEVO_TEST_TOOLS/bin/$2" ] && return
  local folder=$STEVO_TEST_TOOLS/debian/$1
  mkdir -p "$folder" && (
    cd "$folder" || exit
    apt-get download -qq "$1" 2>/dev/null || { apt-get update -qq && apt-get download -qq "$1"; } || exit
    dpkg-deb -x ./*.deb . && rm ./*.deb
    ln -sf "$(find "$folder" -type f -path "*bin/$2" | head -n 1)" "$STEVO_TEST_TOOLS/bin/$2"
  )
}

# conda_environment NAME SPEC…: makes $STEVO_TEST_TOOLS/NAME from conda-forge.
conda_environment() {
  local folder=$STEVO_TEST_TOOLS/$1
  shift
  [ "$(cat "$folder/.specs" 2>/dev/null)" = "$*" ] && return
  rm -rf "$folder"
  micromamba create -y -q -p "$folder" -c conda-forge "$@" >/dev/null && echo "$*" >"$folder/.specs"
}

# python_environment NAME REQUIREMENT…: makes $STEVO_TEST_TOOLS/NAME from PyPI.
python_environment() {
  local folder=$STEVO_TEST_TOOLS/$1
  shift
  [ "$(cat "$folder/.specs" 2>/dev/null)" = "$*" ] && return
  rm -rf "$folder"
  python3 -m venv "$folder" && "$folder/bin/pip" install -q "$@" && echo "$*" >"$folder/.specs"
}
