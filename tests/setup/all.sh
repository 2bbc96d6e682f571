# Installs all that tests and benchmarks need. Source it from the repository's root.
# shellcheck shell=bash
source tests/setup/tools.sh
has_micromamba || echo "warning: install micromamba, which fetches Podman, Kubernetes and MinIO for their tests" >&2
for setup in tests/setup/[0-9]*.sh; do
  # shellcheck source=/dev/null
  source "$setup" || echo "warning: $setup failed, so what needs it will be skipped" >&2
done
