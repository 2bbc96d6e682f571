# A validator for the JSON Schema of task files.
# shellcheck shell=bash
python_environment schema jsonschema
