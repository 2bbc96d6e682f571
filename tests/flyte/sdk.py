"""Flyte's own SDK as stevo's peer: `sdk.py deploy | inspect NAME | spec FILE | decode FILE`."""

import dataclasses
import enum
import json
import sys
from pathlib import Path
from typing import Optional

import flyte
import flyte.remote
from flyte.extras import ContainerTask
from flyte.io import File
from flyteidl2.task.task_definition_pb2 import TaskSpec
from google.protobuf.json_format import MessageToDict


class Colour(enum.Enum):
    RED = "red"
    BLUE = "blue"


@dataclasses.dataclass
class Point:
    x: int


python = flyte.TaskEnvironment(
    "python",
    image=flyte.Image.from_base("python:3"),
    resources=flyte.Resources(cpu=(1, 2), memory="1Gi"),
    secrets=flyte.Secret("token"),
)


@python.task(cache=flyte.Cache("override", version_override="7"))
async def paint(colour: Colour, at: Optional[Point] = None, coats: int = 2, either: int | str = 5) -> None:  # noqa: UP045
    """Never run: the stand-in has no Python runtime."""


def deploy() -> None:
    script = "grep -c {{.inputs.word}} /var/inputs/text > /var/outputs/hits"
    count = ContainerTask(
        name="count",
        image="alpine:3",
        command=["sh", "-c"],
        arguments=[script],
        inputs={"text": File, "word": str},
        outputs={"hits": int},
        cache="auto",
    )
    flyte.init_from_config(Path("flyte.yaml").absolute(), root_dir=Path(__file__).parent)
    for environment in (flyte.TaskEnvironment.from_task("tools", count), python):
        flyte.deploy(environment, version="sdk1", copy_style="none")


def inspect(name: str) -> None:
    flyte.init_from_config("flyte.yaml")
    task = flyte.remote.Task.get(name, auto_version="latest").fetch()
    inputs = {name: getattr(ty, "__name__", str(ty)) for name, (ty, _) in task.interface.inputs.items()}
    requests, limits = ([entry.value for entry in entries] for entries in task.resources)
    seen = {"version": task.version, "type": task.task_type, "inputs": inputs, "secrets": task.secrets}
    seen |= {
        "required": task.required_args,
        "defaulted": task.default_input_args,
        "cache": task.cache.behavior,
    }
    print(json.dumps(seen | {"requests": requests, "limits": limits}))


def spec(path: str) -> None:
    """For each task in a JSON list, the spec that the SDK writes."""
    from datetime import timedelta

    from flyte._internal.runtime.task_serde import translate_task_to_wire
    from flyte.models import SerializationContext
    from kubernetes.client import ApiClient

    specs = []
    for keys in json.loads(Path(path).read_text()):
        if pod := keys.get("pod_template"):
            pod["pod_spec"] = ApiClient().deserialize(
                json.dumps(pod["pod_spec"]), "V1PodSpec", "application/json"
            )
            keys["pod_template"] = flyte.PodTemplate(**pod)
        if resources := keys.get("resources"):
            pairs = {name: tuple(it) if isinstance(it, list) else it for name, it in resources.items()}
            keys["resources"] = flyte.Resources(**pairs)
        if isinstance(cache := keys.get("cache"), dict):
            keys["cache"] = flyte.Cache(**cache)
        if isinstance(retries := keys.get("retries"), dict):
            base, factor, cap = retries["backoff"].values()
            backoff = flyte.Backoff(timedelta(seconds=base), factor, timedelta(seconds=cap))
            keys["retries"] = flyte.RetryStrategy(retries["count"], backoff)
        task = ContainerTask(**keys | {"inputs": dict.fromkeys(keys.get("inputs", []), int)})
        environment = flyte.TaskEnvironment.from_task(f"for_{task.name}", task)
        context = SerializationContext(version="v1", org="acme", project="demo", domain="development")
        specs.append(MessageToDict(translate_task_to_wire(environment.tasks[task.name], context)))
    print(json.dumps(specs))


def decode(path: str) -> None:
    print(json.dumps(MessageToDict(TaskSpec.FromString(Path(path).read_bytes()))))


if __name__ == "__main__":
    {"deploy": deploy, "inspect": inspect, "spec": spec, "decode": decode}[sys.argv[1]](*sys.argv[2:])
