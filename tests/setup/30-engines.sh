# A registry to pull from, and a second engine. The registry's init script has its program's name.
# shellcheck shell=bash
debian_program docker-registry docker-registry &&
  ln -sf "$STEVO_TEST_TOOLS/debian/docker-registry/usr/bin/docker-registry" "$STEVO_TEST_TOOLS/bin/" &&
  conda_environment podman podman runc
