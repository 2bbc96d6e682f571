# busybox makes the test image. With zsh, it is also one of the shells that quoting is tried in.
# shellcheck shell=bash
debian_program busybox-static busybox && { command -v zsh >/dev/null || debian_packages zsh; }
