"""Holds the descriptors in argv[1] against Flyte's own, from each call down. Prints each fault."""

import importlib
import sys
from pathlib import Path

from google.protobuf import descriptor_pb2, descriptor_pool

SERVICES = [
    "task.task_service",
    "workflow.run_service",
    "dataproxy.dataproxy_service",
    "cluster.service",
    "auth.auth_service",
]

pool = descriptor_pool.DescriptorPool()
for file in descriptor_pb2.FileDescriptorSet.FromString(Path(sys.argv[1]).read_bytes()).file:
    pool.Add(file)
compared = set()


def shape(field):
    return field.name, field.type, field.is_repeated, field.json_name


def compare(ours, theirs) -> None:
    if (ours.full_name, theirs.full_name) in compared:
        return
    compared.add((ours.full_name, theirs.full_name))
    for field in ours.fields:
        other = theirs.fields_by_number.get(field.number)
        if not other or shape(field) != shape(other) or (field.has_presence and not other.has_presence):
            print(f"{field.full_name} is not in {theirs.full_name}")
        elif field.message_type:
            compare(field.message_type, other.message_type)
        elif field.enum_type:
            known = {(value.name, value.number) for value in other.enum_type.values}
            if not {(value.name, value.number) for value in field.enum_type.values} <= known:
                print(f"{field.enum_type.full_name} is not in {other.enum_type.full_name}")


messages = pool.FindFileByName("protocol.proto").message_types_by_name
for module in SERVICES:
    for service in importlib.import_module(f"flyteidl2.{module}_pb2").DESCRIPTOR.services_by_name.values():
        for method in service.methods:
            if f"{method.name}Request" in messages:
                compare(messages[f"{method.name}Request"], method.input_type)
                compare(messages[f"{method.name}Response"], method.output_type)
for unreached in sorted(
    {message.full_name for message in messages.values()} - {ours for ours, _ in compared}
):
    print(f"{unreached} belongs to no call")
