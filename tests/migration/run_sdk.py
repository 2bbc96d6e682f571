"""Runs N.json with N.values.json through flyte-sdk, for each N below the argument, and prints each `o`."""

import asyncio
import json
import sys
from datetime import datetime, timedelta
from pathlib import Path

import flyte
from flyte.extras import ContainerTask
from flyte.io import Dir, File

TYPES = {kind.__name__: kind for kind in (int, float, str, bool, datetime, timedelta, File, Dir)}


def argument(kind, value):
    if kind in (File, Dir):
        return kind(path=str(Path(value).resolve()))
    if kind is timedelta:
        return timedelta(seconds=float(value.removesuffix("s")))
    return datetime.fromisoformat(value) if kind is datetime else value


def as_stevo_prints(value):
    if isinstance(value, File):
        return Path(value.path).read_text()
    if isinstance(value, timedelta):
        return f"PT{value.total_seconds():.6f}".rstrip("0").rstrip(".") + "S"
    if isinstance(value, int) and value >= 2**63:
        return str(value)
    return value.isoformat() if isinstance(value, datetime) else value


async def run(number):
    Path("data.txt").write_text("one\ntwo\n")
    definition = json.loads(Path(f"{number}.json").read_text())
    for side in ("inputs", "outputs"):
        definition[side] = {name: TYPES[kind] for name, kind in definition.get(side, {}).items()}
    values = json.loads(Path(f"{number}.values.json").read_text())
    arguments = {name: argument(definition["inputs"][name], value) for name, value in values.items()}
    task = ContainerTask(**definition)
    # The SDK leaves the container of a task whose output it cannot read.
    read_outputs, failures = task._get_output, []

    async def keep_going(folder):
        try:
            return await read_outputs(folder)
        except (ValueError, TypeError, AttributeError, OSError) as error:
            failures.append(error)

    task._get_output = keep_going
    outputs = await task.execute(**arguments)
    return "fails" if failures else as_stevo_prints(outputs[0])


flyte.init()
print(json.dumps([asyncio.run(run(number)) for number in range(int(sys.argv[1]))]))
