# A registry to pull from, and a second engine.
# shellcheck shell=bash
debian_program docker-registry docker-registry &&
  conda_environment podman podman runc
