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

# environment NAME MAKE SPEC…: calls MAKE FOLDER SPEC…, unless the folder was made from these
# specs. Two checkouts may ask at once.
environment() (
  local folder=$STEVO_TEST_TOOLS/$1 make=$2
  shift 2
  exec 9>"$folder.lock"
  if command -v flock >/dev/null; then flock 9; fi
  [ "$(cat "$folder/.specs" 2>/dev/null)" = "$*" ] && return
  rm -rf "$folder"
  "$make" "$folder" "$@" && echo "$*" >"$folder/.specs"
)

has_micromamba() { command -v micromamba >/dev/null; }
from_conda_forge() { has_micromamba && micromamba create -y -q -p "$1" -c conda-forge "${@:2}" >/dev/null; }
from_pypi() { python3 -m venv "$1" && "$1/bin/pip" install -q "${@:2}"; }

# Each takes NAME SPEC…, and makes $STEVO_TEST_TOOLS/NAME.
conda_environment() { environment "$1" from_conda_forge "${@:2}"; }
python_environment() { environment "$1" from_pypi "${@:2}"; }
