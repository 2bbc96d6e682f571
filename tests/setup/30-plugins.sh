# Flyte's own protobuf classes, which must be able to read our inputs.pb.
# shellcheck shell=bash
python_environment flyteidl2 flyteidl2==2.0.51
