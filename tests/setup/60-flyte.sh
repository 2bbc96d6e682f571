# Flyte's SDK, and what the test server needs beside the protocol's stubs, which come with it.
# shellcheck shell=bash
python_environment flyte flyte==2.12.1 flyteidl2==2.0.51 uvicorn kubernetes cryptography docker
