# strace kills stevo at a chosen system call, and shows the order of its writes.
# shellcheck shell=bash
command -v strace >/dev/null || debian_packages strace
