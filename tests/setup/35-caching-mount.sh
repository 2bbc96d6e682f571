# A file system that caches names and attributes, as a virtual machine's shared folder does.
# shellcheck shell=bash
build_passthrough() {
  mkdir -p "$1/bin" && cd "$1" || return
  apt-get download -qq "$2" 2>/dev/null || { apt-get update -qq && apt-get download -qq "$2"; } || return
  dpkg-deb -x ./*.deb . &&
    cc -I usr/include/fuse3 -o bin/passthrough_ll usr/share/doc/libfuse3-dev/examples/passthrough_ll.c \
      usr/lib/*/libfuse3.a -lpthread -ldl
}
environment caching-mount build_passthrough libfuse3-dev
